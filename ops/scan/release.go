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

// release returns the held messages by closing their channels: of all ways, the one that keeps their order.
func (w *walk) release() {
	lanes := slices.Clone(w.lanes)
	if w.Source.Type == mgmt.Classic {
		slices.Reverse(lanes) // oldest first takes quadratic time; a quorum queue needs it to keep the order
	}
	ready := 0
	if w.unacked.messages > 0 {
		ready = w.counts.Total - w.counts.Removed - w.counts.InDoubt
	}
	// A quorum queue takes messages back in the order in which it learns that their channels are gone.
	ordered := w.Source.Type == mgmt.Quorum
	for _, l := range lanes {
		if w.closeLane(l); ordered && len(w.lanes) > 0 {
			ordered = w.awaitRest(0)
		}
	}
	if w.seen > 0 && (w.Source.Type == mgmt.Quorum || w.Source.Type == mgmt.Classic && ready > 0) {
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
		if w.consumers > 0 && time.Since(released) > sharedPatience {
			ready = 0
		}
		state, err := w.conn.Count(w.Source.Name)
		if err != nil || state.Messages >= ready && state.Consumers <= w.consumers+len(w.lanes) {
			return err == nil
		}
		if state.Messages > most && most < ready {
			most, grown = state.Messages, time.Now()
		}
		time.Sleep(pause)
	}
	return false
}
