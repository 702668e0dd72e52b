package scan

import (
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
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
	w.lanes = append(w.lanes, l)
	if w.Lookout != nil {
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
		took, open := w.takeNext(l)
		if took {
			idle.ticks = 0
		}
		if w.watch(); !w.wantsMore() || w.yielding || w.outgrown(l) {
			l.freeze()
		}
		w.collect()
		w.acknowledge(l, !took)
		switch {
		case took || l.channel.IsClosed():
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

// takeNext handles the lane's oldest delivery. Without one, open says whether more may come.
func (w *walk) takeNext(l *lane) (took, open bool) {
	m, open := l.inbox.take()
	if m != nil {
		w.handle(w.draw(l.sheet, m.DeliveryTag, len(m.Body)), m)
	}
	return m != nil, open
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

// retire settles a lane that has ended. It stays open only if it holds messages.
func (w *walk) retire(l *lane) {
	if w.unconfirmed() > 0 {
		w.publisher.Flush()
		_ = l.begin() // while the last copies are on their way; a failure closes the channel, which commit meets
	}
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
