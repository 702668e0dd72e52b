package lock

import (
	"context"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

// A login that may only read can leave no mark on the broker but its consumer. So its look watches the
// lock and gives way to whoever takes that, and whoever takes a lock waits a moment for consumers to go.
const (
	// watchInterval is how often a look without a lock asks whether someone has taken it.
	watchInterval = 40 * time.Millisecond
	// noticeTime is how long such a look is given to notice. A consumer that stays longer is an application's.
	noticeTime = 300 * time.Millisecond
	// otherLookTime is how long such a look waits for another of its kind, which has no reason to give way.
	otherLookTime = time.Second
	// A look that has let go has all its messages back in the queue once that has not grown for quietTime.
	quietTime = 150 * time.Millisecond
	// releaseTime ends that wait on a queue which grows anyway.
	releaseTime = 3 * time.Second
)

// LockSource is Lock for a queue whose messages are about to be read. It also waits for
// a look under Watch to put its messages back, which the operation would otherwise miss.
func (l *Locks) LockSource(ctx context.Context, vhost, queue string) (held context.Context, unlock func(), err error) {
	if giveWayOf(ctx) != nil && l.hasOtherLook(ctx, vhost, queue) {
		return nil, nil, errGaveWay
	}
	held, unlock, err = l.Lock(ctx, vhost, queue)
	if err == nil {
		l.awaitOtherLook(held, vhost, queue, noticeTime)
	}
	return held, unlock, err
}

// Watch stands in for LockSource where the login may not lock. Nothing may be changed under it.
//
// It waits until nobody has the lock, and held ends with queue_busy as soon as somebody does. Call finish
// once the messages are released. Its error means that what was read may lack what another operation held.
func (l *Locks) Watch(ctx context.Context, vhost, queue string) (held context.Context, finish func() error, err error) {
	name := l.nameOf(vhost, queue)
	waiting, stopWaiting := l.bePatient(ctx, vhost, name, busy(queue))
	defer stopWaiting()
	turn, err := l.waiters.awaitTurn(waiting, name, false)
	if err != nil {
		return nil, nil, err
	}
	l.awaitOtherLook(waiting, vhost, queue, otherLookTime)
	// The management API is asked, because RabbitMQ logs an error for each passive declare
	// of a missing queue, and from 4.2.6 on wants a permission for its name.
	err = link.Poll(waiting, func() (bool, error) {
		locked, err := l.management.QueueExists(waiting, vhost, name)
		return !locked, err
	})
	if err != nil {
		turn.end()
		return nil, nil, err
	}

	held, giveWay := context.WithCancelCause(ctx)
	finishing, beginFinish := context.WithCancel(ctx)
	outcome := make(chan error, 1)
	go func() {
		err := l.watchLock(ctx, finishing, vhost, queue)
		giveWay(err)
		outcome <- err
	}()
	return held, sync.OnceValue(func() error {
		defer turn.end()
		beginFinish()
		return <-outcome
	}), nil
}

// watchLock fails once somebody has the queue's lock, or if it cannot tell. It asks a last time after finishing has ended.
func (l *Locks) watchLock(ctx, finishing context.Context, vhost, queue string) error {
	for {
		last := pause.For(finishing, watchInterval) != nil
		locked, background, err := l.management.HasArgument(ctx, vhost, l.nameOf(vhost, queue), backgroundArgument)
		switch {
		case background:
			return ErrCrossed
		case locked:
			return protocol.Errorf(protocol.CodeQueueBusy, "the look gave way to another operation on queue %q, as its login may not take the lock", queue).
				WithHint("try again when that operation is done")
		case err != nil || last:
			return err
		}
	}
}

// awaitOtherLook returns at once if the queue has no consumer. Otherwise it waits up to patience for one
// to go, and then for its messages to be back. It leaves any failure for the operation to meet.
func (l *Locks) awaitOtherLook(ctx context.Context, vhost, queue string, patience time.Duration) {
	shared, giveBack := l.connections.borrow(vhost)
	defer giveBack()
	conn, err := shared.Conn(ctx)
	if err != nil {
		return
	}
	defer conn.AbortAfter(ctx, stallGrace)()
	count := func() (state amqp.Queue, ok bool) {
		state, err := conn.Count(queue)
		return state, err == nil && ctx.Err() == nil
	}

	first, ok := count()
	if !ok || first.Consumers == 0 {
		return
	}
	state := first
	for deadline := time.Now().Add(patience); state.Consumers >= first.Consumers; {
		if !ok || time.Now().After(deadline) {
			return
		}
		_ = pause.For(ctx, watchInterval)
		state, ok = count()
	}
	for deadline := time.Now().Add(releaseTime); ok && time.Now().Before(deadline); {
		before := state
		_ = pause.For(ctx, quietTime)
		state, ok = count()
		if state.Messages <= before.Messages && state.Consumers >= before.Consumers {
			return
		}
	}
}
