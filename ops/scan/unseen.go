package scan

import (
	"time"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// A queue can have messages that it does not count or deliver. This file looks for them,
// and keeps a walk that may have missed some from calling itself complete.

// longestDelayAwaited is how long a walk waits for a message that a delayed retry may be hiding.
const longestDelayAwaited = 2 * time.Minute

// verifyEmpty tries one basic.get, which needs a leader: without one a quorum queue is counted as empty.
func (w *walk) verifyEmpty() {
	w.depth, w.useGet = 1, true
	w.readLane()
	w.depth, w.useGet = w.seen, false
	if w.halted || w.lapOver {
		return
	}
	state, err := w.reader.Count(w.source.Name)
	w.check(err)
	w.cover(state.Messages + w.seen)
}

// awaitDelayed waits for messages that were named by checksum and have not come. In a queue with
// a delayed retry, the look that named them is likely to have hidden them for a while.
func (w *walk) awaitDelayed() {
	delay := w.source.DelayedRetry
	if delay == nil || w.selector.Wanted == nil {
		return
	}
	deadline := w.began.Add(min(delay.Max, longestDelayAwaited, w.source.longestHold()))
	for last := false; !last && w.selecting() && !w.rotating; {
		last = time.Now().After(deadline)
		if err := w.sleep(progressEvery); err != nil {
			w.halt(err)
			return
		}
		state, err := w.reader.Count(w.source.Name)
		w.check(err)
		w.depth, w.lapOver = w.seen+state.Messages, false
		w.readLanes()
		w.counts.Total = max(w.counts.Total, w.seen)
	}
}

// mayBeOvertaken reports whether a new message could have gone ahead of an old one, and been examined in its place.
func (w *walk) mayBeOvertaken() bool { return w.highestClass > min(w.lowestClass, 0) }

// known is how many messages the queue has at the end, if nobody else has added or taken any.
func (w *walk) known() int {
	return w.counts.Kept + w.counts.InDoubt - w.counts.Saved + w.counts.Destinations[w.source.Name]
}

// hasHiddenArrivals reports new messages that the queue's length at the end will not show. It comes before the release.
func (w *walk) hasHiddenArrivals() bool {
	if w.counts.Scanned > w.counts.Total {
		return true // They were drawn too, and so count as kept.
	}
	if !w.source.DropsHead() {
		return false
	}
	// The release will bring the queue back to its limit.
	state, err := w.reader.Count(w.source.Name)
	present := state.Messages + int(w.unacked.messages)
	if w.aside != nil {
		present += w.aside.holds
	}
	full := w.source.MaxLength != nil && int64(state.Messages) >= *w.source.MaxLength
	return err != nil || present > w.known() || full
}

// conclude fills in the counts that describe the end of the walk.
func (w *walk) conclude() {
	if w.streaming() {
		w.counts.Remaining = new(w.counts.Total)
	} else if state, err := w.reader.Count(w.source.Name); err == nil {
		w.counts.Remaining = &state.Messages
	}
	w.explainCrash()
	switch {
	case w.err != nil:
		w.stopped = string(protocol.AsError(w.err).Code)
	case w.selecting() && !w.Selection.Head:
		w.stopped = w.reasonToDoubt()
	}
	w.counts.Complete, w.counts.Stopped = w.stopped == "", w.stopped
}

// reasonToDoubt says why a walk that has reached the end of its queue may not have seen all that was there.
func (w *walk) reasonToDoubt() string {
	if delay := w.source.DelayedRetry; delay != nil && (w.selector.Wanted == nil || w.rotating || time.Since(w.began) < delay.Max) {
		return protocol.StoppedDelayedRetry
	}
	if w.counts.Remaining != nil && *w.counts.Remaining <= w.known() && !w.hiddenArrivals {
		return ""
	}
	// The queue has messages that the walk did not see. Usually they are simply new.
	switch {
	case w.source.Type == mgmt.Quorum && w.seen < w.depth:
		// The leader may have handed them out, while the replica that delivers them was behind.
		return protocol.StoppedIdle
	case w.mayBeOvertaken():
		return protocol.StoppedOvertaken
	}
	return ""
}
