package rules

import (
	"time"

	"github.com/warrener/warrener/internal/config"
)

const (
	// After it has deleted all that was due, a rule lets messages gather for this part of its after, and longestGathering at most.
	gatheringPart, longestGathering = 20, time.Hour
	// Each delete lengthens the wait for the next by spacingStep, but for the first freeDeletes. Time takes
	// a step off again in each longestSpacing, so deletes that never stop end up about that far apart.
	spacingStep, longestSpacing, freeDeletes = time.Second, 5 * time.Minute, 10
)

// deletes spaces out the delete jobs of one rule in one queue. Each has a trash queue
// of its own, and this keeps them to some 600 a day, whatever the rule and the traffic.
type deletes struct {
	// Last is when the last one began, and Cleared says that it took all that was due.
	Last    time.Time
	Cleared bool
	// Steps is the sum of the steps that time has not yet taken off.
	Steps time.Duration
}

// after counts one more job.
func (d deletes) after(began time.Time, cleared bool) deletes {
	worn := began.Sub(d.Last) / (longestSpacing / spacingStep)
	return deletes{Last: began, Cleared: cleared, Steps: max(d.Steps-worn, 0) + spacingStep}
}

func (d deletes) spacing() time.Duration { return max(d.Steps-freeDeletes*spacingStep, 0) }

// next is the earliest time for another job.
func (d deletes) next(rule *config.Rule) time.Time {
	wait := d.spacing()
	if d.Cleared {
		wait = max(wait, min(time.Duration(rule.After)/gatheringPart, longestGathering))
	}
	return d.Last.Add(wait)
}

// batch is how many messages a job may take at the rule's rate: those of one second, or else of the time until the next job.
func (d deletes) batch(rule *config.Rule) float64 {
	length := time.Second
	if d.spacing() > 0 {
		length = max(d.spacing(), rule.Interval())
	}
	return max(rule.Rate*length.Seconds(), 1)
}
