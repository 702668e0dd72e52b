package scan

import (
	"maps"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// Selection picks the matches. The zero Selection picks every message.
type Selection struct {
	// Head looks at the first message only.
	Head bool
	// Wanted, unless nil, picks as many messages with each checksum as it counts.
	Wanted map[protocol.Checksum]int
	// Except passes over as many messages with each checksum as it counts.
	Except map[protocol.Checksum]int
	Where  func(*message.Message) (bool, error)
	Limit  int // zero is none
}

// selector is a Selection as far as a walk has come.
type selector struct {
	Selection
	left int // matches that may still come; negative if there is no bound
}

func newSelector(selection Selection) *selector {
	s := &selector{Selection: selection, left: -1}
	s.Wanted, s.Except = maps.Clone(s.Wanted), maps.Clone(s.Except)
	if s.Wanted != nil {
		s.left = 0
		for _, count := range s.Wanted {
			s.left += count
		}
	}
	if s.Limit > 0 && (s.left < 0 || s.Limit < s.left) {
		s.left = s.Limit
	}
	return s
}

// matches does not use a match up; take does.
func (s *selector) matches(m *message.Message) (bool, error) {
	if len(s.Except) > 0 && s.Except[m.Checksum()] > 0 {
		s.Except[m.Checksum()]--
		return false, nil
	}
	if s.Wanted != nil && s.Wanted[m.Checksum()] == 0 {
		return false, nil
	}
	if s.Where == nil {
		return true, nil
	}
	return s.Where(m)
}

func (s *selector) take(m *message.Message) {
	if s.Wanted != nil {
		s.Wanted[m.Checksum()]--
	}
	if s.left > 0 {
		s.left--
	}
}

// picky reports whether a message can fail to match.
func (s *selector) picky() bool { return s.Wanted != nil || s.Where != nil || len(s.Except) > 0 }
