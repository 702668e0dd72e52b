// Package capacity says how much a queue with a length limit can take without losing a message.
//
// A full queue confirms each new message and drops its oldest, unless it is set to reject. Its limit applies to
// ready messages, but those that consumers hold can come back at any moment, so they count as present too.
// The broker tells the ready messages at once and most other things seconds late. The model in this file
// turns those answers into upper bounds and does no I/O. A Gauge asks the broker and feeds the model.
package capacity

import (
	"slices"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
)

const (
	// statisticsLag is how old statistics can be by default: a queue reports every five
	// seconds, and the broker collects the reports every five.
	statisticsLag = 12 * time.Second
	// collectionLag is the second part of that, which stays the same if queues are set to report less often.
	collectionLag = 6 * time.Second
	// historySpan is how long a message from another publisher is remembered.
	historySpan = 20 * time.Second
	// maxGap is the longest time between two counts across which the model still trusts what it knew.
	maxGap = 5 * time.Second
)

// room is what is known of one queue's contents.
type room struct {
	queue *mgmt.Queue
	// from43 says that the broker is RabbitMQ 4.3 or later, where quorum queues can delay messages.
	from43 bool
	// estimates says that an error loses no message, so that statistics of unknown age will do.
	estimates bool
	// offered is the size of the message that waits to be sent, which is a hint at the size of others' messages.
	offered int64

	counted   time.Time // zero before the first count
	watched   time.Time // the first count of the unbroken series up to that
	changed   time.Time // when the contents were last seen to change
	ready     int64     // as counted, plus what was sent since
	consumers int

	most amount // at least what the queue holds
	// exactMessages and exactBytes say that waiting for statistics would not lower most.
	exactMessages, exactBytes bool
	// olderBytes bounds the messages that were there when the watch began. Each later one is taken to have at most size bytes.
	olderBytes, size int64

	inflow  amount // all that was sent or seen to arrive
	foreign int64  // of that, the messages that others published
	history []moment

	statistics mgmt.Backlog
	asked      time.Time    // when those were read
	replaced   [2]time.Time // when each of the two samples before them was last read, the older first
	usualRate  float64      // of publishing, before anything was sent
	reported   amount       // what the last statistics of known age said, plus the inflow since
}

// moment is the running totals at one count.
type moment struct {
	at      time.Time
	inflow  amount
	foreign int64
}

// reading is one look at the queue, taken while no message of ours is in flight.
type reading struct {
	at        time.Time
	ready     int64
	consumers int
	// total has unacknowledged messages too. Only a classic queue tells it, and it is nil if that was not asked.
	total *int64
	// statistics is nil if they were not read.
	statistics *mgmt.Backlog
	// unanswered says that the management API is failing.
	unanswered bool
}

// add books a message of that size, which was sent to the queue.
func (r *room) add(size int64) {
	r.size = max(r.size, size)
	r.grow(amount{1, size})
	r.ready++
	r.changed = time.Time{} // The next count dates it.
}

func (r *room) grow(by amount) {
	r.most, r.reported, r.inflow = r.most.plus(by), r.reported.plus(by), r.inflow.plus(by)
}

// observe brings the bounds up to date.
func (r *room) observe(now reading) {
	if now.at.Sub(r.counted) > maxGap {
		*r = room{
			queue: r.queue, from43: r.from43, estimates: r.estimates, offered: r.offered,
			watched: now.at, ready: now.ready, most: unknownAmount, reported: unknownAmount, olderBytes: unknown,
		}
	}
	r.size = max(r.size, r.offered)
	arrived := now.ready - r.ready
	if now.total != nil {
		arrived = max(arrived, *now.total-r.most.messages)
	}
	if arrived > 0 {
		r.foreign += arrived
		r.grow(amount{arrived, arrived * r.size})
	}
	if now.ready != r.ready || arrived > 0 {
		r.changed, r.exactBytes = now.at, false
	} else if r.changed.IsZero() {
		r.changed = now.at
	}
	r.counted, r.ready, r.consumers = now.at, now.ready, now.consumers
	r.remember()
	if now.statistics != nil {
		r.read(*now.statistics)
	}
	r.boundMessages(now)
	r.boundBytes()
}

// remember keeps a few moments a second, as far back as historySpan.
func (r *room) remember() {
	if len(r.history) == 0 || r.counted.Sub(r.history[len(r.history)-1].at) >= countAge {
		r.history = append(r.history, moment{r.counted, r.inflow, r.foreign})
	}
	for len(r.history) > 1 && r.counted.Sub(r.history[1].at) > historySpan {
		r.history = r.history[1:]
	}
}

// read takes new statistics. They bound what the queue holds only if they are surely from
// after the watch began, since only then is it known what has been added since.
func (r *room) read(statistics mgmt.Backlog) {
	if statistics.Sample != r.statistics.Sample {
		r.replaced = [2]time.Time{r.replaced[1], r.asked}
	}
	r.statistics, r.asked = statistics, r.counted
	held := amount{statistics.Messages, statistics.Bytes}
	if !r.queue.DropsHead() {
		held = amount{statistics.Ready, statistics.ReadyBytes}
	}
	if r.inflow.messages == r.foreign {
		r.usualRate = statistics.PublishRate
	}
	takenAfter := r.takenAfter()
	later, _ := slices.BinarySearchFunc(r.history, takenAfter, func(m moment, t time.Time) int { return m.at.Compare(t) })
	switch {
	case statistics.Sample == 0:
		return
	case r.estimates && r.describes(statistics):
		held.messages += max(r.ready-statistics.Ready, 0) // These have come since.
		r.reported, r.exactBytes = held, true
	case later > 0:
		r.reported = held.plus(r.addedSince(r.history[later-1]))
		r.exactBytes = r.exactBytes || r.changed.Before(takenAfter)
	default:
		return
	}
	r.olderBytes = min(r.olderBytes, r.reported.bytes)
	if held.messages > 0 {
		r.size = max(r.size, (held.bytes+held.messages-1)/held.messages)
	}
}

// takenAfter is a time before the statistics were taken. The default lag is not enough to go by, since queues can
// be set to report less often. But a sample was taken at most collectionLag before it replaced the one before.
func (r *room) takenAfter() time.Time {
	replaced := r.replaced[1]
	if r.asked.Sub(replaced) < collectionLag {
		replaced = r.replaced[0] // The bytes may still be those of the sample before.
	}
	return slices.MinFunc([]time.Time{r.asked.Add(-statisticsLag), replaced.Add(-collectionLag)}, time.Time.Compare)
}

// addedSince is what has come into the queue since an earlier count.
// What goes straight to a consumer shows in no count, but it does in the rate.
func (r *room) addedSince(then moment) amount {
	seen := r.inflow.minus(then.inflow)
	if r.consumers == 0 {
		return seen
	}
	seconds := r.counted.Sub(then.at).Seconds()
	unseen := max(int64(r.statistics.PublishRate*seconds)-seen.messages, int64(r.usualRate*seconds))
	return seen.plus(amount{unseen, unseen * r.size})
}

// describes reports whether statistics look like the queue as it is. They may still be of other messages.
func (r *room) describes(statistics mgmt.Backlog) bool {
	alike := statistics.Consumers == r.consumers && (statistics.Bytes > 0) == (statistics.Messages > 0)
	return alike && (statistics.Ready == r.ready || r.consumers > 0 && statistics.Ready > 0)
}

func (r *room) boundMessages(now reading) {
	switch {
	case !r.queue.DropsHead():
		// A queue that rejects takes back what consumers return even when it is full.
		r.most.messages, r.exactMessages = r.ready, true
	case now.total != nil:
		r.most.messages, r.exactMessages = max(*now.total, r.ready), true
	case r.queue.Type == mgmt.Quorum || now.unanswered:
		byConsumers := r.ready + r.mostHidden()
		if r.consumers > 0 && now.statistics == nil && !now.unanswered {
			// The broker strikes a consumer off its list as soon as that leaves. But a list from an earlier
			// reading may have one whose successor has a larger prefetch, so it must not lower the bound.
			byConsumers = max(byConsumers, r.most.messages)
		}
		r.most.messages = max(r.tighten(r.most.messages, min(byConsumers, r.reported.messages)), r.ready)
		r.exactMessages = r.most.messages <= r.ready+r.statistics.Messages-r.statistics.Ready
	default:
		r.exactMessages = false
	}
}

// mostHidden bounds the messages that are not ready, by how many each consumer may hold.
func (r *room) mostHidden() int64 {
	if r.from43 && r.queue.DelayedRetry != nil {
		return unknown
	}
	// Even without that setting, an AMQP 1.0 consumer can ask for a delay.
	delayed := max(r.statistics.Messages-r.statistics.Ready-r.statistics.Unacknowledged, 0)
	if r.consumers == 0 && r.queue.Type == mgmt.Quorum {
		return delayed // It counts as a consumer everyone who holds a message, also after a cancel or a basic.get.
	} else if r.consumers == 0 {
		return r.statistics.Unacknowledged
	}
	prefetch := r.statistics.Prefetch
	// The statistics list a single active consumer's understudies, which the count leaves out.
	allListed := len(prefetch) == r.consumers || r.queue.SingleActiveConsumer && len(prefetch) > r.consumers
	if !allListed || slices.Contains(prefetch, mgmt.NoPrefetchLimit) {
		return unknown
	}
	var mayHold int64
	for _, each := range prefetch {
		mayHold += each
	}
	return max(mayHold, r.statistics.Unacknowledged) + delayed
}

func (r *room) boundBytes() {
	if r.most.messages == 0 {
		r.most.bytes, r.olderBytes, r.size, r.exactBytes = 0, 0, 0, true
		return
	}
	if r.size == 0 && r.othersPublish() {
		// Nothing yet hints at the size of what has arrived.
		r.most.bytes, r.olderBytes, r.reported.bytes = unknown, unknown, unknown
		return
	}
	bySize := int64(unknown)
	if r.most.messages < unknown {
		bySize = r.olderBytes + r.most.messages*r.size
	}
	r.most.bytes = r.tighten(r.most.bytes, min(bySize, r.reported.bytes, unknown))
}

// tighten picks between the bound carried on from earlier readings and a new one. In a queue that is in use the
// new one wins even if it is higher, since what a consumer takes between two counts hides as many arrivals.
func (r *room) tighten(carried, fresh int64) int64 {
	if r.inUse() && fresh < unknown {
		return fresh
	}
	return min(carried, fresh)
}

func (r *room) othersPublish() bool { return r.foreign > r.history[0].foreign }

func (r *room) inUse() bool { return r.consumers > 0 || r.othersPublish() }
