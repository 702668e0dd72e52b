package display

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// Changed is how many messages a job has removed or copied.
func Changed(counts protocol.Counts) int { return max(counts.Removed, counts.Published) }

// Headline says in one sentence what a method did at place, or in a dry run would do.
func Headline(method *protocol.Spec, place string, counts protocol.Counts) string {
	action, done := cmp.Or(method.Done, "Ran "+method.Verb+" on"), counts.Chosen()
	switch {
	case counts.DryRun:
		action = "Would " + Verb(method, counts)
	case replays(method, counts):
		action, done = "Replayed", counts.Published
	case method.Changes:
		done = Changed(counts)
	}
	if method.Target != protocol.TargetQueue {
		return fmt.Sprintf("%s %s.", action, Messages(done))
	}
	return fmt.Sprintf("%s %s of %s in %s.", action, Number(done), Messages(counts.Total), place)
}

// Detail is a number of messages and what became of them.
type Detail struct {
	Count int
	Fate  string
}

// Details break a headline down.
func Details(counts protocol.Counts) []Detail {
	var details []Detail
	for _, queue := range LargestFirst(counts.Destinations) {
		details = append(details, Detail{counts.Destinations[queue], "to " + queue + Place(counts.ToVhost, counts.ToBroker)})
	}
	if counts.Fits != nil {
		details = append(details, Detail{*counts.Fits, "would fit within the destination's length limit"})
	}
	for _, reason := range LargestFirst(counts.Skipped) {
		details = append(details, Detail{counts.Skipped[reason], "skipped: " + Words(reason)})
	}
	if counts.Missing > 0 {
		details = append(details, Detail{counts.Missing, "missing: in the dry run, but no longer in the queue"})
	}
	if counts.InDoubt > 0 {
		details = append(details, Detail{counts.InDoubt, "in doubt: none is lost, but each may exist twice"})
	}
	if counts.Remaining != nil && !counts.DryRun {
		details = append(details, Detail{*counts.Remaining, "left in the queue"})
	}
	return details
}

// Notices are what a person must be told after any read of a queue, even one that was only a look or that failed.
func Notices(counts protocol.Counts) []string {
	var notices []string
	if counts.FilterErrors > 0 {
		guess := "; a field may be missing"
		if counts.Hint != "" {
			guess = ""
		}
		notices = append(notices, fmt.Sprintf("The filter failed on %s, which did not match%s.", Messages(counts.FilterErrors), guess))
	}
	if counts.Hint != "" {
		notices = append(notices, counts.Hint)
	}
	if counts.Fits != nil && *counts.Fits < counts.Chosen() {
		notices = append(notices, fmt.Sprintf("The destination has room for only %s of them now. The rest stay where they are unless it drains.",
			Number(*counts.Fits)))
	}
	if counts.Rotated > 0 {
		notices = append(notices, fmt.Sprintf("Reading the queue rotated %s: each was republished to the back of the same queue, to keep it safe.",
			Messages(counts.Rotated)))
	}
	if counts.Saved > 0 {
		notices = append(notices, fmt.Sprintf("The queue could not take %s back. Nothing is lost: look in the queue %s.",
			Messages(counts.Saved), counts.SavedTo))
	}
	return notices
}

// AtLeast gives a count that is a lower bound unless the whole queue was read. Zero is no bound, so it stands alone.
func AtLeast(n int, counts protocol.Counts) string {
	if counts.Complete || n == 0 {
		return ""
	}
	return "at least "
}

// LargestFirst returns the keys, by falling count and then by name.
func LargestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
}
