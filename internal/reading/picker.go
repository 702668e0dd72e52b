package reading

import (
	"cmp"

	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

// picker applies the parts of a selection that depend on the order, and keeps the counts as a look at a queue does.
type picker struct {
	selection protocol.Selection
	wanted    *plan.Wanted
	counts    protocol.Counts
}

func newPicker(selection protocol.Selection) (*picker, error) {
	p := &picker{selection: selection, counts: protocol.NewCounts()}
	prefixes, err := selection.Prefixes()
	if prefixes != nil {
		p.wanted = plan.Want(prefixes)
	}
	return p, err
}

func (p *picker) satisfied() bool {
	s, c := &p.selection, &p.counts
	return c.Stopped != "" || s.Limit > 0 && c.Matched == s.Limit || p.wanted != nil && p.wanted.Left() == 0 || s.First != "" && c.Scanned > 0
}

func (p *picker) pick(s *sifted, act func(*match) (bool, error)) error {
	p.counts.Total += len(s.verdicts)
	if !p.satisfied() {
		p.counts.Hint = cmp.Or(p.counts.Hint, s.hint)
	}
	kept := s.kept
	for _, outcome := range s.verdicts {
		if p.satisfied() {
			break
		}
		p.counts.Scanned++
		if outcome == passedOver {
			continue
		}
		m := &kept[0]
		kept = kept[1:]
		if err := p.consider(m, outcome, act); err != nil {
			return err
		}
	}
	return nil
}

func (p *picker) consider(m *match, outcome verdict, act func(*match) (bool, error)) error {
	var plain, exact protocol.Checksum
	if p.wanted != nil {
		if plain, exact = m.checksums(); !p.wanted.Has(plain) && !p.wanted.Has(exact) {
			return nil
		}
	}
	if outcome == failed {
		p.counts.FilterErrors++
		return nil
	}
	fits, err := act(m)
	if !fits {
		p.counts.Stopped = protocol.StoppedReplySize
		return err
	}
	p.counts.Matched++
	if !p.wanted.Take(exact) {
		p.wanted.Take(plain)
	}
	return err
}

func (p *picker) result() protocol.Counts {
	c := p.counts
	c.Kept, c.Remaining, c.Complete = c.Scanned, new(c.Total), c.Stopped == ""
	if c.Matched > 0 && c.FilterErrors == 0 {
		c.Hint = ""
	}
	return c
}
