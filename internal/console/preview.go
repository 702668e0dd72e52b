package console

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

var previewTemplate = parse("preview.html", "change.html")

// Planned is how many messages the button would act on.
func (c change) Planned() int { return c.Counts.Chosen() }

// Gone is how many of the messages had left the queue by the time of the dry run.
func (c change) Gone() int {
	if limit, _ := c.Form.count("limit", ""); !c.Counts.Complete || limit > 0 && c.Planned() == limit {
		return 0 // the dry run did not look for them all
	}
	return len(c.Checksums) - c.Counts.Matched
}

// ReadOn offers a dry run of the whole queue, if this one stopped where rotation would go on.
func (c change) ReadOn() *offer { return offerToReadOn(c.Accepted, c.Counts) }

// diffLine is a line of an edit's before and after.
type diffLine struct{ Kind, Text string }

// Diffs show what an edit does to the first few messages.
func (c change) Diffs() (diffs [][]diffLine) {
	kinds := map[string]string{"-": "removed", "+": "added"}
	for _, sample := range c.Counts.Edits {
		var lines []diffLine
		for _, line := range display.Diff(sample) {
			lines = append(lines, diffLine{kinds[line[:min(1, len(line))]], line})
		}
		diffs = append(diffs, lines)
	}
	return diffs
}

// runPreview makes a new dry run of a change, with what its form now says.
func (c *console) runPreview(ctx context.Context, sent url.Values) (view, error) {
	chosen, err := c.changes.get(sent.Get("id"))
	if err != nil {
		return view{}, err
	}
	chosen.Form = chosen.Form.with(sent)
	c.changes.put(chosen) // for Back
	chosen.Form, chosen.Accepted = chosen.Form.with(nil), acceptedCosts(sent, chosen.Accepted)
	c.trimNames(ctx, chosen)
	return c.dryRun(ctx, chosen), nil
}

// dryRun leads to a preview, or else to the change's options with the failure.
func (c *console) dryRun(ctx context.Context, chosen change) view {
	chosen.Job, chosen.Counts, chosen.Busy = "", protocol.Counts{}, nil
	p, err := chosen.parameters()
	if err == nil {
		p.DryRun = true
		chosen.Counts, chosen.Busy, err = c.sendUnlessBusy(ctx, chosen, p)
	}
	if err == nil {
		err = chosen.Counts.RequirePlan()
	}
	if errors.Is(err, protocol.CodeMessageNotFound) {
		err = protocol.Errorf(protocol.CodeMessageNotFound, "what you selected has left the queue since it was read").
			WithHint("go back to the queue, and read it again")
	}
	chosen.Failure = failureOf(err)
	if err != nil {
		return c.changes.add(chosen, "/options")
	}
	return c.changes.add(chosen, "/preview")
}

func (c *console) showPreview(_ context.Context, query url.Values) (view, error) {
	chosen, err := c.changes.get(query.Get("id"))
	if err == nil && chosen.Counts.Plan == "" {
		return view{redirect: chosen.At("/options")}, nil
	}
	return view{template: previewTemplate, data: chosen, failure: chosen.Failure}, err
}

// confirm starts the job of a preview's plan. A plan runs once, so confirming again leads to the same job.
func (c *console) confirm(ctx context.Context, sent url.Values) (view, error) {
	chosen, err := c.changes.get(sent.Get("id"))
	if err != nil {
		return view{}, err
	}
	if chosen.Job == "" {
		chosen.Form = chosen.Form.with(sent)
		chosen.Job, err = c.start(ctx, chosen)
		chosen.Failure = failureOf(err)
		if chosen.Job != "" { // its own page tells of any failure
			chosen.Failure = nil
			c.readings.find(chosen.Asked.location).expect(chosen.Job, chosen.Checksums)
		}
		c.changes.put(chosen)
	}
	if chosen.Job == "" {
		return view{redirect: chosen.At("/preview")}, nil
	}
	return view{redirect: jobURL(chosen.Job)}, nil
}

func (c *console) start(ctx context.Context, chosen change) (job string, err error) {
	if chosen.Counts.Plan == "" || chosen.Planned() == 0 {
		return "", protocol.Errorf(protocol.CodeBadRequest, "this preview found nothing to %s", chosen.Verb())
	}
	p, err := chosen.parameters()
	if err == nil {
		p.Pacing, err = chosen.Form.pacing()
	}
	if err != nil {
		return "", err
	}
	p.Plan, p.Wait, p.Reason = chosen.Counts.Plan, new(false), strings.TrimSpace(chosen.Form["reason"])
	started, err := c.send(ctx, chosen, p)
	return started.Job, err
}

// sendUnlessBusy sends a dry run, and keeps its progress for the page that waits for it.
func (c *console) sendUnlessBusy(ctx context.Context, chosen change, p parameters) (counts protocol.Counts, busy *protocol.Job, err error) {
	queue := chosen.Asked.location
	report := func(counts protocol.Counts) { c.previewing.Store(progressOf(queue, counts, p.Selection)) }
	report(counts)
	defer c.previewing.Store(nil)
	busy, err = unlessBusy(queue, latestJobs(ctx, c.client, queue), func() (err error) {
		counts, err = c.send(ctx, chosen, p, client.OnProgress(report))
		return err
	})
	return counts, busy, err
}

// send has a change carried out. A 202 reply fills in only the job's id.
func (c *console) send(ctx context.Context, chosen change, p parameters, options ...client.Option) (counts protocol.Counts, err error) {
	request, err := p.request(chosen.Method)
	if err != nil {
		return counts, err
	}
	reply, err := c.client.Send(ctx, chosen.Method, chosen.Asked.Queue, request, options...)
	if reply.Body == nil {
		return counts, err
	}
	unread := reply.Decode(&counts)
	return counts, cmp.Or(err, unread)
}
