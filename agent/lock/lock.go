// Package lock keeps two operations off one queue, whether agents or direct runs carry them out.
//
// A lock is an exclusive queue, which the broker gives to one connection and deletes when
// that ends, so a lock never outlives its owner. It lies in the vhost of the queue that it
// guards, the one place that all who work on that queue can reach. The connection publishes
// nothing, so no alarm blocks it.
//
// A login that may only read cannot declare a lock. It uses Watch in its place.
// Work under a Background context gives its locks up when a person wants one.
package lock

import (
	"context"
	"sync"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	// Patience is how long an operation waits for its turn.
	Patience = 10 * time.Second
	// stallGrace is how long a call may go unanswered after its caller has given up.
	stallGrace = 10 * time.Second
)

var errLost = protocol.Errorf(protocol.CodeBrokerUnavailable, "the lock on the queue was lost when its connection to RabbitMQ failed").
	WithHint("send the command again once the broker is healthy")

var errOtherReplica = protocol.Errorf(protocol.CodeQueueBusy, "another replica has the lock")

// Locks are one process's locks.
type Locks struct {
	names      protocol.Names
	homeVhost  string // the URL's, where an agent shows its presence
	management *mgmt.Client
	patience   time.Duration

	connections *connections
	waiters     waiters
	holders     sync.WaitGroup
}

// New returns Locks without dialling. An operation waits for a queue as long as patience.
func New(dialer *broker.Dialer, management *mgmt.Client, names protocol.Names, patience time.Duration) *Locks {
	return &Locks{
		names: names, homeVhost: dialer.URI().Vhost, management: management, patience: patience,
		connections: newConnections(dialer),
	}
}

// Close frees every lock.
func (l *Locks) Close() {
	l.connections.close()
	l.holders.Wait()
}

// Lock waits for the queue, then fails with queue_busy. It fails with forbidden if the login may not
// declare the lock. held ends with ctx, or if the lock is lost.
func (l *Locks) Lock(ctx context.Context, vhost, queue string) (held context.Context, unlock func(), err error) {
	return l.take(ctx, vhost, l.nameOf(vhost, queue), busy(queue), true)
}

// TryLock takes a lock in the home vhost for some other purpose than a queue. If another replica has it, it fails at once with queue_busy.
func (l *Locks) TryLock(ctx context.Context, purpose string) (unlock func(), err error) {
	_, unlock, err = l.take(ctx, l.homeVhost, l.names.Lock(purpose), errOtherReplica, false)
	return unlock, err
}

func (l *Locks) nameOf(vhost, queue string) string {
	return l.names.Lock("queue\x00" + vhost + "\x00" + queue)
}

func busy(queue string) error {
	return protocol.Errorf(protocol.CodeQueueBusy, "another operation is using queue %q", queue).
		WithHint("try again when it is done; if it is an agent's job, `jobs.list` shows it and `jobs.cancel` stops it")
}

// take gets the lock called name. If another has it and wait is false, or keeps it for too long, take fails with queue_busy.
// busy is the error for the latter.
func (l *Locks) take(ctx context.Context, vhost, name string, busy error, wait bool) (context.Context, func(), error) {
	waiting, stopWaiting := l.bePatient(ctx, vhost, name, busy)
	defer stopWaiting()
	giveWay := giveWayOf(ctx)
	turn, err := l.waiters.awaitTurn(waiting, name, giveWay == nil)
	if err != nil {
		return nil, nil, err
	}
	lock := turn.inherited
	if lock == nil {
		lock = &grant{vhost: vhost, name: name, background: giveWay != nil}
		if err := l.acquire(ctx, waiting, lock, wait); err != nil {
			turn.end()
			return nil, nil, err
		}
	}
	held, lose := context.WithCancelCause(ctx)
	unlocked := make(chan struct{})
	if lock.background {
		l.holders.Go(func() { l.heedPeople(held, vhost, name, giveWay) })
	}
	// Deleting the queue takes longer than a small operation, so unlock does not wait for it.
	l.holders.Go(func() {
		lasted := lock.hold(unlocked)
		if !lasted {
			lose(errLost)
			<-unlocked // The operation is still settling its messages.
		}
		lose(nil)
		if !lasted || !lock.mayPassOn() || !turn.passOn(lock, linger) {
			l.giveUp(lock, turn)
		}
	})
	return held, sync.OnceFunc(func() { close(unlocked) }), nil
}

// onConnection lends the connection that holds the vhost's locks.
func (l *Locks) onConnection(ctx context.Context, vhost string, do func(*broker.Conn) error) error {
	shared, giveBack := l.connections.borrow(vhost)
	defer giveBack()
	conn, err := shared.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.AbortAfter(ctx, stallGrace)()
	return do(conn)
}
