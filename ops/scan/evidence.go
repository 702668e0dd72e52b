package scan

import (
	"slices"
	"time"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Each protocol hides parts of the other's messages, and only AMQP 1.0 shows which kind a message is.
// This file decides when a walk looks over 1.0 before it reads; peek.go does the looking.

const (
	// A walk of up to wholeSample messages looks at them all. A longer one looks at the first headSample.
	wholeSample = 5000
	headSample  = 1000
	// sampleBytes ends the sample early, where the messages are large.
	sampleBytes = 32 << 20
	// sampleReleases is how often a sample of a quorum queue releases each message.
	sampleReleases = 2
	// shortDetour is how many messages that it does not need a walk may draw from a deep queue for the sake of a sample.
	shortDetour = 256
	// sampleLasts is how long a sample without evidence spares the next walks of a deep queue a long detour.
	sampleLasts = 15 * time.Minute
	// statisticsLag is longer than the management API takes to show that messages were released.
	statisticsLag = 30 * time.Second
)

// history is what the earlier walks of a queue have left for the next one.
type history struct {
	hadAMQP10 bool
	sampled   time.Time
	// mostHeld is the most messages that they had in hand at once, until heldAt.
	mostHeld int64
	heldAt   time.Time
}

// evidence is what a walk knows of the protocols of its queue's messages.
type evidence struct {
	past history
	// expectsAMQP10 says that the queue has had a message which needs AMQP 1.0, or is said to have.
	expectsAMQP10 bool
	metAMQP10     bool
	// unsampled is what is left of the sample.
	unsampled amount
	// hinted says that the next batch is looked at over 1.0 if that is possible at all.
	hinted bool
	// signsMislead says that a message which looked converted was not.
	signsMislead bool
	// hasClients is nil until the broker has been asked whether AMQP 1.0 clients use the vhost.
	hasClients *bool
	// leadsWith091 says that a batch is drawn over 0-9-1 first, to learn whether it may be drawn over 1.0 and released.
	leadsWith091 bool
	// without10 is why the walk cannot read over AMQP 1.0, or nil.
	without10 error
}

var errOnly091 = protocol.Errorf(protocol.CodeUnsupportedQueue, "it has to be read without a consumer, which only AMQP 0-9-1 can do")

// weighEvidence sets out from what is known before the first delivery. It refuses a task that asks for AMQP 1.0 in vain.
func (w *walk) weighEvidence() error {
	w.past = w.home.recall(w.source.Name)
	if time.Since(w.past.heldAt) > statisticsLag {
		w.past.mostHeld = 0
	}
	w.expectsAMQP10 = w.reader.AtLeast(4, 0) && w.Protocol != protocol.ProtocolAMQP091 &&
		(w.Protocol == protocol.ProtocolAMQP10 || w.past.hadAMQP10)
	w.leadsWith091 = w.source.Type == mgmt.Quorum && !w.expectsAMQP10
	w.signsMislead = w.Protocol == protocol.ProtocolAMQP091 || !w.reader.AtLeast(4, 0)
	// A walk that may not rotate could not make up for the deliveries that a sample uses, and a tiny limit has none to spare.
	// One that only counts has no use for it, but in a quorum queue, where only the first look can take one cheaply.
	if w.signsMislead || w.CountsOnly && w.Rotation == RotateNever && w.source.Type != mgmt.Quorum ||
		w.source.releaseCounts && (w.ReadOnly != nil || w.source.deliveryLimit() < sampleReleases) {
		w.hasClients = new(false)
	} else {
		w.unsampled = amount{headSample, sampleBytes}
		if w.remaining() <= wholeSample {
			w.unsampled.messages = wholeSample
		}
	}
	if w.Protocol == protocol.ProtocolAMQP10 && w.expectsAMQP10 && !w.speaksAMQP10() {
		return protocol.Errorf(protocol.CodeUnsupportedQueue, "queue %q cannot be read over AMQP 1.0: %s", w.source.Name, protocol.AsError(w.without10).Message).
			WithHint("`protocol` %s reads it all the same, but a copy then loses what only AMQP 1.0 has", protocol.ProtocolAMQP091)
	}
	return nil
}

// speaksAMQP10 connects on first need. A broker that refuses is not asked again.
func (w *walk) speaksAMQP10() bool {
	if w.without10 == nil && w.useGet {
		w.without10 = errOnly091
	}
	if w.without10 == nil {
		w.without10 = w.reader.readyAMQP10()
	}
	return w.without10 == nil
}

// canPeek reports whether messages can be drawn over 1.0, released and drawn again.
func (w *walk) canPeek() bool { return !w.useGet && !w.source.hidesReleased() && w.speaksAMQP10() }

// peeksNext reports whether the next messages are drawn as a batch, and looked at before anything is decided about them.
func (w *walk) peeksNext() bool {
	sampling := w.unsampled.messages > 0 && w.unsampled.bytes > 0
	return (len(w.forecast) > 0 || w.expectsAMQP10 || w.hinted || sampling || w.copiesMost() && w.hasAMQP10Clients()) && w.canPeek()
}

func (w *walk) copiesMost() bool { return w.Copies || w.rotating || w.rotatesAll() }

func (w *walk) hasAMQP10Clients() bool {
	if w.hasClients == nil {
		w.hasClients = new(w.home.hasAMQP10Clients(w.ctx))
	}
	return *w.hasClients
}

func (w *walk) looksConverted(m *message.Message) bool {
	return !w.signsMislead && amqp10.LooksConverted(&m.Delivery)
}

// learnFrom takes note of a message that was read over AMQP 1.0.
func (w *walk) learnFrom(m *message.Message) {
	w.past.sampled = w.began
	if m.NeedsAMQP10() {
		w.expectsAMQP10, w.metAMQP10 = true, true
		w.leadsWith091 = w.leadsWith091 && w.crashes > 0
	} else if w.looksConverted(m) {
		w.signsMislead = true
	}
}

// rememberEvidence spares the next walk of the queue the search.
func (w *walk) rememberEvidence() {
	if w.metAMQP10 || w.expectsAMQP10 && w.counts.Complete && w.seen >= w.counts.Total {
		w.past.hadAMQP10 = w.metAMQP10
	}
	w.past.mostHeld, w.past.heldAt = max(w.past.mostHeld, w.mostUnacked), time.Now()
	w.home.remember(w.source.Name, w.past)
}

// mayBePartial reports whether a message that was seen over one protocol only may have parts that this one hides.
func (w *walk) mayBePartial(l *lane, m *message.Message) bool {
	if l.overAMQP10 {
		return !m.NeedsAMQP10() && !w.streaming() // A stream keeps every message in the form of AMQP 1.0.
	}
	return w.expectsAMQP10 && !amqp10.FailsToConvert(&m.Delivery) || w.looksConverted(m)
}

// markPartial keeps a message that may be partial from being copied. It is rotated only if releasing it would drop it.
func (w *walk) markPartial(l *lane, e *entry, m *message.Message) {
	e.partial = w.mayBePartial(l, m)
	if e.partial && w.releasesLeft(m) >= 1 {
		e.risk = harmless
	}
}

// releasesLeft is how many more times the queue would take m back without dropping it.
func (w *walk) releasesLeft(m *message.Message) int64 {
	if !w.source.releaseCounts {
		return plenty
	}
	used, limit := m.Deliveries(), w.source.deliveryLimit()
	if used > limit && w.showsFormerCount(m) {
		used = 0
	}
	return limit - used
}

// plenty is more releases than any decision asks for.
const plenty = 1 << 30

// showsFormerCount reports whether m's delivery count is the one with which it was dead-lettered here.
// A quorum queue shows that on the first delivery, although it counts from zero.
func (w *walk) showsFormerCount(m *message.Message) bool {
	death := m.NewestDeath()
	diedIn, _ := death["queue"].(string)
	if death["reason"] != "delivery_limit" {
		return false
	}
	former := w.keeper.settingsOf(w.ctx, diedIn)
	return former != nil && former.DeliveryLimit != nil && m.Deliveries() == *former.DeliveryLimit+1
}

// sampleNeed is how much a batch that was drawn over 0-9-1 calls for a look over 1.0.
type sampleNeed int

const (
	notWorthIt sampleNeed = iota
	ifCheap               // it would only show more of the messages
	needed                // some may be copied
	suspected             // and there is a sign of AMQP 1.0
)

// needOfSample also weighs the delivery limit: the sample releases each message twice. It must leave one more
// release for a crash, unless there is a sign that the message would otherwise lose parts.
func (w *walk) needOfSample(b *batch) sampleNeed {
	left := int64(plenty)
	signs, atRisk := w.hinted || w.expectsAMQP10, false
	for _, d := range b.deliveries {
		left = min(left, w.releasesLeft(d.message))
		signs, atRisk = signs || w.looksConverted(d.message), atRisk || d.risk != harmless
	}
	// After this walk the next one could be too late.
	lastChance := left-1 <= sampleReleases
	switch {
	case !slices.ContainsFunc(b.deliveries, func(d delivery) bool { return !d.only091 }):
		return notWorthIt
	case signs && left >= sampleReleases:
		return suspected
	case left <= sampleReleases:
		return notWorthIt
	case w.copiesMost() || atRisk || lastChance:
		return needed
	case left == plenty || left >= w.source.deliveryLimit()-1 && w.source.deliveryLimit() > 4*sampleReleases:
		return ifCheap // Where deliveries are counted, only a message's first look is worth it.
	}
	return notWorthIt
}

// detour is how many messages a batch may grow to, so that it covers those which the queue has taken back.
func (w *walk) detour(need sampleNeed, ready int) int {
	switch {
	case need == ifCheap:
		return 0
	case need == suspected || ready > wholeSample && w.hasAMQP10Clients():
		return ready
	case ready <= wholeSample:
		return wholeSample
	case w.selector.Wanted != nil || time.Since(w.past.sampled) < sampleLasts: // A plan's dry run has taken the sample.
		return shortDetour
	}
	return max(w.remaining(), shortDetour)
}

// isPastReturned reports whether a batch has every message that a quorum queue has taken back, although its last shows as
// redelivered. One that failed in another quorum queue shows so from its first delivery, so only the statistics can tell.
func (w *walk) isPastReturned(b *batch) bool {
	diedIn, _ := b.deliveries[len(b.deliveries)-1].message.NewestDeath()["queue"].(string)
	if diedIn == "" {
		return false
	}
	if former := w.keeper.settingsOf(w.ctx, diedIn); former != nil && former.Type != mgmt.Quorum {
		return false
	}
	backlog := w.backlog()
	return !backlog.Off && b.size.messages >= max(backlog.Returned, w.past.mostHeld)
}
