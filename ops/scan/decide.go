package scan

import (
	"context"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// handle books one delivery, and decides about it unless its lane is peeked at.
func (w *walk) handle(l *lane, m *message.Message) {
	// A held message takes the broker's memory. A paced walk keeps it in its own too, where decoded headers take more.
	size := m.Size()
	if w.paced() {
		size = m.Footprint()
	}
	e := w.draw(l.consumerWindow, m.DeliveryTag, size)
	w.sizes.observe(len(m.Body), e.size.bytes)
	if w.ReadOnly == nil { // Otherwise releasing is all that it can do, and Force has accepted the cost.
		e.risk = w.source.riskOfReleasing(m)
	}
	e.fingerprint = m.Fingerprint()
	if l.overAMQP10 {
		w.learnFrom(m)
	}
	if l.batch != nil {
		w.setDown(l, e, m)
		return
	}
	w.heedSign(l, e, m)
	w.markPartial(l, e, m)
	w.decide(e, m)
}

func (w *walk) decide(e *entry, m *message.Message) {
	e.owed = w.owed > 0 && m.Job() == w.owedMark()
	if w.selector.satisfied() && w.selector.Limit > 0 {
		w.settle() // A copy that turns out to be skipped gives its share of the limit to this message.
	}
	switch {
	case w.turning && w.survivesTurn(m):
		w.hold(e)
	case m.Job() == w.Mark:
		w.cameBack++
		w.lapOver = w.lapOver || w.owed == 0 && !w.yielding && w.source.comesLast(m)
		w.keepOwnCopy(e, m)
	case len(w.unrotatable) > 0 && w.unrotatable[m.Checksum()] > 0:
		w.unrotatable[m.Checksum()]--
		w.cameBack++
		w.holdBack(e, m)
	case len(w.released) > 0 && w.released[e.fingerprint] > 0:
		w.released[e.fingerprint]--
		w.cameBack++
		e.metAgain = true
		w.holdBack(e, m)
	case w.owed > 0 && !e.owed && w.seen+w.owed >= w.depth:
		// It is new. Rotating it now would only bring it back again.
		w.cameBack++
		w.holdBack(e, m)
	case !w.wantsMore() || w.yielding:
		w.putBack(e, m)
	case !w.selecting():
		w.examined(e, m)
		w.keep(e, m)
	default:
		w.examine(e, m)
	}
}

// owedMark tells a message whose turn is still to come from own copies and from new messages.
func (w *walk) owedMark() string { return "before-" + w.Mark[:len(w.Mark)/2] }

// examined records that a message from the start has had its turn.
func (w *walk) examined(e *entry, m *message.Message) {
	class := w.source.priorityClass(m)
	if w.seen == 0 {
		w.lowestClass, w.highestClass = class, class
	}
	w.lowestClass, w.highestClass = min(w.lowestClass, class), max(w.highestClass, class)
	w.seen++
	if e.owed {
		w.owed--
	}
	w.count(e)
}

func (w *walk) examine(e *entry, m *message.Message) {
	matches, err := w.selector.matches(m)
	if err != nil {
		w.counts.FilterErrors++
		w.check(context.Cause(w.ctx)) // a filter gives up once that has ended, and the message may have been a match
	}
	if err != nil || !matches {
		w.examined(e, m)
		w.keep(e, m)
		return
	}
	step := Step{Skip: protocol.SkippedPartial}
	// The filter too may have misjudged a message that it saw only in part.
	if !e.partial || !w.Copies && (w.Selection.Where == nil || !w.expectsAMQP10) {
		step, err = w.Act(w.ctx, m)
	}
	if err == nil && step.Copy != nil && w.Pace != nil {
		err = w.pace(step)
	}
	if err == nil && w.yielding {
		w.putBack(e, m)
		return
	}
	w.examined(e, m)
	if err != nil {
		w.stop(err)
		w.halted = w.halted || w.ctx.Err() != nil
		w.keep(e, m)
		return
	}
	w.selector.take(m)
	w.counts.Matched++
	w.apply(e, m, step)
}

func (w *walk) apply(e *entry, m *message.Message, step Step) {
	switch {
	case step.Skip != "":
		w.skip(step.Skip)
		w.keep(e, m)
	case step.Copy != nil && step.Remove:
		e.backup = step.Backup
		w.sendCopy(e, m, moving, step)
	case step.Copy != nil:
		// The copy is booked apart from the original, which is kept whatever becomes of the copy.
		w.sendCopy(&entry{original: e}, m, copying, step)
		w.keep(e, m)
	case step.Remove && step.Backup != nil:
		e.message = m
		w.publish(e, backingUp, step.Backup)
	case step.Remove:
		w.acted(m)
		w.discard(e, deleting)
	default:
		w.acted(m)
		w.counts.Reach(step.Queues)
		w.keep(e, m)
	}
}

func (w *walk) acted(m *message.Message) {
	if w.Acted != nil {
		w.Acted(m)
	}
}

func (w *walk) skip(reason string) {
	w.counts.Skipped[reason]++
	w.selector.skip()
}

// keep leaves an examined message in its queue.
func (w *walk) keep(e *entry, m *message.Message) {
	w.rotating = w.rotating || e.risk != harmless && w.Rotation == RotateInOrder
	switch {
	case w.streaming():
		w.discard(e, keeping)
	case !w.halted && w.rotatesNext(e.size) || e.risk != harmless:
		w.republish(e, m, rotating, w.Mark)
	default:
		w.holdBack(e, m)
	}
}

// keepOwnCopy keeps a copy that has come back ahead of messages that the walk has yet to see.
func (w *walk) keepOwnCopy(e *entry, m *message.Message) {
	if w.aside != nil && m.WasAsideIn(w.aside.Name) {
		w.aside.holds--
	}
	if w.wantsMore() && w.Rotation != RotateNever && (w.aside != nil || !w.hasRoomToHold(e.size)) && w.canSetAside() {
		w.republish(e, m, settingAside, w.Mark)
		return
	}
	w.holdBack(e, m)
}

// holdBack holds a message, and retains it if it may have to be rotated later.
func (w *walk) holdBack(e *entry, m *message.Message) {
	w.hold(e)
	if e.risk != harmless || w.paced() {
		e.message = m
	}
	// Messages can be far larger than those by which the lane was sized.
	if w.held.bytes > w.share.grow(w.held).bytes && w.wantsMore() && !w.rotating {
		w.halt(Stop(protocol.StoppedHoldBudget))
	}
}

// putBack returns a message that was drawn but not examined.
func (w *walk) putBack(e *entry, m *message.Message) {
	switch {
	case e.risk == harmless:
		w.hold(e)
	case w.yielding && w.wantsMore():
		if !e.owed {
			w.owed++
		}
		w.republish(e, m, rotating, w.owedMark())
	default:
		w.count(e)
		w.republish(e, m, rotating, w.Mark)
	}
}
