package scan

import (
	"errors"
	"slices"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// republish keeps m by publishing a copy of it, whose confirm lets the original be acknowledged.
// A rotated copy has mark as its x-warrener-job.
func (w *walk) republish(e *entry, m *message.Message, why purpose, mark string) {
	e.message = m // If this fails, it may be tried again.
	var out *broker.Message
	var err error
	switch {
	case e.partial && e.risk != atDeliveryLimit:
		err = errUnpublishable // Only the loss of the whole message is worse than that of some parts.
	case why == saving:
		out, err = w.keeper.saved(w.grace, m)
	case why == settingAside:
		out, err = w.copyForAside(m)
	default:
		out, err = w.keeper.rotated(w.grace, m, mark)
	}
	if err != nil {
		w.hold(e)
		w.notRepublished(err)
		return
	}
	w.publish(e, why, out)
}

var errNotTakenBack = errors.New("the queue did not accept it, and may be full")

// notRepublished ends the walk, unless the cause is in that one message, which is held instead.
func (w *walk) notRepublished(cause error) {
	switch {
	case errors.Is(cause, errUnpublishable):
	case errors.Is(cause, protocol.CodeBrokerUnavailable):
		w.halt(cause)
	default:
		w.halt(protocol.Errorf(protocol.CodeUnsupportedQueue, "a message could not be rotated to the back of %q: %v", w.source.Name, cause).
			WithHint("it was kept; mend the cause before reading the queue again"))
	}
}

// protectHeld deals with the held messages that releasing would harm. Each gets another try
// at a rotation, and one that its queue would then drop is saved.
func (w *walk) protectHeld() {
	w.republishHeld(rotating, func(e *entry) bool { return e.risk != harmless })
	w.republishHeld(saving, func(e *entry) bool { return e.risk == atDeliveryLimit })
	if w.counts.Saved > 0 {
		w.counts.SavedTo = w.keeper.savedQueue()
	}
}

// republishHeld republishes, in their order, the retained messages that pick accepts. No lane may be consuming.
func (w *walk) republishHeld(why purpose, pick func(*entry) bool) {
	for _, l := range slices.Clone(w.lanes) {
		for _, e := range l.open {
			if e.state == held && e.message != nil && pick(e) && l.err() == nil {
				w.republish(e, e.message, why, w.Mark)
			}
		}
		w.settle()
		w.commit(l)
	}
}
