package scan

import (
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

// Selection picks the matches. The zero Selection picks every message.
type Selection struct {
	// Head looks at the first message only.
	Head bool
	// Wanted, unless nil, picks only the messages that it names.
	Wanted *plan.Wanted
	Where  func(*message.Message) (bool, error)
	// Limit, if above zero, is how many matches are acted on. Skipped ones do not count.
	Limit int

	// except names messages that an earlier walk has acted on and kept.
	except *plan.Wanted
}

// After is what remains of the selection once a walk has acted on the messages with those checksums.
// stillQueued says that it kept them. more is false if nothing remains.
func (s Selection) After(acted []protocol.Checksum, stillQueued bool) (rest Selection, more bool) {
	rest = s
	rest.Wanted = s.Wanted.Clone()
	var kept []protocol.ChecksumPrefix
	for _, checksum := range acted {
		rest.Wanted.Take(checksum)
		kept = append(kept, checksum.Whole())
	}
	if stillQueued {
		rest.except = plan.Want(kept)
	}
	if s.Limit > 0 {
		rest.Limit -= len(acted)
	}
	usedUp := s.Head || s.Limit > 0 && rest.Limit <= 0 || s.Wanted != nil && rest.Wanted.Left() == 0
	return rest, !usedUp
}

// selector is a Selection as far as a walk has come.
type selector struct {
	Selection
	// acting counts the matches that have been acted on, or whose copies are on their way.
	acting int
	// skipped says that a match has stayed behind, so that more messages than the limit may have to be drawn.
	skipped bool
}

func newSelector(selection Selection) *selector {
	selection.Wanted, selection.except = selection.Wanted.Clone(), selection.except.Clone()
	return &selector{Selection: selection}
}

// matches does not use a match up; take does.
func (s *selector) matches(m *message.Message) (bool, error) {
	switch {
	case s.except != nil && takeFrom(s.except, m), s.Wanted != nil && !s.wants(m):
		return false, nil
	case s.Where == nil:
		return true, nil
	}
	return s.Where(m)
}

func (s *selector) take(m *message.Message) {
	if s.Wanted != nil {
		takeFrom(s.Wanted, m)
	}
	s.acting++
}

// wants accepts either of the two checksums of a message that needs AMQP 1.0.
func (s *selector) wants(m *message.Message) bool {
	return s.Wanted.Has(m.Checksum()) || m.NeedsAMQP10() && s.Wanted.Has(m.Identity())
}

func takeFrom(wanted *plan.Wanted, m *message.Message) bool {
	return m.NeedsAMQP10() && wanted.Take(m.Identity()) || wanted.Take(m.Checksum())
}

// skip gives back the share of the limit that take used.
func (s *selector) skip() {
	s.acting--
	s.skipped = true
}

// left is how many more matches may be acted on, if there is a bound.
func (s *selector) left() (matches int, bounded bool) {
	switch {
	case s.Wanted != nil && s.Limit > 0:
		return min(s.Wanted.Left(), s.Limit-s.acting), true
	case s.Wanted != nil:
		return s.Wanted.Left(), true
	}
	return s.Limit - s.acting, s.Limit > 0
}

func (s *selector) satisfied() bool {
	left, bounded := s.left()
	return bounded && left == 0
}

// picky reports whether the next message could be one that is not acted on.
func (s *selector) picky() bool {
	return s.Wanted != nil || s.Where != nil || s.except != nil || s.skipped
}
