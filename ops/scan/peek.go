package scan

import (
	"math"
	"slices"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// To peek is to draw a batch of messages and decide nothing yet. A batch that was drawn over AMQP 1.0 and has only
// messages which need that is worked at once. Any other is released, and leaves a forecast of what the queue will
// deliver. Lanes then draw those messages again, in their order and each over a protocol that shows it whole.

// maxMisses is how often in a row a forecast may prove wrong before the walk goes on with what it has drawn.
const maxMisses = 2

// delivery is a message about which nothing is decided.
type delivery struct {
	*entry
	message *message.Message
	lane    *lane
	// bodiless says that the batch has drawn too much to keep this body, so the message has to be drawn again.
	bodiless bool
	// only091 says that RabbitMQ would fail to deliver it over AMQP 1.0. That may depend on the body.
	only091 bool
}

// batch is what a walk has peeked at.
type batch struct {
	lanes      []*lane
	deliveries []delivery
	size       amount
	// footprint is the memory that its messages take.
	footprint int64
	// dropsBodies says that it keeps no more bodies.
	dropsBodies bool
	// emptied says that the queue had no more.
	emptied bool
	// sizesBefore lets a batch that is released be left out of the estimate.
	sizesBefore sizeEstimate
}

// sighting is a message that was peeked at and released.
type sighting struct {
	fingerprint uint64
	bytes       int64
	// redelivered is what the queue said before the walk's own release changed that.
	redelivered bool
	// whole is the message without its body, if it needs AMQP 1.0.
	whole *message.Message
}

// outlook is what a walk expects its queue to deliver next.
type outlook struct {
	forecast []sighting
	// endsQueue says that the queue had no more than the forecast.
	endsQueue bool
	misses    int
	// inOrder says that a quorum queue has no message left that it took back before this walk.
	inOrder bool
}

// readBatch makes one step: it works some messages, or it leaves a forecast.
func (w *walk) readBatch() {
	if len(w.forecast) > 0 {
		w.followForecast()
		return
	}
	count := w.batchSize()
	b := w.newBatch()
	if w.leadsWith091 {
		w.peek(b, false, count)
		if !w.clearForSample(b) {
			w.workUnsure(b)
			return
		}
		b = w.peekAgain(b)
	} else {
		w.peek(b, true, count)
		if w.crashes > 0 || !needsAMQP10(b) {
			w.coverReturned(b, suspected)
		}
	}
	w.hinted = false
	if w.halted || needsAMQP10(b) && !b.dropsBodies || slices.ContainsFunc(b.deliveries, func(d delivery) bool { return w.releasesLeft(d.message) < 1 }) {
		w.workUnsure(b)
		return
	}
	w.forecast, w.endsQueue = make([]sighting, len(b.deliveries)), b.emptied
	for i, d := range b.deliveries {
		w.forecast[i] = sighting{fingerprint: d.fingerprint, bytes: d.size.bytes, redelivered: d.message.Redelivered}
		if d.message.NeedsAMQP10() {
			w.forecast[i].whole = d.message.WithoutBody()
		}
	}
	w.giveBack(b)
}

func needsAMQP10(b *batch) bool {
	return !slices.ContainsFunc(b.deliveries, func(d delivery) bool { return !d.message.NeedsAMQP10() })
}

func (w *walk) newBatch() *batch { return &batch{sizesBefore: w.sizes} }

// batchSize is how many messages to draw next. A walk that wants no more draws only to set right what it has peeked at.
func (w *walk) batchSize() int {
	if !w.wantsMore() {
		return w.window()
	}
	count, _ := w.planLane()
	return count
}

// peek adds a lane of up to count messages to the batch.
func (w *walk) peek(b *batch, overAMQP10 bool, count int) {
	if w.halted || b.emptied {
		return
	}
	l := w.startLane(subscription{prefetch: count, overAMQP10: overAMQP10}, count)
	if l == nil {
		return
	}
	lapOver := w.lapOver
	l.batch, w.lapOver = b, false
	w.work(l)
	b.lanes, b.emptied, w.lapOver = append(b.lanes, l), w.lapOver, lapOver
	w.check(l.err())
}

// setDown adds a delivery to the batch. Messages can be far larger than those by which the lane was sized.
func (w *walk) setDown(l *lane, e *entry, m *message.Message) {
	d := delivery{entry: e, message: m, lane: l, only091: !l.overAMQP10 && amqp10.FailsToConvert(&m.Delivery)}
	if (l.batch.dropsBodies || l.peekedBytes > 2*broker.WindowBytes) && w.survivesTurn(m) {
		d.message, d.bodiless = m.WithoutBody(), true
	}
	l.peekedBytes += e.size.bytes
	l.batch.footprint += int64(m.Footprint() - len(m.Body) + len(d.message.Body))
	l.batch.deliveries, l.batch.size = append(l.batch.deliveries, d), l.batch.size.plus(e.size)
}

// clearForSample reports whether a batch that was drawn over 0-9-1 is to be released and drawn over 1.0.
func (w *walk) clearForSample(b *batch) bool {
	need := w.needOfSample(b)
	if w.halted || need == notWorthIt {
		return false
	}
	covered := w.coverReturned(b, need)
	return (covered || need == suspected) && !w.halted && w.needOfSample(b) != notWorthIt
}

// coverReturned extends the batch to every message that a quorum queue has taken back earlier, and reports whether it could.
// The queue puts a released message behind those, so any smaller batch would neither come again nor keep the order.
func (w *walk) coverReturned(b *batch, need sampleNeed) bool {
	covered := func() bool {
		last := len(b.deliveries) - 1
		return w.inOrder || w.source.Type != mgmt.Quorum || b.emptied || last < 0 || !b.deliveries[last].message.Redelivered
	}
	for !covered() && !w.halted {
		state, err := w.reader.Count(w.source.Name)
		w.check(err)
		if state.Messages == 0 {
			break
		}
		drawn := len(b.deliveries)
		most, returned := w.detour(need, drawn+state.Messages), w.mostReturned()
		count := min(drawn, state.Messages, w.window(), min(most, returned)-drawn)
		fitting := w.roomFor(b, count)
		tooMany := drawn+state.Messages > min(most, wholeSample) || fitting < count
		if drawn >= returned || tooMany && w.isPastReturned(b) {
			break
		}
		// A batch that is released in any case needs no bodies, and may be as large as what an earlier walk held.
		b.dropsBodies = need == suspected
		if !b.dropsBodies || b.size.bytes > 2*w.scanner.budget.each.bytes {
			count = fitting
		}
		if count <= 0 {
			return false
		}
		w.peek(b, b.lanes[0].overAMQP10, count)
	}
	w.inOrder = !w.halted
	return true
}

// mostReturned bounds how many messages the queue has taken back. No walk gives back more than its budget, and what
// came after this one began is not among them. Drawing that too could put it ahead of older messages.
func (w *walk) mostReturned() int {
	budget := int(w.scanner.budget.each.messages)
	if w.crashes > 0 {
		return budget // The lost lanes may have had anything.
	}
	return min(budget, w.counts.Total-w.counts.Removed-w.counts.Rotated-int(w.held.messages)+w.cameBack)
}

// roomFor is how many of count more messages the budget lets a batch take.
func (w *walk) roomFor(b *batch, count int) int {
	used := w.held.plus(amount{b.size.messages, max(b.size.bytes, b.footprint)})
	room := w.share.grow(used.plus(amount{int64(count), int64(float64(count) * w.sizes.next())})).minus(used)
	return min(count, int(room.messages), int(math.Ceil(float64(room.bytes)/w.sizes.next())))
}

// peekAgain releases a batch that was drawn over 0-9-1 and draws it over 1.0, but for the messages on which that would fail.
func (w *walk) peekAgain(first *batch) *batch {
	redelivered := make([]bool, len(first.deliveries))
	for i, d := range first.deliveries {
		redelivered[i], first.deliveries[i].message = d.message.Redelivered, nil
	}
	w.giveBack(first)
	second := w.newBatch()
	second.dropsBodies = first.footprint > 2*broker.WindowBytes || first.dropsBodies
	for rest := first.deliveries; len(rest) > 0; {
		run := min(leading(rest, func(d delivery) bool { return d.only091 == rest[0].only091 }), broker.Window)
		w.peek(second, !rest[0].only091, run)
		rest = rest[run:]
	}
	for i, d := range second.deliveries {
		if i < len(first.deliveries) && d.fingerprint == first.deliveries[i].fingerprint {
			d.message.Redelivered = redelivered[i]
		}
	}
	second.emptied = second.emptied || first.emptied
	return second
}

// leading counts the items at the start of list that are accepted.
func leading[Item any](list []Item, accept func(Item) bool) int {
	if end := slices.IndexFunc(list, func(item Item) bool { return !accept(item) }); end >= 0 {
		return end
	}
	return len(list)
}

// giveBack releases a batch, and waits until the queue would deliver it again.
func (w *walk) giveBack(b *batch) {
	for _, l := range b.lanes {
		if !w.closeLane(l) {
			w.halt(errNotReleased) // The queue would seem to have ended, with those messages unseen.
		}
		if !l.overAMQP10 { // Closing a link has waited already.
			w.awaitClosed(len(b.deliveries))
		}
	}
	w.sizes.average, w.sizes.samples, w.sizes.bodyBytes = b.sizesBefore.average, b.sizesBefore.samples, b.sizesBefore.bodyBytes
}

// awaitClosed waits until the queue has noticed a closed lane.
func (w *walk) awaitClosed(released int) {
	if w.source.Type == mgmt.Quorum {
		released = 0 // It shows in the number of consumers.
	}
	w.awaitRest(min(released, 1))
}

// followForecast draws as many of the next messages as one protocol can carry. A message that needs AMQP 1.0 can come
// over 0-9-1 too and take its other parts from the forecast, unless a consumer could have swapped it for its like.
func (w *walk) followForecast() {
	next := w.forecast[:min(len(w.forecast), max(w.batchSize(), 0))]
	bytes := int64(0)
	next = next[:leading(next, func(s sighting) bool {
		fits := bytes < broker.WindowBytes
		bytes += s.bytes
		return fits
	})]
	mayAdopt := w.otherConsumers == 0 && w.misses == 0
	over10 := leading(next, func(s sighting) bool { return s.whole != nil })
	over091 := leading(next, func(s sighting) bool { return s.whole == nil || mayAdopt && !s.whole.BreaksAMQP091() })
	next = next[:max(over10, over091)]
	b := w.newBatch()
	w.peek(b, over10 >= over091, len(next))
	w.forecast = w.forecast[len(next):]
	switch {
	case asForecast(b, next):
		w.misses, w.inOrder = 0, true
		b.emptied = b.emptied || w.endsQueue && len(w.forecast) == 0
		w.workBatch(b)
	case w.expectsAMQP10 && !w.halted && w.misses < maxMisses &&
		!slices.ContainsFunc(b.deliveries, func(d delivery) bool { return !w.survivesTurn(d.message) }):
		w.misses, w.forecast = w.misses+1, nil
		w.giveBack(b)
	default:
		w.misses, w.forecast = 0, nil
		w.workUnsure(b)
	}
}

// asForecast reports whether the batch has the messages that were expected. If so, each is whole afterwards.
func asForecast(b *batch, forecast []sighting) bool {
	for i, d := range b.deliveries {
		switch expected := forecast[i]; {
		case d.lane.overAMQP10 && d.message.NeedsAMQP10():
		case d.lane.overAMQP10, d.fingerprint != expected.fingerprint:
			return false
		case expected.whole != nil && (len(b.deliveries) < len(forecast) || !d.message.Redelivered || d.message.Checksum() != expected.whole.Checksum()):
			return false
		}
	}
	for i, d := range b.deliveries {
		if !d.lane.overAMQP10 && forecast[i].whole != nil {
			d.message.Adopt(forecast[i].whole)
		}
		if d.fingerprint == forecast[i].fingerprint {
			d.message.Redelivered = forecast[i].redelivered
		}
	}
	return true
}

// workUnsure works a batch that has been seen over one protocol only.
func (w *walk) workUnsure(b *batch) {
	for _, d := range b.deliveries {
		w.markPartial(d.lane, d.entry, d.message)
	}
	w.hinted = false
	w.workBatch(b)
}

func (w *walk) workBatch(b *batch) {
	w.unsampled = w.unsampled.minus(b.size)
	next := 0
	for _, l := range b.lanes {
		for ; next < len(b.deliveries) && b.deliveries[next].lane == l; next++ {
			if d := b.deliveries[next]; l.err() == nil {
				w.turning = w.turning || d.bodiless
				w.decide(d.entry, d.message)
				w.watch()
				w.collect()
			}
			b.deliveries[next].message = nil
		}
		l.batch = nil
		w.retire(l)
	}
	w.lapOver = w.lapOver || b.emptied && !w.yielding
	if w.turning {
		w.turn(b.lanes...)
	}
	if len(b.deliveries) == 0 && !b.emptied && !w.halted {
		w.halt(Stop(protocol.StoppedIdle))
	}
}

// owesRedraw reports whether messages that the walk does not need have yet to be drawn once more. In a quorum queue that
// restores their order, and rotates those that a peek or a crash has brought near the delivery limit.
func (w *walk) owesRedraw() bool {
	return !w.halted && w.source.Type == mgmt.Quorum && (len(w.forecast) > 0 || w.hinted) && w.canPeek()
}
