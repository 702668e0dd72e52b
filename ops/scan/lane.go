package scan

import (
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

var errCancelledByBroker = protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ cancelled the read: the queue was deleted or its node went down")

var errNotReleased = protocol.Errorf(protocol.CodeBrokerUnavailable, "the AMQP 1.0 connection failed while it gave messages back")

// lane is one subscriber and its deliveries. A walk uses one after another, because
// the broker searches a channel's unacknowledged messages for every single ack.
type lane struct {
	subscriber
	*consumerWindow
	inbox     *inbox
	opened    time.Time
	consuming bool // false once it is cancelled, and where it has no consumer

	overAMQP10  bool
	batch       *batch // set while the lane is peeked at
	peekedBytes int64
	// examinedHeld has the fingerprints of the examined messages that the lane held when it was closed.
	examinedHeld []uint64
}

// subscribe adds a lane that draws at most quota messages.
func (w *walk) subscribe(to subscription, quota int) (*lane, error) {
	to.queue = w.source.Name
	l := &lane{
		consumerWindow: &consumerWindow{prefetch: to.prefetch, quota: quota},
		inbox:          newInbox(to.queue, w.home.names().IsSaved(to.queue)), opened: time.Now(), consuming: !to.noConsumer,
		overAMQP10: to.overAMQP10,
	}
	if to.noConsumer {
		l.freeze()
	}
	var err error
	l.subscriber, err = w.reader.subscribe(to, l.inbox)
	if err != nil {
		return nil, err
	}
	w.lanes = append(w.lanes, l)
	return l, nil
}

// openLane starts the next lane, or halts the walk and returns nil.
func (w *walk) openLane() *lane {
	prefetch, quota := w.planLane()
	// Where messages cannot be peeked at, the walk reads over the protocol that it expects.
	overAMQP10 := w.expectsAMQP10 && !w.leadsWith091 && !w.useGet && w.speaksAMQP10()
	return w.startLane(subscription{prefetch: prefetch, noConsumer: w.useGet, overAMQP10: overAMQP10}, quota)
}

// startLane subscribes, or halts the walk and returns nil.
func (w *walk) startLane(to subscription, quota int) *lane {
	for _, l := range w.lanes {
		if err := l.err(); err != nil {
			w.halt(err) // Its messages are back in the queue, and would be seen twice.
			return nil
		}
	}
	if to.prefetch <= 0 {
		w.halt(Stop(protocol.StoppedHoldBudget))
		return nil
	}
	l, err := w.subscribe(to, quota)
	if broker.Refused(err, amqp.AccessRefused) && w.source.Type == mgmt.Classic && !w.useGet {
		w.useGet, to.noConsumer = true, true // An exclusive consumer shuts out other consumers only.
		return w.startLane(to, quota)
	}
	w.check(err)
	return l
}

// work handles a lane's deliveries until its consumer has ended and its inbox is empty.
func (w *walk) work(l *lane) {
	ticker := time.NewTicker(idleTick)
	defer ticker.Stop()
	var idle idleness
	for l.err() == nil {
		took, open := w.takeNext(l)
		if took {
			idle.ticks = 0
		}
		w.watch()
		if !w.wantsMore() || w.yielding || w.turning || w.outgrown(l) {
			l.freeze()
		}
		w.collect()
		w.acknowledge(l, !took)
		switch {
		case w.halted && l.consuming && w.source.Type == mgmt.Classic:
			// A classic queue takes back at no cost what is under way, and that may be large.
			l.inbox.discard()
			w.cancel(l)
		case took || l.err() != nil:
		case !open && l.consuming:
			w.halt(errCancelledByBroker)
			_ = l.close(false)
		case !open:
			w.lapOver = w.lapOver || !w.yielding && (idle.emptied || w.useGet && l.drawn < l.quota)
			return
		case l.consuming && l.drawn >= l.quota:
			w.cancel(l)
		default:
			select {
			case <-l.inbox.arrived:
			case <-w.near.ready():
			case <-w.far.ready():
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
		w.handle(l, m)
	}
	return m != nil, open
}

// cancel ends a lane's consumer. On a quorum queue no delivery may be under way:
// the queue would take it back unseen, and count that against its limit.
func (w *walk) cancel(l *lane) {
	l.consuming = false
	w.check(l.cancel(l.acked > 0 || l.credit() > 0))
}

// acknowledge sends a live lane's due acks: in batches, which spare the broker, unless all is quiet.
func (w *walk) acknowledge(l *lane, waiting bool) {
	if l.consuming && (l.due > l.prefetch/8 || waiting && w.unconfirmed() == 0) {
		if acks := w.acks(l.consumerWindow, true); acks != nil {
			w.check(l.ack(acks))
		}
	}
}

// retire settles a lane that has ended. It stays open only if it holds messages.
func (w *walk) retire(l *lane) {
	if w.unconfirmed() > 0 {
		w.flush()
		l.prepareCommit() // This overlaps the wait for the last confirms.
	}
	w.settle()
	if w.source.RejectsPublish {
		w.closePublishers() // A quorum queue that was once full goes on refusing that channel.
	}
	w.commit(l)
	if l.held == 0 {
		w.closeLane(l)
	}
}

func (w *walk) commit(l *lane) {
	err := l.err()
	if err == nil && l.due > 0 {
		err = l.commit(w.acks(l.consumerWindow, false))
	}
	if err != nil {
		w.halt(err)
		w.closeLane(l)
		w.failedLanes = append(w.failedLanes, l)
		return
	}
	w.prove(l.consumerWindow)
}

// closeLane reports whether the lane's messages are on their way back to the queue.
func (w *walk) closeLane(l *lane) (released bool) {
	released = l.close(w.source.nackIsFree) == nil
	for _, e := range l.open {
		if e.state == held && !e.doubted && (e.counted || e.metAgain) {
			l.examinedHeld = append(l.examinedHeld, e.fingerprint)
		}
	}
	w.close(l.consumerWindow)
	w.lanes = slices.DeleteFunc(w.lanes, func(other *lane) bool { return other == l })
	return released
}
