package watch

import (
	"cmp"
	"errors"
	"reflect"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	// lag is how late the statistics may be: a queue reports every 5 s, and the reports are collected every 5 s.
	lag = 12 * time.Second
	// A reading that nothing prompted is put off twice as long each time, up to these.
	longestRetry, longestRecheck = 5 * time.Minute, time.Hour
)

// signs are what can be learnt of a queue without a delivery.
type signs struct {
	settings mgmt.Queue
	// ready is what a reading would get. messages includes what consumers hold.
	ready, messages int
	// current is false if those two are seconds old.
	current bool
	at      time.Time

	traffic   *mgmt.Traffic // nil without statistics
	trafficAt time.Time
}

func (s *signs) empty() bool { return s.ready == 0 && s.messages == 0 }

// outcome is what a reading found, as far as it bears on when the next is needed.
type outcome struct {
	began, ended time.Time
	counts       protocol.Counts
	bodyBytes    int64
	// contents differs between two readings if the messages do.
	contents uint64
	err      error
}

// changes decides whether a queue may hold other messages than at its last reading. It does no I/O.
//
// The depth shows most changes. A change that keeps the depth has taken a message out, which the
// statistics show unless the broker did it. They come late, and count a reading's rotation too, so
// what a reading has already seen or done is allowed for.
type changes struct {
	last   outcome
	before signs // those that led to the last reading
	// depth is the last reading's total.
	depth int
	// published and consumed are the most that those counters can reach without a change.
	published, consumed int
	// bytes is the size that the statistics gave once they had caught up with the last reading.
	bytes *int64
	// wait is the time from the last reading to one that nothing prompts, or zero if none is needed.
	wait time.Duration
}

// record takes in a reading, and the signs that led to it.
func (c *changes) record(before signs, read outcome) {
	depth := before.ready
	if read.counts.Begun() {
		depth = read.counts.Total
	}
	traffic := cmp.Or(before.traffic, &mgmt.Traffic{})
	c.published = max(traffic.Published, c.published+max(depth-c.depth, 0)) + read.counts.Rotated
	c.consumed = max(traffic.Consumed, c.consumed+max(c.depth-depth, 0)) + read.counts.Rotated
	// A reading that finds nothing new doubles the wait for the next.
	wait := time.Second
	if read.contents == c.last.contents && (read.err == nil) == (c.last.err == nil) {
		wait = max(wait, 2*c.wait, 2*read.began.Sub(c.last.ended))
	}
	c.last, c.before, c.depth, c.bytes, c.wait = read, before, depth, nil, 0
	switch settings := &before.settings; {
	case read.err != nil:
		c.wait = min(wait, longestRetry)
	case depth == 0:
	case c.changesUnseen():
		c.wait = min(wait, longestRecheck)
	case settings.MessageTTL != nil:
		c.wait = *settings.MessageTTL + time.Second // By then all have expired, perhaps as fast as others came.
	}
	// A reading renews the queue's lease, and must not keep a queue that nobody uses from expiring.
	if expires := before.settings.Expires; expires != nil && c.wait > 0 {
		c.wait = max(c.wait, *expires+lag)
	}
}

// changesUnseen reports whether messages can be replaced with no sign of it: a full
// queue drops one for each that arrives, and neither that nor dead-lettering is counted.
func (c *changes) changesUnseen() bool {
	s := &c.before.settings
	// Another message of twice the usual size would not fit.
	needed := c.last.bodyBytes + 2*c.last.bodyBytes/int64(c.depth)
	return s.DropsHead() && (s.MaxLength != nil && int64(c.depth) >= *s.MaxLength ||
		s.MaxLengthBytes != nil && (needed > *s.MaxLengthBytes || !c.last.counts.Complete))
}

// found reports whether the queue needs reading. The signs must be newer than the last reading.
func (c *changes) found(now signs) bool {
	switch {
	case c.last.ended.IsZero():
		return true
	case c.mayHarm():
		return now.messages < c.depth && c.depthDiffers(now) || !reflect.DeepEqual(now.settings, c.before.settings)
	case c.depthDiffers(now), c.wait > 0 && now.at.Sub(c.last.ended) >= c.wait:
		return true
	case c.last.err != nil:
		return !reflect.DeepEqual(now.settings, c.before.settings) ||
			now.traffic != nil && c.before.traffic != nil && now.traffic.Consumers < c.before.traffic.Consumers
	}
	return now.traffic != nil && c.trafficDiffers(now) && c.depth > 0
}

// mayHarm reports whether the last reading broke off at a message that cannot be read, in a queue that
// counts each attempt against that message. It is not tried again until someone has taken messages out.
func (c *changes) mayHarm() bool {
	return c.before.settings.DeliveryLimit != nil && c.last.counts.Begun() && errors.Is(c.last.err, protocol.CodeUnsupportedQueue)
}

// depthDiffers is false while another operation merely holds the messages.
func (c *changes) depthDiffers(now signs) bool {
	if !now.current && now.at.Sub(c.last.ended) < lag {
		return false
	}
	if now.settings.Type == mgmt.Stream && now.ready == c.before.ready {
		return false // Its count need not agree with what a reader gets.
	}
	// The ready messages of a quorum queue may have been counted afresh, unlike the rest.
	held := now.messages == c.depth && now.settings.Type == mgmt.Classic
	return now.ready != c.depth && !held
}

func (c *changes) trafficDiffers(now signs) bool {
	t, stream := now.traffic, now.settings.Type == mgmt.Stream
	// Reading a stream acknowledges its messages.
	if t.Published > c.published || t.Consumed > c.consumed && !stream {
		return true
	}
	age := now.trafficAt.Sub(c.last.ended)
	if stream || age < lag || t.Messages != now.messages {
		return false
	}
	if age > 3*lag {
		c.published, c.consumed = t.Published, t.Consumed // All that was allowed for has been counted, even by a busy broker.
	}
	if c.bytes != nil {
		return t.Bytes != *c.bytes
	}
	// Only a classic queue is sure to count nothing but the bodies.
	exact := now.settings.Type == mgmt.Classic && c.last.counts.Complete
	known := c.before.traffic != nil && t.Bytes == c.before.traffic.Bytes
	if !known && (t.Bytes < c.last.bodyBytes || exact && t.Bytes != c.last.bodyBytes) {
		return true
	}
	c.bytes = &t.Bytes
	return false
}
