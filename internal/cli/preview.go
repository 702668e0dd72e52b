package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// dryRun is a call that was tried without effect, with what it found.
type dryRun struct {
	call
	reply  client.Reply
	counts protocol.Counts
}

// runAfterPreview shows a dry run of the call, asks, and then runs that dry run's plan.
// So it acts on no message that the question did not count.
func (s *session) runAfterPreview(c call, options []client.Option) error {
	dry, err := s.preview(c.with(func(run *protocol.Run) { run.DryRun, run.Wait = true, nil }))
	if err == nil && display.CanReadOn(dry.counts) && !dry.run().Rotate {
		dry, err = s.offerToReadOn(dry)
	}
	if err != nil {
		return err
	}
	planned := dry.counts.Chosen()
	if planned == 0 {
		return s.endWithNothingToDo(dry)
	}
	action := fmt.Sprintf("%s %s from %s", display.Capitalise(display.Verb(c.spec, dry.counts)), display.Messages(planned), c.target)
	if c.spec == protocol.TrashEmpty.Spec {
		action = fmt.Sprintf("Delete %s from %s", display.Messages(planned), c.place())
	}
	if protocol.EditOf(c.request).Parts() != nil {
		action = "Edit and " + c.spec.Verb + strings.TrimPrefix(action, display.Capitalise(display.Verb(c.spec, dry.counts)))
	}
	if dry.counts.Permanent {
		action += " for good"
	}
	if err := s.confirmChange(c, action, elsewhere(dry)...); err != nil {
		return err
	}
	confirmed := dry.with(func(run *protocol.Run) { run.DryRun, run.Plan, run.Wait = false, dry.counts.Plan, c.run().Wait })
	confirmed.planned = planned
	return s.runCall(confirmed, options)
}

// elsewhere ends a question with the destination, if that is in another vhost or on another broker.
func elsewhere(dry dryRun) []string {
	job := protocol.JobOf(dry.request)
	job.ToVhost, job.ToBroker = dry.counts.ToVhost, dry.counts.ToBroker
	if to := display.Destination(job); job.ToVhost != "" && to != "" {
		return []string{"to", to}
	}
	return nil
}

// preview sends a dry run and shows its counts on standard error, since they are not the result.
func (s *session) preview(c call) (dry dryRun, err error) {
	dry.reply, err = s.sendOfferingForce(&c)
	dry.call = c
	dry.counts, err = countsOf(dry.reply, err)
	if err == nil {
		err = dry.counts.RequirePlan()
	}
	if err == nil {
		showCounts(s.note, c, dry.counts)
	}
	s.showNotices(dry.counts)
	if err == nil && !dry.counts.Complete {
		s.note("The dry run %s. What it did not read will be left alone.", display.Stopped(dry.counts))
	}
	return dry, err
}

// offerToReadOn returns a dry run of the whole queue, or after a no the short one that it was given.
func (s *session) offerToReadOn(short dryRun) (dryRun, error) {
	s.note("%s", display.ReadOnCost)
	answer := s.confirmChange(short.call, "Read on to the end of "+short.target)
	if errors.Is(answer, errDeclined) {
		return short, nil
	}
	if answer != nil {
		return short, answer
	}
	return s.preview(short.with(func(run *protocol.Run) { run.Rotate = true }))
}

// endWithNothingToDo makes the dry run's reply the result, since a real run would add nothing to it.
func (s *session) endWithNothingToDo(dry dryRun) error {
	if s.JSON {
		s.printJSON(dry.reply.Body)
	} else {
		s.say("Nothing to %s.", display.Verb(dry.spec, dry.counts))
	}
	return shortfall(dry.call, dry.counts)
}
