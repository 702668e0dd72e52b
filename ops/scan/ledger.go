package scan

import (
	"slices"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// ledger decides which deliveries are acknowledged, and keeps the counts. It does no I/O.
//
// An entry becomes due, and so can be acknowledged, in two ways only: by
// discard, or once all its copies are confirmed. A message counts as kept until its
// acknowledgement is sent, and as in doubt if that may not have arrived.
type ledger struct {
	counts      protocol.Counts
	held        amount
	unacked     amount
	mostUnacked int64
}

type state uint8

const (
	drawn   state = iota // delivered, and nothing decided
	held                 // stays unacknowledged until its channel closes
	sending              // its copy awaits an outcome
	due                  // may be acknowledged
	acked
)

// purpose is what an entry's copy or acknowledgement is for.
type purpose uint8

const (
	keeping purpose = iota
	deleting
	moving
	copying
	backingUp
	rotating
	settingAside
	saving
)

// forwards reports whether the copy is one that the user asked for, and not a way of keeping the message.
func (p purpose) forwards() bool { return p == moving || p == copying }

// entry is one delivery.
type entry struct {
	window  *consumerWindow
	tag     uint64
	size    amount
	state   state
	purpose purpose
	counted bool
	owed    bool // it was rotated before its turn
	risk    risk
	doubted bool
	// forwarded says that its destination has it, while its backup is still to be confirmed.
	forwarded bool

	fingerprint uint64
	metAgain    bool // it was examined, and then released when the walk changed its protocol
	partial     bool // the protocol that delivered it may hide parts of it, so it must not be copied

	original   *entry   // set where the entry stands for a copy whose original is kept
	queues     []string // where its copy goes
	ifReturned string
	backup     *broker.Message  // set until it is sent
	message    *message.Message // set only while it may yet be needed, since it keeps the body in memory
}

// consumerWindow is the deliveries of one consumer. The broker sends it prefetch
// messages, and one more for each acknowledgement. So holding acknowledgements
// back caps the deliveries at quota, and each delivery past prefetch proves one.
type consumerWindow struct {
	prefetch, quota         int
	drawn, acked, due, held int
	open                    []*entry // not acknowledged, by tag
	unproven                []*entry // acknowledged, oldest first
}

// credit is how many more deliveries the broker may send as things stand.
func (s *consumerWindow) credit() int { return s.prefetch + s.acked - s.drawn }

// freeze ends the consumer's deliveries with those that it has credit for.
func (s *consumerWindow) freeze() { s.quota = s.prefetch + s.acked }

func (l *ledger) draw(s *consumerWindow, tag uint64, bytes int) *entry {
	e := &entry{window: s, tag: tag, size: amount{1, int64(bytes)}}
	s.open = append(s.open, e)
	s.drawn++
	if s.drawn > s.prefetch && len(s.unproven) > 0 {
		s.unproven[0] = nil
		s.unproven = s.unproven[1:]
	}
	l.unacked = l.unacked.plus(e.size)
	l.mostUnacked = max(l.mostUnacked, l.unacked.messages)
	return e
}

// count makes e one of the scanned messages.
func (l *ledger) count(e *entry) {
	if !e.counted {
		e.counted = true
		l.counts.Scanned++
		l.counts.Kept++
	}
}

func (l *ledger) enter(e *entry, next state) {
	switch e.state {
	case held:
		e.window.held--
		l.held = l.held.minus(e.size)
	case due:
		e.window.due--
	}
	e.state = next
	switch next {
	case held:
		e.window.held++
		l.held = l.held.plus(e.size)
	case due:
		e.window.due++
	case acked:
		l.unacked = l.unacked.minus(e.size)
	}
}

func (l *ledger) hold(e *entry) { l.enter(e, held) }

// discard lets e be acknowledged without a copy: to delete it, or to keep it in a stream.
func (l *ledger) discard(e *entry, why purpose) {
	e.purpose = why
	l.enter(e, due)
}

func (l *ledger) send(e *entry, why purpose) {
	e.purpose = why
	l.enter(e, sending)
}

// resolve takes the outcome of e's copy. If e is still sending after that, its backup is to be sent next.
func (l *ledger) resolve(e *entry, outcome broker.Outcome) {
	if outcome == broker.Confirmed && e.purpose.forwards() {
		l.counts.Published++
		l.counts.Reach(e.queues)
	}
	switch {
	case e.purpose == copying:
		if outcome == broker.Unknown {
			l.doubt(e.original)
		}
	case outcome == broker.Confirmed && e.purpose == moving && e.backup != nil:
		e.forwarded = true
	case outcome == broker.Confirmed:
		l.enter(e, due)
	case outcome == broker.Unknown || e.forwarded:
		l.doubt(e)
		l.hold(e)
	default:
		l.hold(e)
	}
}

// ack is one basic.ack.
type ack struct {
	tag      uint64
	multiple bool
}

// acks returns what to send for the due entries. While the consumer is live,
// it leaves those that would draw deliveries past the quota.
func (l *ledger) acks(s *consumerWindow, live bool) []ack {
	count := s.due
	if live {
		count = min(count, s.quota-s.prefetch-s.acked)
	}
	if count <= 0 {
		return nil
	}
	var acks []ack
	unbroken := true // a multiple ack covers every earlier delivery, so all of those must be due
	s.open = slices.DeleteFunc(s.open, func(e *entry) bool {
		if count == 0 || e.state != due {
			unbroken = false
			return false
		}
		if unbroken {
			acks = acks[:0]
		}
		acks = append(acks, ack{e.tag, unbroken})
		count--
		s.acked++
		s.unproven = append(s.unproven, e)
		l.enter(e, acked)
		l.book(e, 1)
		return true
	})
	return acks
}

// book adds an acknowledgement to the counts, or with -1 takes it back.
func (l *ledger) book(e *entry, sign int) {
	switch {
	case e.doubted:
	case e.purpose == saving:
		l.counts.Saved += sign
	case !e.counted:
	case e.purpose == rotating:
		l.counts.Rotated += sign
	case e.purpose == deleting || e.purpose == moving || e.purpose == backingUp:
		l.counts.Removed += sign
		l.counts.Kept -= sign
	}
}

// prove records that the broker has every acknowledgement of s.
func (l *ledger) prove(s *consumerWindow) { s.unproven = nil }

// close records that s's channel has ended, which returns its open entries to the queue.
func (l *ledger) close(s *consumerWindow) {
	for _, e := range s.unproven {
		if e.purpose != keeping {
			l.doubt(e)
		}
	}
	for _, e := range s.open {
		if e.state == sending || e.state == due && e.purpose != keeping && e.purpose != deleting {
			l.doubt(e)
		}
		l.enter(e, drawn)
		l.unacked = l.unacked.minus(e.size)
	}
	s.open, s.unproven = nil, nil
}

func (l *ledger) doubt(e *entry) {
	if e.state == acked {
		l.book(e, -1)
	}
	l.count(e)
	if !e.doubted {
		e.doubted = true
		l.counts.Kept--
		l.counts.InDoubt++
	}
}
