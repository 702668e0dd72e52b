package lock

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// renewal keeps a lock from a policy that expires unused queues, and restores one that was deleted.
	renewal = 5 * time.Second
	// Declaring and deleting a lock take the broker as long as all the rest of a short command.
	// So a lock waits for linger, in case a script sends its next command on the same queue.
	linger = 5 * time.Millisecond
	// longestRun is how long one lock is passed from command to command, before other processes get their chance.
	longestRun = time.Second
	// othersChance is longer than a waiter in another process pauses between its tries.
	othersChance = 400 * time.Millisecond
)

// grant is a lock as the broker has given it to this process.
type grant struct {
	vhost, name string
	background  bool

	conn     *broker.Conn
	giveBack func() // returns conn
	since    time.Time
	// contended says that another process had the lock when this one asked.
	contended bool
}

// acquire declares the lock. While another process has it, acquire tries until waiting ends, or without wait fails at once.
func (l *Locks) acquire(ctx, waiting context.Context, lock *grant, wait bool) error {
	var shared *link.Link
	shared, lock.giveBack = l.connections.borrow(lock.vhost)
	asked := false
	err := link.Poll(waiting, func() (done bool, err error) {
		if lock.background && l.isWanted(waiting, lock.vhost, lock.name) {
			return false, errGaveWay
		}
		lock.conn, err = shared.Conn(ctx)
		if err != nil {
			return false, err
		}
		defer lock.conn.AbortAfter(waiting, stallGrace)()
		err = lock.declare()
		if !broker.Refused(err, amqp.ResourceLocked) {
			return true, l.explain(err, lock.conn)
		}
		if !wait {
			return true, errOtherReplica
		}
		lock.contended = true
		if !lock.background {
			// Another waiter may have the marker now, and be gone by the next try.
			asked = lock.conn.DeclareMarker(l.wanted(lock.name), nil) == nil || asked
		}
		return false, nil
	})
	if asked && lock.conn != nil {
		stop := lock.conn.AbortAfter(waiting, stallGrace)
		release(lock.conn, l.wanted(lock.name))
		stop()
	}
	if err != nil {
		lock.giveBack()
	}
	lock.since = time.Now()
	return err
}

// explain words a failure to declare a lock.
func (l *Locks) explain(err error, conn *broker.Conn) error {
	if broker.Refused(err, amqp.AccessRefused) {
		return protocol.Errorf(protocol.CodeForbidden,
			"user %q may not declare Warrener's lock in vhost %q, without which no queue is changed", conn.User, conn.Config.Vhost).
			WithHint("give the user configure permission on %s there; `warrener doctor` prints the command", l.names.Pattern())
	}
	return broker.Explain(err)
}

func (g *grant) declare() error {
	var notes amqp.Table
	if g.background {
		notes = amqp.Table{backgroundArgument: true}
	}
	return g.conn.DeclareMarker(g.name, notes)
}

// hold reports whether the lock lasted until unlocked was closed.
func (g *grant) hold(unlocked <-chan struct{}) bool {
	renew := time.Tick(renewal)
	for {
		select {
		case <-unlocked:
			return !g.conn.IsClosed()
		case <-g.conn.Done():
			return false
		case <-renew:
			if g.declare() != nil {
				return false
			}
		}
	}
}

// mayPassOn is false after a wait for another process, since replicas take a script's commands in turn.
func (g *grant) mayPassOn() bool {
	return !g.background && !g.contended && time.Since(g.since) < longestRun
}

// giveUp frees the lock and ends the turn. After a run of commands, a process that has waited meanwhile goes first.
func (l *Locks) giveUp(lock *grant, last *turn) {
	defer last.end()
	release(lock.conn, lock.name)
	lock.giveBack()
	if last.inherited == nil || time.Since(lock.since) < longestRun {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), othersChance)
	defer cancel()
	if l.isWanted(ctx, lock.vhost, lock.name) {
		<-ctx.Done()
	}
}

func release(conn *broker.Conn, name string) {
	err := conn.DeleteMarker(name)
	if err != nil && !broker.Refused(err, amqp.ResourceLocked) {
		conn.Abort() // Ending the connection is the only other way to free the lock.
	}
}
