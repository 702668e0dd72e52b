package ship

import (
	"math"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
)

// maxRemembered bounds the memory that sizes take.
const maxRemembered = 1 << 20

// room is how much a queue can take without dropping or refusing anything.
//
// AMQP tells a queue's length but not its bytes, and the statistics lag by
// seconds. So room remembers the sizes of what it let in, which is the queue's
// tail, and goes by the statistics only for the messages before those.
type room struct {
	maxMessages, maxBytes *int64
	overhead              int // counted for each message besides its body
	statistics            mgmt.Backlog
	watched               time.Time // statistics from before then may be of other messages

	messages, bytes int64 // left until the next measure

	sizes      []int32 // oldest first
	sizesTotal int64
	older      int   // ready messages before those
	olderBytes int64 // at least their size
}

func (r *room) limited() bool { return r.maxMessages != nil || r.maxBytes != nil }

// measure starts afresh from the number of ready messages.
func (r *room) measure(ready int) {
	r.messages, r.bytes = math.MaxInt64, math.MaxInt64
	if r.limited() {
		r.messages = maxInFlight // others may be publishing too, so look again soon
	}
	if r.maxMessages != nil {
		r.messages = min(r.messages, *r.maxMessages-int64(ready))
	}
	if r.maxBytes == nil {
		r.sizes, r.sizesTotal, r.older = nil, 0, 0
		return
	}
	if r.watched.IsZero() {
		r.watched = time.Now()
	}
	for len(r.sizes) > min(ready, maxRemembered) {
		r.sizesTotal -= int64(r.sizes[0])
		r.sizes = r.sizes[1:]
	}
	older := ready - len(r.sizes)
	switch {
	case older == 0:
		r.olderBytes = 0
	case older > r.older: // of unknown size, so they may fill the queue
		r.olderBytes = *r.maxBytes
	}
	if r.older = older; r.statistics.Describes(ready) || r.statistics.Since(r.watched) && r.statistics.Ready >= older {
		r.olderBytes = min(r.olderBytes, r.statistics.ReadyBytes)
	}
	r.bytes = *r.maxBytes - r.olderBytes - r.sizesTotal
}

// neverFits reports whether even the empty queue could not keep such a body.
// A limit that admits no body at all closes the queue; that is no fault of an item.
func (r *room) neverFits(size int) bool {
	return r.maxBytes != nil && *r.maxBytes > int64(r.overhead) && int64(size+r.overhead) > *r.maxBytes
}

func (r *room) fits(size int) bool { return r.messages > 0 && int64(size+r.overhead) <= r.bytes }

func (r *room) use(size int) {
	size += r.overhead
	r.messages--
	if r.maxBytes != nil {
		r.bytes -= int64(size)
		r.sizes = append(r.sizes, int32(size))
		r.sizesTotal += int64(size)
	}
}

// forgetLast is for a message that never reached the queue. The next measure gives its room back.
func (r *room) forgetLast() {
	if last := len(r.sizes) - 1; last >= 0 {
		r.sizesTotal -= int64(r.sizes[last])
		r.sizes = r.sizes[:last]
	}
}
