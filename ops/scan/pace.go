package scan

import (
	"cmp"
	"context"
	"time"

	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

func (w *walk) paced() bool { return w.Pace != nil && w.Pace.Ahead() > 0 }

// overdue reports whether a paced walk must let go of what it holds, to stay clear of the consumer timeout.
func (w *walk) overdue() bool {
	return w.paced() && w.heldFor() > min(w.scanner.MaxPacedHold, w.source.longestHold())
}

// pace waits until step may be sent. If that takes too long it starts yielding instead.
func (w *walk) pace(step Step) error {
	w.lastPaced = step
	for {
		delay, err := w.Pace.Delay(w.ctx, step.Copy, step.Queues, w.settle)
		if err != nil || delay == 0 {
			return err
		}
		w.yielding = w.overdue() && !w.streaming()
		if w.yielding {
			return nil
		}
		if err := w.sleep(delay); err != nil {
			return err
		}
	}
}

// awaitPace waits between lanes, where no undecided message is held, and reports whether to go on.
func (w *walk) awaitPace() bool {
	for w.paced() && w.wantsMore() {
		if w.overdue() {
			w.letGo()
			continue
		}
		if w.lastPaced.Copy == nil || !w.selecting() {
			break
		}
		// An error here is about a message already sent; the next one gets its own answer.
		delay, err := w.Pace.Delay(w.ctx, w.lastPaced.Copy, w.lastPaced.Queues, w.settle)
		if err != nil || delay == 0 {
			break
		}
		if err := w.sleep(delay); err != nil {
			w.halt(err)
		}
	}
	return w.wantsMore()
}

// sleep waits for delay or a part of it, with nothing left unsent.
func (w *walk) sleep(delay time.Duration) error {
	w.flush()
	interrupted := pause.For(w.ctx, min(delay, progressEvery))
	w.collect()
	w.watch()
	if w.halted || interrupted != nil {
		return cmp.Or(context.Cause(w.ctx), w.err)
	}
	return w.reader.Err()
}

// letGo empties the walk's hands. Kept messages are rotated, since once released
// they would be seen twice; undecided ones are released to be drawn again.
func (w *walk) letGo() {
	w.yielding = false
	if !w.wantsMore() {
		return
	}
	w.republishHeld(rotating, func(e *entry) bool {
		w.rotating = w.rotating || e.counted
		// It cannot be rotated, and a quorum queue would deliver it again after each release, until its deliveries are used up.
		if e.partial && e.counted && w.source.Type == mgmt.Quorum {
			w.halt(Stop(protocol.StoppedHoldTime))
		}
		return true
	})
	if w.halted {
		return
	}
	w.protectHeld()
	for _, l := range w.lanes {
		for _, e := range l.open {
			if e.message != nil {
				w.unrotatable[e.message.Checksum()]++
			}
		}
	}
	w.release()
}
