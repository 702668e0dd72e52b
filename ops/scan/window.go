package scan

import (
	"github.com/warrener/warrener/internal/broker"
)

const (
	// firstWindow is small because the size of the messages is not yet known.
	firstWindow = 16
	// spareChannels are kept free of lanes.
	spareChannels = 4
	// manyLanes is how many are open by the time that each may hold half of its prefetch.
	manyLanes = 100
)

// remaining is how many more messages the walk may have to draw.
func (w *walk) remaining() int {
	remaining := w.depth - w.seen
	if !w.rotating && !w.selector.picky() {
		if w.selector.left >= 0 {
			remaining = min(remaining, w.selector.left)
		}
		if w.MaxCopies > 0 {
			remaining = min(remaining, w.MaxCopies-w.copies)
		}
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

// window is the prefetch that suits the messages seen lately.
func (w *walk) window() int {
	each := w.scanner.budget.each
	window := min(broker.Window, int(float64(min(broker.WindowBytes, each.bytes))/(w.bodySize+1)))
	if w.Rotation != RotateNever {
		window = min(window, int(each.messages/2))
	}
	return max(window, 1)
}

// planLane sizes the next lane so that it draws no message that the walk does
// not need: on a quorum queue each delivery counts. Zero means no room.
func (w *walk) planLane() (prefetch, quota int) {
	// Own copies that jump the queue have to be drawn too, and more of them may follow.
	quota = w.remaining() + w.returned
	switch {
	case w.seen == 0 && w.returned == 0:
		quota = min(quota, firstWindow, w.window())
	case w.paced() && w.selecting():
		perMatch := (w.seen + w.returned + 1) / (w.counts.Matched + 1)
		quota = min(quota, w.Pace.Ahead()*max(perMatch, 1), w.window())
	case !w.rotating && w.selector.picky() && w.selector.left >= 0 && 4*w.seen < w.window():
		quota = min(quota, max(4*w.seen, firstWindow)) // the search may end at any message
	}
	prefetch = min(quota, w.window())
	want := w.held.plus(amount{int64(prefetch), int64(float64(prefetch)*w.bodySize) + 1})
	room := w.share.grow(want).minus(w.held)
	if room.bytes <= 0 && w.held.messages > 0 && !w.rotating || len(w.lanes) >= w.maxLanes() {
		return 0, 0
	}
	if w.Rotation == RotateNever {
		prefetch = min(prefetch, int(float64(room.bytes)/(w.bodySize+1))+1)
	}
	return min(prefetch, int(room.messages)), quota
}

func (w *walk) maxLanes() int { return max(int(w.conn.Config.ChannelMax)-spareChannels, 2) }

// outgrown reports whether a lane has become a poor fit and should make way for another.
func (w *walk) outgrown(l *lane) bool {
	window := w.window()
	return w.clogged(l) || l.prefetch > 4*window || window > 4*l.prefetch
}

// clogged reports whether a lane holds too much to go on. Behind a held message every
// ack is single, and costs the broker a search past all that are held. But each lane
// that holds any stays open, so the more there are, the more each puts up with.
func (w *walk) clogged(l *lane) bool {
	many := min(manyLanes, w.maxLanes()/2)
	tolerated := l.prefetch / 2 * min(len(w.lanes)-1, many) / many
	return l.held > tolerated
}

// rotatesNext decides whether a kept message of that size is rotated for the
// budget. It is held if that leaves room for a window, or for all that is left.
func (w *walk) rotatesNext(size amount) bool {
	if w.rotating || w.Rotation == RotateNever || w.stopped != "" {
		return w.rotating
	}
	need := w.held.plus(size).plus(amount{int64(min(w.window(), max(w.remaining(), 0))), 1})
	room := w.share.grow(need)
	w.rotating = w.rotatesAll() || room.messages < need.messages || room.bytes < need.bytes || len(w.lanes) >= w.maxLanes()-1
	return w.rotating
}
