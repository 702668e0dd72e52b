package scan

import (
	"slices"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
)

const (
	// releasePatience is how long the queue's count may stand still before it is taken as final.
	releasePatience = time.Second
	// sharedPatience is all the wait for released messages that other consumers may be taking.
	sharedPatience = 100 * time.Millisecond
)

// release returns the held messages to their places in the queue.
func (w *walk) release() {
	w.outlook = outlook{}
	lanes := slices.Clone(w.lanes)
	if w.source.Type == mgmt.Classic {
		slices.Reverse(lanes) // Oldest first takes it quadratic time. A quorum queue needs that to keep the order.
	}
	ready := 0
	if w.unacked.messages > 0 && !w.source.hidesReleased() {
		ready = w.counts.Total - w.counts.Removed - w.counts.InDoubt - w.counts.Saved
	}
	if w.aside != nil {
		ready -= w.aside.holds
	}
	// A quorum queue takes messages back in the order in which it learns that their channels are gone.
	ordered := w.source.Type == mgmt.Quorum
	for _, l := range lanes {
		w.closeLane(l)
		if ordered && len(w.lanes) > 0 {
			ordered = w.awaitRest(0)
		}
	}
	if w.depth > 0 && (w.source.Type == mgmt.Quorum || w.source.Type == mgmt.Classic && ready > 0) {
		w.awaitRest(ready)
	}
}

// awaitRest waits until released messages are back and a quorum queue has
// forgotten the closed lanes' consumers, or the next operation would find a shorter
// queue that others seem to be reading. Messages may have expired and other
// consumers come, so it also ends when the count stands still.
func (w *walk) awaitRest(ready int) (rested bool) {
	released := time.Now()
	most, grown := -1, released
	for pause := time.Millisecond / 4; time.Since(grown) < releasePatience; pause = min(2*pause, idleTick) {
		if w.otherConsumers > 0 && time.Since(released) > sharedPatience {
			ready = 0
		}
		state, err := w.reader.Count(w.source.Name)
		if err != nil || state.Messages >= ready && state.Consumers <= w.otherConsumers+len(w.lanes) {
			return err == nil
		}
		if state.Messages > most && most < ready {
			most, grown = state.Messages, time.Now()
		}
		time.Sleep(pause)
	}
	return false
}
