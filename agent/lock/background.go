package lock

import (
	"context"
	"errors"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

// Background work gives way to a person. Within one process the person tells it so directly. From any other,
// the person declares a second marker, named after the lock, for which background work keeps looking.
const (
	// wantedInterval is how often it looks.
	wantedInterval = 200 * time.Millisecond
	// backgroundPatience is enough for the lock of an operation that has ended to be freed.
	backgroundPatience = 2 * time.Second
	// backgroundArgument marks the lock of background work, for which a person waits beyond the usual patience.
	backgroundArgument = "x-warrener-background"
	// longestSettling ends that wait, should the holder have hung.
	longestSettling = 10 * time.Minute
	// handoverTime is enough for a waiter to take a lock that has become free.
	handoverTime = 2 * time.Second
)

var errGaveWay = protocol.Errorf(protocol.CodeCancelled, "the work gave way to another command that wants the queue").
	WithHint("what it had done stays done, and it goes on later by itself")

// ErrCrossed ends a look without a lock when background work, which could not know of it, has taken the queue. The look may begin again.
var ErrCrossed = protocol.Errorf(protocol.CodeQueueBusy, "an agent began to read the queue, and this login may not take the lock that would keep it off").
	WithHint("try again")

type backgroundKey struct{}

// Background returns a context for work that nobody waits for. It ends as soon as a
// person's command wants any lock that was taken under it. Call stop when the work is over.
func Background(ctx context.Context) (background context.Context, stop context.CancelCauseFunc) {
	ctx, stop = context.WithCancelCause(ctx)
	return context.WithValue(ctx, backgroundKey{}, func() { stop(errGaveWay) }), stop
}

// GaveWay reports whether err only says that background work did not get its queue, or had to leave it.
func GaveWay(err error) bool {
	known, ok := errors.AsType[*protocol.Error](err)
	return ok && known == errGaveWay
}

// giveWayOf returns the function that ends background work, or nil for a person's command.
func giveWayOf(ctx context.Context) func() {
	giveWay, _ := ctx.Value(backgroundKey{}).(func())
	return giveWay
}

// bePatient returns a context that ends when ctx has waited long enough for a lock.
func (l *Locks) bePatient(ctx context.Context, vhost, name string, busy error) (context.Context, context.CancelFunc) {
	if giveWayOf(ctx) != nil {
		return context.WithTimeoutCause(ctx, backgroundPatience, errGaveWay)
	}
	waiting, end := context.WithCancelCause(ctx)
	timer := time.AfterFunc(l.patience, func() {
		l.awaitBackground(waiting, vhost, name)
		end(busy)
	})
	return waiting, func() {
		timer.Stop()
		end(nil)
	}
}

// awaitBackground returns once it is clear that no background work is what keeps the lock from a waiter.
// A lock that is found free may have been left by such work a moment ago, so it is looked at once more.
func (l *Locks) awaitBackground(ctx context.Context, vhost, name string) {
	ctx, cancel := context.WithTimeout(ctx, longestSettling)
	defer cancel()
	for wasFree := false; ; {
		locked, background, _ := l.management.HasArgument(ctx, vhost, name, backgroundArgument)
		if locked && !background || !locked && wasFree || pause.For(ctx, handoverTime) != nil {
			return
		}
		wasFree = !locked
	}
}

func (l *Locks) wanted(name string) string { return l.names.Lock("wanted\x00" + name) }

// isWanted reports whether a person in another process waits for the lock.
func (l *Locks) isWanted(ctx context.Context, vhost, name string) bool {
	wanted, _ := l.management.QueueExists(ctx, vhost, l.wanted(name)) // Without the management API, no command can run.
	return wanted
}

// heedPeople calls giveWay if the lock is wanted before held ends.
func (l *Locks) heedPeople(held context.Context, vhost, name string, giveWay func()) {
	for pause.For(held, wantedInterval) == nil {
		if l.isWanted(held, vhost, name) {
			giveWay()
		}
	}
}

// hasOtherLook reports whether a login that can take no lock may be looking at the queue, which a lock would
// end. Its only trace is a consumer. The statistics tell that from an application's, once they list it.
func (l *Locks) hasOtherLook(ctx context.Context, vhost, queue string) bool {
	var state amqp.Queue
	_ = l.onConnection(ctx, vhost, func(conn *broker.Conn) (err error) {
		state, err = conn.Count(queue)
		return err
	})
	if state.Consumers == 0 {
		return false
	}
	tags, known := l.management.ConsumerTags(ctx, vhost, queue)
	return known && (len(tags) == 0 || slices.Contains(tags, broker.ConsumerTag))
}
