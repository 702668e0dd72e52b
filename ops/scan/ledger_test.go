package scan

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// model plays the broker and the walk against one consumerWindow, at random.
type model struct {
	*testing.T
	random *rand.Rand
	ledger ledger
	window *consumerWindow

	entries   []*entry
	pending   []*entry        // copies that await an outcome, in order
	removable map[uint64]bool // deleted, or a copy was confirmed
	copied    map[uint64]bool // a copy may exist
	inTransit []ack
	gone      map[uint64]bool // the broker has the ack
}

func (m *model) deliver() {
	if len(m.entries) >= m.window.prefetch+len(m.gone) {
		return
	}
	e := m.ledger.draw(m.window, uint64(len(m.entries)+1), m.random.IntN(100))
	m.entries = append(m.entries, e)
	m.ledger.count(e)
	switch choice := m.random.IntN(10); choice {
	case 0:
		m.ledger.hold(e)
	case 1:
		m.ledger.discard(e, deleting)
		m.removable[e.tag] = true
	default:
		m.ledger.send(e, []purpose{moving, rotating}[choice%2])
		m.pending, m.copied[e.tag] = append(m.pending, e), true
	}
}

func (m *model) resolve() {
	if len(m.pending) == 0 {
		return
	}
	e, outcome := m.pending[0], broker.Confirmed
	if m.pending = m.pending[1:]; m.random.IntN(10) == 0 {
		outcome = []broker.Outcome{broker.Unknown, broker.Returned, broker.Rejected, broker.TooLarge}[m.random.IntN(4)]
	}
	m.removable[e.tag] = outcome == broker.Confirmed
	m.copied[e.tag] = outcome == broker.Confirmed || outcome == broker.Unknown
	m.ledger.resolve(e, outcome)
}

// receiveAck applies an ack as the broker does.
func (m *model) receiveAck() {
	if len(m.inTransit) == 0 {
		return
	}
	a := m.inTransit[0]
	if m.inTransit = m.inTransit[1:]; m.gone[a.tag] {
		m.Fatalf("tag %d was acknowledged twice", a.tag)
	}
	for tag := a.tag; tag > 0 && (a.multiple || tag == a.tag); tag-- {
		if m.gone[tag] = true; !m.removable[tag] {
			m.Fatalf("message %d was acknowledged without a confirmed copy", tag)
		}
	}
}

func (m *model) finishCleanly() {
	for len(m.pending) > 0 {
		m.resolve()
	}
	for m.inTransit = append(m.inTransit, m.ledger.acks(m.window, false)...); len(m.inTransit) > 0; {
		m.receiveAck()
	}
	m.ledger.prove(m.window)
}

func TestLedgerNeverAcknowledgesWithoutACopyAndOwnsUpToEveryDuplicate(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		prefetch := 1 + random.IntN(12)
		quota := prefetch + random.IntN(60)
		m := &model{
			T: t, random: random, ledger: ledger{counts: protocol.NewCounts()}, window: &consumerWindow{prefetch: prefetch, quota: quota},
			removable: map[uint64]bool{}, copied: map[uint64]bool{}, gone: map[uint64]bool{},
		}
		sendAcks := func() { m.inTransit = append(m.inTransit, m.ledger.acks(m.window, true)...) }
		for range random.IntN(400) {
			[]func(){m.deliver, m.deliver, m.resolve, m.resolve, sendAcks, m.receiveAck}[random.IntN(6)]()
		}
		crashed := seed%2 == 0
		if !crashed {
			m.finishCleanly()
		}
		m.ledger.close(m.window)

		counts, sure := m.ledger.counts, map[purpose]int{}
		for _, e := range m.entries {
			if m.copied[e.tag] && !m.gone[e.tag] && !e.doubted {
				t.Fatalf("seed %d: message %d may exist twice but is not in doubt", seed, e.tag)
			}
			if m.gone[e.tag] && !e.doubted {
				sure[e.purpose]++
			}
		}
		unknown := slices.DeleteFunc(slices.Clone(m.entries), func(e *entry) bool { return !m.copied[e.tag] || m.removable[e.tag] })
		switch {
		case len(m.entries) > quota:
			t.Fatalf("seed %d: drew %d messages with a quota of %d", seed, len(m.entries), quota)
		case counts.Scanned != len(m.entries) || counts.Scanned != counts.Removed+counts.Kept+counts.InDoubt,
			counts.Removed != sure[deleting]+sure[moving] || counts.Rotated != sure[rotating]:
			t.Fatalf("seed %d: the counts are %+v, and the broker has %v", seed, counts, sure)
		case counts.InDoubt > prefetch || !crashed && counts.InDoubt != len(unknown):
			t.Fatalf("seed %d: %d in doubt, with a window of %d and %d unknown outcomes", seed, counts.InDoubt, prefetch, len(unknown))
		case m.ledger.held != amount{} || m.ledger.unacked != amount{}:
			t.Fatalf("seed %d: still holds %+v of %+v", seed, m.ledger.held, m.ledger.unacked)
		}
	}
}
