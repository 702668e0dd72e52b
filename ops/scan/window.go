package scan

import (
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
)

const (
	// firstWindow is small because the size of the messages is not yet known.
	firstWindow = 16
	// smallWindow is a prefetch that is not worth asking the statistics about.
	smallWindow = 64
	// manyLanes is how many are open by the time that each may hold half of its prefetch.
	manyLanes = 100
	// sizesAveraged is about how many of the latest messages the average size stands for.
	sizesAveraged = 64
)

// sizeEstimate guesses how large the next messages are. A prefetch counts messages
// and cannot be taken back, so it has to suit them before they come.
type sizeEstimate struct {
	average float64
	samples int
	// bodyBytes adds up the bodies seen, which is what the statistics count.
	bodyBytes int64

	statistics *mgmt.Backlog // nil until they are needed
}

func (s *sizeEstimate) observe(body int, size int64) {
	s.samples++
	s.average += (float64(size) - s.average) / float64(min(s.samples, sizesAveraged))
	s.bodyBytes += int64(body)
}

// next is the average of the latest messages, or of those still to come if the statistics show them to be larger.
func (s *sizeEstimate) next() float64 {
	toCome := 0.0
	if s.statistics != nil && s.statistics.Ready > int64(s.samples) {
		toCome = float64(s.statistics.ReadyBytes-s.bodyBytes) / float64(s.statistics.Ready-int64(s.samples))
	}
	return max(s.average, toCome, 1)
}

// backlog asks for the queue's statistics once.
func (w *walk) backlog() *mgmt.Backlog {
	if w.sizes.statistics == nil {
		w.sizes.statistics = new(w.home.backlog(w.ctx, w.source.Name))
	}
	return w.sizes.statistics
}

// remaining is how many more messages the walk may have to draw.
func (w *walk) remaining() int {
	remaining := w.depth - w.seen
	if left, bounded := w.selector.left(); bounded && !w.rotating && !w.source.readsToEnd && !w.selector.picky() {
		return min(remaining, left)
	}
	return remaining
}

// mayHold is the most messages that the walk expects to have unacknowledged.
func (w *walk) mayHold() int {
	if w.Removes && !w.selector.picky() || w.rotatesAll() || w.streaming() {
		return min(w.remaining(), broker.Window)
	}
	return w.remaining()
}

func (w *walk) rotatesAll() bool {
	return w.Rotation == RotateIfDeep && int64(w.depth) > w.scanner.budget.each.messages
}

// window is the prefetch that suits the next messages.
func (w *walk) window() int {
	each := w.scanner.budget.each
	window := min(broker.Window, int(float64(min(broker.WindowBytes, each.bytes/2))/w.sizes.next()))
	if w.Rotation != RotateNever {
		window = min(window, int(each.messages/2))
	}
	return max(window, 1)
}

// planLane sizes the next lane so that it draws no message that the walk does
// not need, since a quorum queue may count each delivery. A prefetch of zero means no room.
func (w *walk) planLane() (prefetch, quota int) {
	// Own copies that jump the queue have to be drawn too, and more of them may follow.
	quota = w.remaining() + w.cameBack
	switch left, bounded := w.selector.left(); {
	case w.sizes.samples == 0:
		quota = min(quota, firstWindow, w.window())
	case w.paced() && w.selecting():
		perMatch := (w.seen + w.cameBack + 1) / (w.counts.Matched + 1)
		quota = min(quota, w.Pace.Ahead()*max(perMatch, 1), w.window())
	case !w.rotating && bounded:
		quota = min(quota, max(left, 4*w.seen, firstWindow)) // The search may end at any message.
	}
	if quota > smallWindow {
		w.backlog()
	}
	prefetch = min(quota, w.window())
	want := w.held.plus(amount{int64(prefetch), int64(float64(prefetch) * w.sizes.next())})
	room := w.share.grow(want).minus(w.held)
	if room.bytes <= 0 && w.held.messages > 0 && !w.rotating || len(w.lanes) >= w.reader.maxSubscribers() {
		return 0, 0
	}
	if w.Rotation == RotateNever {
		prefetch = min(prefetch, int(float64(room.bytes)/w.sizes.next())+1)
	}
	return min(prefetch, int(room.messages)), quota
}

// outgrown reports whether a lane has become a poor fit and should make way for another.
func (w *walk) outgrown(l *lane) bool {
	window := w.window()
	return w.clogged(l) || l.prefetch > 4*window || window > 4*l.prefetch
}

// clogged reports whether a lane holds too much to go on. Behind a held message every
// ack is single, and costs the broker a search past all that are held. But each lane
// that holds any stays open, so the more there are, the more each puts up with.
func (w *walk) clogged(l *lane) bool {
	if l.held == 0 {
		return false
	}
	many := min(manyLanes, w.reader.maxSubscribers()/2)
	return l.held > l.prefetch/2*min(len(w.lanes)-1, many)/many
}

// rotatesNext decides whether a kept message of that size is rotated for the budget.
func (w *walk) rotatesNext(size amount) bool {
	if !w.rotating && w.Rotation != RotateNever && w.stopped == "" {
		w.rotating = w.rotatesAll() || !w.hasRoomToHold(size)
	}
	return w.rotating
}

// hasRoomToHold reports whether holding a message of that size leaves room for a window, or for all that is left.
func (w *walk) hasRoomToHold(size amount) bool {
	need := w.held.plus(size).plus(amount{int64(min(w.window(), max(w.remaining(), 0))), 1})
	if w.paced() {
		need.bytes *= 2 // It keeps these messages in its own memory too.
	}
	room := w.share.grow(need)
	return room.messages >= need.messages && room.bytes >= need.bytes && len(w.lanes) < w.reader.maxSubscribers()-1
}
