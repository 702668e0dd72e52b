package scan

import (
	"github.com/warrener/warrener/ops/message"
)

// handle decides about one delivery.
func (w *walk) handle(e *entry, m *message.Message) {
	if size := float64(len(m.Body)); w.seen+w.returned == 0 {
		w.bodySize = size
	} else {
		w.bodySize += (size - w.bodySize) / float64(min(w.seen+w.returned+1, 64))
	}
	e.fragile = isFragile(&w.Source, m)
	e.owed = w.owed > 0 && m.Job() == w.owedMark()
	switch {
	case m.Job() == w.Mark || w.owed > 0 && !e.owed && w.seen+w.owed >= w.depth:
		// Rotating it now would only bring it back again.
		w.returned++
		w.lapOver = w.lapOver || w.owed == 0 && isFIFO(&w.Source, w.conn.Major())
		w.holdBack(e, m)
	case !w.wantsMore() || w.yielding:
		w.putBack(e, m)
	case !w.selecting():
		w.examined(e)
		w.keep(e, m)
	default:
		w.examine(e, m)
	}
}

// owedMark tells a message whose turn is still to come from own copies and from new messages.
func (w *walk) owedMark() string { return "before-" + w.Mark[:len(w.Mark)/2] }

func (w *walk) examined(e *entry) {
	if w.seen++; e.owed {
		w.owed--
	}
	w.count(e)
}

func (w *walk) examine(e *entry, m *message.Message) {
	matches, err := w.selector.matches(m)
	if err != nil {
		w.counts.FilterErrors++
	}
	if err != nil || !matches {
		w.examined(e)
		w.keep(e, m)
		return
	}
	step, err := w.Act(w.ctx, m)
	if err == nil && step.Copy != nil && w.Pace != nil {
		err = w.pace(step)
	}
	if err == nil && w.yielding {
		w.putBack(e, m)
		return
	}
	if w.examined(e); err != nil {
		if w.stop(err); w.ctx.Err() != nil {
			w.halt(err)
		}
		w.keep(e, m)
		return
	}
	w.selector.take(m)
	w.counts.Matched++
	w.apply(e, m, step)
}

func (w *walk) apply(e *entry, m *message.Message, step Step) {
	e.queues, e.ifReturned = step.Queues, step.IfReturned
	switch {
	case step.Skip != "":
		w.counts.Skipped[step.Skip]++
		w.keep(e, m)
	case step.Copy != nil && step.Remove:
		if e.fragile {
			e.message = m // if the copy fails, it has to be rotated
		}
		w.sendCopy(e, moving, step)
	case step.Copy != nil:
		w.copyAndKeep(e, m, step)
	case step.Remove:
		w.discard(e, deleting)
	default:
		w.counts.Reach(step.Queues)
		w.keep(e, m)
	}
}

// copyAndKeep books the copy apart from the original, which is kept whatever becomes of the copy.
func (w *walk) copyAndKeep(e *entry, m *message.Message, step Step) {
	w.sendCopy(&entry{queues: step.Queues, original: e}, copying, step)
	w.keep(e, m)
}

// keep leaves an examined message in its queue.
func (w *walk) keep(e *entry, m *message.Message) {
	w.rotating = w.rotating || e.fragile && w.Rotation == RotateInOrder
	switch {
	case w.streaming():
		w.discard(e, keeping)
	case !w.halted && w.rotatesNext(e.size) || e.fragile:
		w.rotate(e, m, w.Mark)
	default:
		w.holdBack(e, m)
	}
}

// holdBack holds a message, and retains it if it may have to be rotated later.
func (w *walk) holdBack(e *entry, m *message.Message) {
	if w.hold(e); e.fragile || w.paced() {
		e.message = m
	}
}

// putBack returns a message that was drawn but not examined.
func (w *walk) putBack(e *entry, m *message.Message) {
	switch {
	case !e.fragile:
		w.hold(e)
	case w.yielding && w.wantsMore():
		if !e.owed {
			w.owed++
		}
		w.rotate(e, m, w.owedMark())
	default:
		w.count(e)
		w.rotate(e, m, w.Mark)
	}
}
