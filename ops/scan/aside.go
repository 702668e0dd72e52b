package scan

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// In a queue with priorities, a rotated copy goes ahead of the lower messages that the walk has yet to see.
// So a walk that can hold no more puts such copies in a queue of its own, and brings them back when it ends.
// If it crashes, they expire there and the broker dead-letters them back.

// stayPerMessage gives the walk of a deep queue the time to finish first. A copy that comes back early is set aside again.
const stayPerMessage = 500 * time.Microsecond

// asideQueue is where one walk sets messages aside.
type asideQueue struct {
	mgmt.Queue
	usable bool
	// holds is how many copies it may have.
	holds int
}

// canSetAside declares the queue on first need, and reports whether it will keep what it gets.
func (w *walk) canSetAside() bool {
	if w.aside != nil {
		return w.aside.usable
	}
	name := w.home.names().Aside(w.source.Name, w.Mark)
	w.aside = &asideQueue{Queue: mgmt.Queue{Name: name}} // Even a failed declaration may leave a queue to remove.
	// Only a quorum queue that rejects when it is full keeps a dead letter until its destination has confirmed it.
	err := w.home.declare(w.grace, name, amqp.Table{
		amqp.QueueTypeArg: amqp.QueueTypeQuorum, amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish, "x-dead-letter-strategy": "at-least-once",
	}, w.source.Name)
	if err != nil {
		return false
	}
	settings, err := w.home.settings(w.grace, name) // A policy may have overruled the arguments.
	settings.Name = name
	w.aside.Queue = settings
	w.aside.usable = err == nil && settings.RejectsPublish && settings.Expires == nil && settings.DeadLetterRoutingKey == nil
	return w.aside.usable
}

func (w *walk) copyForAside(m *message.Message) (*broker.Message, error) {
	out := w.keeper.returning(w.grace, m, w.Mark)
	out.SetAside(w.aside.Name, w.scanner.ShortestStay+time.Duration(w.counts.Total)*stayPerMessage)
	return w.home.address(w.grace, w.aside.Name, m.RoutingKey, amqp.Publishing(out))
}

// bringBack returns what was set aside, with a walk of its own. The queue is deleted only if
// every copy is accounted for, since one that is being dead-lettered does not show in its count.
func (w *walk) bringBack() {
	if w.aside == nil {
		return
	}
	protocolOfCopies := protocol.ProtocolAMQP091
	if w.expectsAMQP10 {
		protocolOfCopies = protocol.ProtocolAMQP10
	}
	if w.aside.holds > 0 {
		back, err := w.scanner.run(w.grace, w.wire, w.home, Task{
			Source: w.aside.Queue, Mark: w.Mark + "-back", Changes: true, Removes: true, Copies: true, Force: true, Rotation: RotateWhenSpent,
			Protocol: protocolOfCopies,
			Progress: func(protocol.Counts) { w.report() },
			Act: func(ctx context.Context, m *message.Message) (Step, error) {
				home, err := w.home.address(ctx, w.source.Name, m.RoutingKey, amqp.Publishing(m.Copy()))
				return Step{Remove: true, Copy: home, Queues: []string{w.source.Name}}, err
			},
		})
		w.aside.holds -= back.Removed
		if back.InDoubt > 0 && err != nil {
			w.counts.Scanned, w.counts.InDoubt = w.counts.Scanned+back.InDoubt, w.counts.InDoubt+back.InDoubt
			w.stop(err)
		}
	}
	if w.aside.holds == 0 {
		_ = w.home.remove(w.grace, w.aside.Name) // An empty queue that stays does no harm.
	} else if w.counts.SavedTo == "" {
		w.counts.Saved, w.counts.SavedTo = max(w.aside.holds, 0), w.aside.Name
	}
}
