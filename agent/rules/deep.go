package rules

import (
	"time"

	"github.com/warrener/warrener/protocol"
)

const (
	// Between two deep readings lie at least deepIntervals of the rule's intervals, and deepRest times what the first took.
	deepIntervals, deepRest = 5, 20
	// deepMemory is when a queue of the same depth is no longer taken to have the same messages.
	deepMemory = 6 * time.Hour
)

// deepReading is about a queue that is deeper than the hold budget. A look sees only its head, and the
// way to the rest is to rotate every message, which costs too much to be done at each change.
type deepReading struct {
	// At is when the last one began, and Depth how many messages it found.
	At    time.Time
	Depth int
	// Due is when the first of those is due.
	Due       time.Time
	NotBefore time.Time
	// Wanted is when to make the next, or zero for not until the queue changes.
	Wanted time.Time
}

// after returns the record as it stands after a reading, of which the rules have made those standings.
func (d deepReading) after(read *reading, standings map[string]standing) deepReading {
	switch {
	case read.err != nil && !read.rotated:
		return d
	case read.rotated:
		now := time.Now()
		rest := max(deepIntervals*read.covered[0].Interval(), deepRest*read.took)
		d = deepReading{At: read.began, Depth: read.counts.Total, NotBefore: now.Add(rest)}
		for _, s := range standings {
			d.Due = earliest(d.Due, s.RetryDue, s.FinalDue, s.Recheck)
		}
		d.Wanted = notBefore(d.Due, d.NotBefore)
	case read.counts.Stopped != protocol.StoppedHoldBudget:
		return deepReading{}
	case read.counts.Total != d.Depth || read.began.Sub(d.At) > deepMemory:
		d.Wanted = notBefore(read.began, d.NotBefore)
	}
	return d
}
