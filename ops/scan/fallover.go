package scan

import (
	"errors"
	"slices"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// RabbitMQ ends a connection on which it cannot convert a message, and a 0-9-1 lane may meet a sign of AMQP 1.0.
// Either way the walk loses what it held, and goes on with the other protocol in the lead.

// maxCrashesInPlace lets each protocol fail once on the same messages.
const maxCrashesInPlace = 2

// fallback is what a walk keeps across a change of protocol.
type fallback struct {
	crashes int
	// crashesInPlace counts those since the walk had examined seenAtCrash messages.
	crashesInPlace, seenAtCrash int
	// turning says that the lane has met a sign of AMQP 1.0 or has drawn too much, and is giving its remaining messages back.
	turning bool
	// released has the fingerprints of the examined messages that are back in the queue.
	released map[uint64]int
}

// heedSign starts turning if m looks converted and would be copied.
func (w *walk) heedSign(l *lane, e *entry, m *message.Message) {
	if !w.turning && !l.overAMQP10 && (w.copiesMost() || e.risk != harmless) && !w.streaming() && w.mayBePartial(l, m) {
		w.turning = w.survivesTurn(m) && w.canPeek()
	}
}

// survivesTurn reports whether m can be released now and twice more for a sample.
func (w *walk) survivesTurn(m *message.Message) bool { return w.releasesLeft(m) > sampleReleases }

// turn releases lanes that are turning, so that their messages are drawn anew as a batch.
func (w *walk) turn(lanes ...*lane) {
	w.turning = false
	if w.halted {
		return
	}
	w.protectHeld()
	for _, l := range lanes {
		w.giveUp(l)
		w.awaitClosed(1)
	}
	w.hinted, w.lapOver, w.outlook = true, false, outlook{}
}

// giveUp closes a lane before the walk's end, and notes the examined messages that it held.
func (w *walk) giveUp(l *lane) {
	if slices.Contains(w.lanes, l) {
		w.closeLane(l)
	}
	for _, fingerprint := range l.examinedHeld {
		w.released[fingerprint]++
	}
	l.examinedHeld = nil
}

// fallOver takes the walk up again if it has halted because the broker could not convert a message, and reports whether it has.
func (w *walk) fallOver() bool {
	if !w.halted || w.ctx.Err() != nil || !errors.Is(w.err, protocol.CodeBrokerUnavailable) || !w.reader.AtLeast(4, 0) {
		return false
	}
	failed091 := w.reader.Unreadable()
	if !failed091 && !amqp10.Crashed(w.err) {
		return false
	}
	if w.seen > w.seenAtCrash {
		w.crashesInPlace, w.seenAtCrash = 0, w.seen
	}
	w.crashes, w.crashesInPlace = w.crashes+1, w.crashesInPlace+1
	if w.crashesInPlace > maxCrashesInPlace || failed091 && (w.useGet || !w.replaceReader()) {
		return false
	}
	w.settle()
	for _, l := range slices.Concat(w.lanes, w.failedLanes) {
		if l.err() != nil || !slices.Contains(w.lanes, l) {
			w.giveUp(l)
		}
	}
	w.failedLanes = nil
	if w.stopped == string(protocol.CodeBrokerUnavailable) {
		w.stopped = ""
	}
	w.err, w.halted, w.lapOver, w.turning, w.outlook = nil, false, false, false, outlook{}
	w.leadsWith091, w.hinted = !failed091, true
	w.expectsAMQP10, w.metAMQP10 = w.expectsAMQP10 || failed091, w.metAMQP10 || failed091
	w.source.crashCounted = w.source.Type == mgmt.Quorum && mayHaveLimit(&w.source.Queue)
	if !w.streaming() {
		w.awaitLost()
	}
	return true
}

// replaceReader reports whether there is a new connection that can read over AMQP 1.0. The old one's lanes are closed then.
func (w *walk) replaceReader() bool {
	fresh, err := w.wire.reader(w.ctx)
	if err != nil {
		return false
	}
	if err := fresh.readyAMQP10(); err != nil {
		fresh.close()
		return false
	}
	w.settle()
	for _, l := range slices.Clone(w.lanes) {
		w.giveUp(l)
	}
	w.reader.close()
	w.reader, w.without10 = fresh, nil
	return true
}

// awaitLost waits until the queue has what the failed lanes held. Messages in doubt may be among those, and get another turn.
func (w *walk) awaitLost() {
	unexamined := w.counts.Total - w.seen
	if !w.source.hidesReleased() {
		w.awaitRest(w.counts.Total - w.counts.Removed - w.counts.InDoubt - w.counts.Saved - int(w.unacked.messages))
	}
	state, err := w.reader.Count(w.source.Name)
	w.check(err)
	back := state.Messages - unexamined - w.counts.Rotated
	for _, count := range w.released {
		back -= count
	}
	w.depth += min(max(back, 0), w.counts.InDoubt)
}

// explainCrash words the failure of a walk that could not go on with the other protocol.
func (w *walk) explainCrash() {
	if !w.reader.Unreadable() {
		return
	}
	w.metAMQP10 = w.reader.AtLeast(4, 0)
	w.err = protocol.Errorf(protocol.CodeUnsupportedQueue,
		"RabbitMQ closed the connection while it delivered from %q, as it does for an AMQP 1.0 message that 0-9-1 cannot carry", w.source.Name).
		WithHint("Warrener cannot read this queue over AMQP 1.0 either, so take that message out with an AMQP 1.0 client")
}
