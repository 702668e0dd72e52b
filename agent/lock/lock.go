// Package lock keeps two operations off one queue, across all replicas.
//
// A lock is an exclusive queue, which the broker gives to one connection and
// deletes when that ends, so a lock never outlives its owner. The connection
// publishes nothing, so no alarm blocks it.
package lock

import (
	"context"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// Patience is how long an operation waits for its turn.
	Patience = 10 * time.Second
	// renewal keeps a lock from a policy that expires unused queues, and restores one that was deleted.
	renewal = 5 * time.Second
	// stallGrace is how long a call may go unanswered after its caller has given up.
	stallGrace = 10 * time.Second
)

var errLost = protocol.Errorf(protocol.CodeBrokerUnavailable, "the agent lost its lock on the queue when its connection to RabbitMQ failed").
	WithHint("send the command again once the broker is healthy")

// Locks are one replica's locks.
type Locks struct {
	link     *link.Link
	names    protocol.Names
	patience time.Duration
	holders  sync.WaitGroup

	// The broker lets a connection declare its own exclusive queue twice, so
	// the operations of one replica queue here first.
	mutex sync.Mutex
	lines map[string]*line
}

type line struct {
	turn  chan struct{}
	users int
}

// New returns Locks without dialling. An operation waits for a queue as long as patience.
func New(dialer *broker.Dialer, names protocol.Names, patience time.Duration) *Locks {
	return &Locks{link: link.New(dialer, "locks", nil), names: names, patience: patience, lines: map[string]*line{}}
}

// Close frees every lock.
func (l *Locks) Close() {
	l.link.Close()
	l.holders.Wait()
}

// Lock waits for the queue, then fails with queue_busy. held ends with ctx, or if the lock is lost.
func (l *Locks) Lock(ctx context.Context, vhost, queue string) (held context.Context, unlock func(), err error) {
	busy := protocol.Errorf(protocol.CodeQueueBusy, "another operation is using queue %q", queue).
		WithHint("try again when it is done; jobs.list shows the running jobs and jobs.cancel stops one")
	return l.take(ctx, l.names.Lock("queue\x00"+vhost+"\x00"+queue), busy)
}

func (l *Locks) take(ctx context.Context, name string, busy error) (context.Context, func(), error) {
	waiting, stopWaiting := context.WithTimeoutCause(ctx, l.patience, busy)
	defer stopWaiting()
	leave, err := l.queueUp(waiting, name)
	if err != nil {
		return nil, nil, err
	}
	var conn *broker.Conn
	err = link.Poll(waiting, func() (bool, error) {
		if conn, err = l.link.Conn(ctx); err != nil {
			return false, err
		}
		defer conn.AbortAfter(waiting, stallGrace)()
		if err = declare(conn, name); broker.Refused(err, amqp.ResourceLocked) {
			return false, nil
		}
		return true, broker.Explain(err)
	})
	if err != nil {
		leave()
		return nil, nil, err
	}
	held, lose := context.WithCancelCause(ctx)
	unlocked := make(chan struct{})
	// Deleting the queue takes longer than a small operation, so unlock does not wait for it.
	l.holders.Go(func() {
		defer leave()
		if !hold(conn, name, unlocked) {
			lose(errLost)
			<-unlocked // the operation is still settling
		}
		lose(nil)
		release(conn, name)
	})
	return held, sync.OnceFunc(func() { close(unlocked) }), nil
}

// queueUp waits behind this replica's other users of the lock, in order of arrival.
func (l *Locks) queueUp(ctx context.Context, name string) (leave func(), err error) {
	l.mutex.Lock()
	joined := l.lines[name]
	if joined == nil {
		joined = &line{turn: make(chan struct{}, 1)}
		l.lines[name] = joined
	}
	joined.users++
	l.mutex.Unlock()
	depart := func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if joined.users--; joined.users == 0 {
			delete(l.lines, name)
		}
	}
	select {
	case joined.turn <- struct{}{}:
		return func() { <-joined.turn; depart() }, nil
	case <-ctx.Done():
		depart()
		return nil, context.Cause(ctx)
	}
}

func declare(conn *broker.Conn, name string) error {
	return conn.Request(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(name, false, false, true, false,
			amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic, amqp.QueueMaxLenArg: int64(0)})
		return err
	})
}

// hold reports whether the lock lasted until unlocked was closed.
func hold(conn *broker.Conn, name string, unlocked <-chan struct{}) bool {
	for renew := time.Tick(renewal); ; {
		select {
		case <-unlocked:
			return true
		case <-conn.Done():
			return false
		case <-renew:
			if declare(conn, name) != nil {
				return false
			}
		}
	}
}

func release(conn *broker.Conn, name string) {
	err := conn.Request(func(channel *amqp.Channel) error {
		_, err := channel.QueueDelete(name, false, false, false)
		return err
	})
	if err != nil && !broker.Refused(err, amqp.ResourceLocked) {
		conn.Abort() // the only other way to free it
	}
}
