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

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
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

// take declares the lock called name. If another has it and wait is false, or keeps it for too long, take fails with the error busy.
func (l *Locks) take(ctx context.Context, vhost, name string, busy error, wait bool) (context.Context, func(), error) {
	waiting, stopWaiting := l.bePatient(ctx, vhost, name, busy)
	defer stopWaiting()
	endTurn, err := l.waiters.awaitTurn(waiting, name)
	if err != nil {
		return nil, nil, err
	}
	shared, giveBack := l.connections.borrow(vhost)
	giveWay, asked := giveWayOf(ctx), false
	var arguments amqp.Table
	if giveWay != nil {
		arguments = amqp.Table{backgroundArgument: true}
	}
	var conn *broker.Conn
	err = link.Poll(waiting, func() (done bool, err error) {
		if giveWay != nil && l.isWanted(waiting, vhost, name) {
			return false, errGaveWay
		}
		conn, err = shared.Conn(ctx)
		if err != nil {
			return false, err
		}
		defer conn.AbortAfter(waiting, stallGrace)()
		err = declare(conn, name, arguments)
		taken := broker.Refused(err, amqp.ResourceLocked)
		if taken && !wait {
			return true, busy
		}
		if taken && giveWay == nil {
			// Another waiter may have the marker now, and be gone by the next try.
			asked = declare(conn, l.wanted(name), nil) == nil || asked
		}
		return !taken, l.explain(err, conn)
	})
	if asked && conn != nil {
		stop := conn.AbortAfter(waiting, stallGrace)
		release(conn, l.wanted(name))
		stop()
	}
	if err != nil {
		giveBack()
		endTurn()
		return nil, nil, err
	}
	held, lose := context.WithCancelCause(ctx)
	unlocked := make(chan struct{})
	if giveWay != nil {
		l.holders.Go(func() { l.heedPeople(held, vhost, name, giveWay) })
	}
	// Deleting the queue takes longer than a small operation, so unlock does not wait for it.
	l.holders.Go(func() {
		defer giveBack()
		defer endTurn()
		if !hold(conn, name, arguments, unlocked) {
			lose(errLost)
			<-unlocked // The operation is still settling its messages.
		}
		lose(nil)
		release(conn, name)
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

// explain words a failure to declare a lock. That someone else has the lock is no failure.
func (l *Locks) explain(err error, conn *broker.Conn) error {
	switch {
	case broker.Refused(err, amqp.ResourceLocked):
		return nil
	case broker.Refused(err, amqp.AccessRefused):
		return protocol.Errorf(protocol.CodeForbidden,
			"user %q may not declare Warrener's lock in vhost %q, without which no queue is changed", conn.User, conn.Config.Vhost).
			WithHint("give the user configure permission on %s there; `warrener doctor` prints the command", l.names.Pattern())
	}
	return broker.Explain(err)
}

func declare(conn *broker.Conn, name string, arguments amqp.Table) error {
	return conn.Request(func(channel *amqp.Channel) error { return broker.DeclareMarkerWith(channel, name, arguments) })
}

// hold reports whether the lock lasted until unlocked was closed.
func hold(conn *broker.Conn, name string, arguments amqp.Table, unlocked <-chan struct{}) bool {
	renew := time.Tick(renewal)
	for {
		select {
		case <-unlocked:
			return true
		case <-conn.Done():
			return false
		case <-renew:
			if declare(conn, name, arguments) != nil {
				return false
			}
		}
	}
}

func release(conn *broker.Conn, name string) {
	err := conn.DeleteMarker(name)
	if err != nil && !broker.Refused(err, amqp.ResourceLocked) {
		conn.Abort() // Ending the connection is the only other way to free the lock.
	}
}
