package scan

import (
	"slices"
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

// openLane starts the next lane, or halts the walk and returns nil.
func (w *walk) openLane() *lane {
	if i := slices.IndexFunc(w.lanes, func(l *lane) bool { return l.channel.IsClosed() }); i >= 0 {
		w.halt(w.lanes[i].failure()) // its messages are back in the queue, and would be seen twice
		return nil
	}
	prefetch, quota := w.planLane()
	if prefetch <= 0 {
		w.halt(Stop(protocol.StoppedHoldBudget))
		return nil
	}
	l, err := newLane(w.conn, prefetch, quota)
	if err == nil && w.useGet {
		l.get(w.Source.Name)
	} else if err == nil {
		err = l.consume(w.Source.Name, nil)
	}
	if broker.Refused(err, amqp.AccessRefused) && w.Source.Type == mgmt.Classic && !w.useGet {
		w.useGet = true // an exclusive consumer shuts out other consumers only
		return w.openLane()
	}
	if err != nil {
		w.halt(err)
		return nil
	}
	if w.lanes = append(w.lanes, l); w.Lookout != nil {
		w.Lookout.inbox = l.inbox
	}
	return l
}

// work handles a lane's deliveries until its consumer has ended and its inbox is empty.
func (w *walk) work(l *lane) {
	ticker := time.NewTicker(idleTick)
	defer ticker.Stop()
	var idle idleness
	for !l.channel.IsClosed() {
		m, open := l.inbox.take()
		if m != nil {
			idle.ticks = 0
			w.handle(w.draw(l.sheet, m.DeliveryTag, len(m.Body)), m)
		}
		if w.watch(); !w.wantsMore() || w.yielding || w.outgrown(l) {
			l.freeze()
		}
		w.collect()
		w.acknowledge(l, m == nil)
		switch {
		case m != nil || l.channel.IsClosed():
		case !open && l.consuming:
			w.halt(errCancelledByBroker)
			_ = l.channel.Close()
		case !open:
			w.lapOver = w.lapOver || !w.yielding && (idle.emptied || w.useGet && l.drawn < l.quota)
			return
		case l.consuming && l.drawn >= l.quota:
			w.check(l.cancel())
		default:
			select {
			case <-l.inbox.arrived:
			case <-w.outcomeReady():
			case <-ticker.C:
				w.checkIdle(l, &idle)
				ticker.Reset(idleTick)
			}
		}
	}
}

// acknowledge sends a live lane's due acks: in batches, which spare the broker, unless all is quiet.
func (w *walk) acknowledge(l *lane, waiting bool) {
	if l.consuming && (l.due > l.prefetch/8 || waiting && w.unconfirmed() == 0) {
		if acks := w.acks(l.sheet, true); acks != nil {
			w.check(l.ack(acks))
		}
	}
}

func (w *walk) check(err error) {
	if err != nil {
		w.halt(err)
	}
}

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
	// The answer comes behind the deliveries that were under way at the last tick.
	state, err := l.count(w.Source.Name)
	limit, limited := deliveryLimit(&w.Source)
	switch {
	case err != nil:
		w.halt(err)
	case idle.emptied && limited && limit == 0 && idle.ticks == 1:
		w.lapOver = true // a cancel now could catch a new message on its way, and so destroy it
	case idle.emptied && w.Source.Type == mgmt.Quorum && idle.ticks > 1 && waited < replicaLag:
	case idle.emptied:
		w.check(l.cancel())
	case waited > idleLimit:
		if w.wantsMore() {
			w.halt(Stop(protocol.StoppedIdle))
		}
		w.check(l.cancel())
	default:
		// Without a leader a quorum queue counts no consumer either.
		idle.emptied = state.Messages == 0 && state.Consumers > 0
	}
}

// retire settles a lane that has ended. It stays open only if it holds messages.
func (w *walk) retire(l *lane) {
	if w.settle(); w.Source.RejectsPublish {
		w.closePublisher() // a quorum queue that was once full goes on refusing that channel
	}
	w.commit(l)
	if l.held == 0 {
		w.closeLane(l)
	}
}

func (w *walk) commit(l *lane) {
	var err error
	if l.channel.IsClosed() {
		err = l.failure()
	} else if l.due > 0 {
		err = l.commit(w.acks(l.sheet, false))
	}
	if err != nil {
		w.halt(err)
		w.closeLane(l)
		return
	}
	w.prove(l.sheet)
}

func (w *walk) closeLane(l *lane) {
	_ = l.channel.Close() // a channel that fails returns its messages too
	w.close(l.sheet)
	w.lanes = slices.DeleteFunc(w.lanes, func(other *lane) bool { return other == l })
}
