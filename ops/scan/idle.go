package scan

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	// idleTick is how often a lane that gets nothing asks whether the queue is empty.
	// The depth alone is no end: it counts expired messages, and others may consume.
	idleTick = 50 * time.Millisecond
	// replicaLag is how long an empty quorum queue gets to deliver what it has handed out.
	// The leader does the counting, but the local replica delivers, and may be catching up.
	replicaLag = 3 * time.Second
	// idleLimit is how long it waits for messages that the queue has but does not deliver.
	idleLimit = 15 * time.Second
)

// idleness is what a lane has seen while it waited.
type idleness struct {
	ticks   int  // since the last delivery
	emptied bool // the queue has been empty, so whatever it gets now is new
}

// checkIdle runs now and then while the inbox is empty, and ends a lane that has had all there was.
func (w *walk) checkIdle(l *lane, idle *idleness) {
	idle.ticks++
	waited := time.Duration(idle.ticks) * idleTick
	if w.unconfirmed() > 0 {
		if waited > broker.StallTimeout || w.grace.Err() != nil {
			w.settle()
		}
		return
	}
	if !l.consuming || l.credit() == 0 {
		return
	}
	state, delivered, err := w.countBehind(l)
	switch {
	case err != nil:
		w.halt(err)
	case idle.emptied && w.source.releaseCounts && w.source.deliveryLimit() == 0 && idle.ticks == 1:
		w.lapOver = true // A cancel now could catch a new message on its way, and so destroy it.
	case idle.emptied && w.source.Type == mgmt.Quorum && idle.ticks > 1 && waited < replicaLag:
	case idle.emptied:
		w.cancel(l)
	case waited > idleLimit:
		if w.wantsMore() {
			w.halt(Stop(protocol.StoppedIdle))
		}
		w.cancel(l)
	default:
		// Without a leader a quorum queue counts no consumer either.
		idle.emptied = state.Messages == 0 && state.Consumers > 0
	}
	if delivered {
		idle.ticks = 0
	}
}

// countBehind counts on the lane's own channel, so that the answer comes behind the deliveries
// that were under way. It handles those meanwhile, since large ones would pile up in memory.
func (w *walk) countBehind(l *lane) (state amqp.Queue, delivered bool, err error) {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		state, err = l.count()
	}()
	for l.err() == nil {
		w.watch()
		if took, _ := w.takeNext(l); took {
			delivered = true
			continue
		}
		select {
		case <-l.inbox.arrived:
		case <-answered:
			return state, delivered, err
		}
	}
	<-answered
	return state, delivered, err
}
