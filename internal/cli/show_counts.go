package cli

import (
	"slices"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// showCounts says what a call did, or in a dry run would do.
func showCounts(say func(format string, args ...any), c call, counts protocol.Counts) {
	say("%s", display.Headline(c.spec, c.place(), counts))
	if c.spec.Target == protocol.TargetJob && counts.Complete {
		counts.Remaining = nil // It would be read as the depth of the job's own queue.
	}
	for _, detail := range display.Details(counts) {
		say("%10s  %s", display.Number(detail.Count), detail.Fate)
	}
	if edit := display.Edit(protocol.EditOf(c.request)); edit != "" && counts.Chosen() > 0 {
		say("On the way: %s.", edit)
	}
	for _, sample := range counts.Edits {
		for _, line := range display.Diff(sample) {
			say("%s", line)
		}
	}
	if reversal := display.Reversal(counts); reversal != "" {
		say("%s", reversal)
	}
}

func (s *session) showPlan(counts protocol.Counts) {
	if counts.Plan == "" || counts.Chosen() == 0 {
		return
	}
	s.say("plan: %s", counts.Plan)
	s.note("To act on exactly these, repeat the command within 15 minutes with --plan %s in place of --dry-run.", display.ShellWord(counts.Plan))
}

func (s *session) showNotices(counts protocol.Counts) {
	for _, notice := range display.Notices(counts) {
		s.note("note: %s", notice)
	}
}

// shortfall is the error of a call that succeeded without doing all that was asked.
func shortfall(c call, counts protocol.Counts) error {
	skipped, wanted := counts.Matched-counts.Chosen(), len(c.selection().Checksums)
	switch {
	case !counts.Complete && c.spec.Target != protocol.TargetExchange:
		return protocol.Errorf(codePartial, "%s", display.Stopped(counts)).WithHint("%s", wayOn(counts))
	case skipped > 0:
		err := protocol.Errorf(codePartial, "%s skipped and left in place: %s",
			display.Messages(skipped), display.Words(strings.Join(display.LargestFirst(counts.Skipped), ", ")))
		if slices.ContainsFunc(liftedByToQueue, func(reason string) bool { return counts.Skipped[reason] > 0 }) {
			hint := "--to-queue names the queue for messages whose origin is unknown, gone or in another vhost"
			if counts.Skipped[protocol.SkippedForeignOrigin] > 0 {
				hint += "\nif a move brought them and this vhost has taken over, move the queue to itself with --adopt-origins --keep-routing-key"
			}
			return err.WithHint("%s", hint)
		}
		if counts.Skipped[protocol.SkippedUntrashable] > 0 {
			return err.WithHint("RabbitMQ would not take a copy of them for the trash; --permanent does without one")
		}
		if counts.Skipped[protocol.SkippedPartial] > 0 {
			return err.WithHint("they could not be read over the protocol that shows them whole; run this again, " +
				"or add --protocol amqp-0-9-1 if no message in the queue came over AMQP 1.0")
		}
		return err
	case counts.InDoubt > 0:
		return protocol.Errorf(codePartial, "%s in doubt", display.Messages(counts.InDoubt))
	case counts.Missing > 0:
		return protocol.Errorf(codePartial, "%s of the dry run had left the queue; no others were taken in their place", display.Messages(counts.Missing))
	case counts.Matched < wanted && c.selection().Limit == 0:
		return protocol.Errorf(codePartial, "only %s of %s checksums matched a message", display.Number(counts.Matched), display.Number(wanted))
	}
	return nil
}

// wayOn says how to get further than a read that stopped early.
func wayOn(counts protocol.Counts) string {
	switch {
	case display.CanReadOn(counts):
		return "add --rotate to read on to the end of the queue\n" + display.ReadOnCost
	case counts.Stopped == protocol.StoppedReplySize:
		return "lower --limit or --max-body, or use `warrener export`"
	case counts.Stopped == protocol.StoppedPlanSize:
		return "run this plan, then make another dry run for the rest"
	case counts.Stopped == protocol.StoppedOvertaken, counts.Stopped == protocol.StoppedDelayedRetry:
		return "run it again later for the rest"
	case counts.Stopped == protocol.StoppedIdle:
		return "the rest may have expired or gone to a consumer; run it again"
	}
	return ""
}

// liftedByToQueue are the reasons to skip a message for which naming a queue is the way on.
var liftedByToQueue = []string{
	protocol.SkippedNoOrigin, protocol.SkippedAmbiguousOrigin, protocol.SkippedOriginMissing, protocol.SkippedForeignOrigin,
}
