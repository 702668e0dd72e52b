package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

var pastTense = map[string]string{
	"delete": "Deleted", "move": "Moved", "copy": "Copied", "requeue": "Requeued", "publish": "Published", "export": "Exported",
}

// showCounts says what a call did, or in a dry run would do.
func showCounts(say func(format string, args ...any), c call, counts protocol.Counts) {
	done := max(counts.Removed, counts.Published)
	if c.spec == protocol.MessagesExport.Spec || counts.DryRun {
		done = max(done, counts.Matched-sum(counts.Skipped))
	}
	action := cmp.Or(pastTense[c.spec.Verb], "Did "+c.spec.Verb+" on")
	if counts.DryRun {
		action = "Would " + c.spec.Verb + strings.TrimRight(" "+atLeast(counts), " ")
	}
	if c.spec.Target == protocol.TargetQueue {
		say("%s %s of %s in %s.", action, display.Number(done), display.Messages(counts.Total), c.place())
	} else {
		say("%s %s.", action, display.Messages(done))
	}
	for _, queue := range largestFirst(counts.Destinations) {
		say("%10s  to %s", display.Number(counts.Destinations[queue]), queue)
	}
	for _, reason := range largestFirst(counts.Skipped) {
		say("%10s  skipped: %s", display.Number(counts.Skipped[reason]), words(reason))
	}
	if counts.InDoubt > 0 {
		say("%10s  in doubt: none is lost, but each may exist twice", display.Number(counts.InDoubt))
	}
	if counts.Rotated > 0 {
		say("%10s  kept by republishing to the same queue", display.Number(counts.Rotated))
	}
}

func (s *session) noteFilterErrors(counts protocol.Counts) {
	if counts.FilterErrors > 0 {
		s.note("note: the filter failed on %s, which did not match; a field may be missing", display.Messages(counts.FilterErrors))
	}
}

// place names the call's queue, with its vhost if one was given.
func (c call) place() string {
	if vhost := protocol.VhostOf(c.request); vhost != "" {
		return fmt.Sprintf("%s (vhost %s)", c.target, vhost)
	}
	return c.target
}

func atLeast(counts protocol.Counts) string {
	if counts.Complete {
		return ""
	}
	return "at least "
}

var stoppedBecause = map[string][2]string{
	protocol.StoppedHoldBudget: {"the agent may hold no more", "add --rotate to read the whole queue; it restarts the messages' TTL"},
	protocol.StoppedHoldTime:   {"the agent may hold them no longer", "add --rotate to read the whole queue; it restarts the messages' TTL"},
	protocol.StoppedReplySize:  {"the reply is full", "lower --limit or --max-body, or use `warrener export`"},
	protocol.StoppedIdle:       {"the queue gave no more", "the rest may have expired or gone to a consumer; run it again"},
}

// shortfall is the error of a call that succeeded without doing all that was asked.
func shortfall(c call, counts protocol.Counts) error {
	skipped, wanted := sum(counts.Skipped), len(c.selection().Checksums)
	switch {
	case !counts.Complete && c.spec.Target == protocol.TargetQueue:
		because := stoppedBecause[counts.Stopped]
		if counts.DryRun && strings.Contains(because[1], "--rotate") {
			because[1] = "this limit is the dry run's; the real run goes on"
		}
		return protocol.Errorf(codePartial, "stopped after %s of %s: %s",
			display.Number(counts.Scanned), display.Messages(counts.Total), cmp.Or(because[0], words(counts.Stopped))).WithHint("%s", because[1])
	case skipped > 0:
		err := protocol.Errorf(codePartial, "%s skipped and left in place: %s",
			display.Messages(skipped), words(strings.Join(largestFirst(counts.Skipped), ", ")))
		if counts.Skipped[protocol.SkippedNoOrigin]+counts.Skipped[protocol.SkippedOriginMissing] > 0 {
			return err.WithHint("--to-queue names the queue for messages whose origin is unknown or gone")
		}
		return err
	case counts.InDoubt > 0:
		return protocol.Errorf(codePartial, "%s in doubt", display.Messages(counts.InDoubt))
	case counts.Matched < wanted && c.selection().Limit == 0:
		return protocol.Errorf(codePartial, "only %s of %s checksums matched a message", display.Number(counts.Matched), display.Number(wanted))
	}
	return nil
}

func sum(counts map[string]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

func largestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
}

// add folds the counts of one more command into total.
func add(total *protocol.Counts, more protocol.Counts) {
	total.Matched += more.Matched
	total.Published += more.Published
	total.InDoubt += more.InDoubt
	for reason, count := range more.Skipped {
		total.Skipped[reason] += count
	}
	for queue, count := range more.Destinations {
		total.Destinations[queue] += count
	}
}
