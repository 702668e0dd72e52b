package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/url"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

var previewTemplate = parse("preview.html")

// preview is a dry run of a change. It has an address of its own, so that Back and
// Reload show this very dry run again, and its button can only ever run this one's plan.
type preview struct {
	change
	ID     string
	Broker string
	// Accepted has the costs that the person agreed to for the dry run. They hold for its plan too.
	Accepted protocol.Run
	Counts   protocol.Counts
	Job      string // once it has been confirmed
}

type previewPage struct {
	preview
	Failure *protocol.Error // of the dry run, or of a confirmation
	Form    url.Values      // what was typed into a confirmation that failed
}

// Planned is how many messages the button would act on.
func (p preview) Planned() int {
	if p.ID == "" {
		return 0
	}
	return p.Counts.Chosen()
}

// Title is the verb as a heading has it, now that the dry run has told whether the queue is a stream.
func (p preview) Title() string { return display.Capitalise(display.Verb(p.Method, p.Counts)) }

// ReadOn offers a dry run of the whole queue, if this one stopped where rotation would go on.
func (p preview) ReadOn() *offer { return offerToReadOn(p.URL("/preview"), p.Accepted, p.Counts) }

// Force offers the dry run again at the cost for which it was refused.
func (p previewPage) Force() *offer {
	if p.ID != "" {
		return nil
	}
	return offerToForce(p.URL("/preview"), p.Accepted, p.Failure)
}

// runPreview makes a new dry run, and leads to its page.
func (c *console) runPreview(ctx context.Context, query url.Values) (view, error) {
	chosen, err := changeOf(query)
	if err != nil {
		return view{}, err
	}
	chosen.Vhost = cmp.Or(chosen.Vhost, c.client.Vhost())
	p := preview{change: chosen, Broker: c.client.Broker(), Accepted: acceptedCosts(query)}
	dry := p.Accepted
	dry.DryRun = true
	p.Counts, err = c.send(ctx, chosen, dry, protocol.Pacing{})
	if err == nil {
		err = p.Counts.RequirePlan()
	}
	if err != nil {
		return previewView(p, err, nil), nil
	}
	p.ID = rand.Text()
	c.previews.put(p)
	return view{redirect: link("/previewed", with(nil, "id", p.ID))}, nil
}

func (c *console) showPreview(_ context.Context, query url.Values) (view, error) {
	p, err := c.previews.get(query.Get("id"))
	return previewView(p, nil, nil), err
}

func previewView(p preview, err error, form url.Values) view {
	failure := failureOf(err)
	return view{template: previewTemplate, data: previewPage{p, failure, form}, failure: failure}
}

// confirm starts the job of a preview's plan. A plan runs once, so confirming again leads to the same job.
func (c *console) confirm(ctx context.Context, form url.Values) (view, error) {
	p, err := c.previews.get(form.Get("id"))
	if err != nil {
		return view{}, err
	}
	if p.Job == "" {
		p.Job, err = c.start(ctx, p, form)
	}
	if p.Job == "" { // with a job, its own page tells of a failure
		return previewView(p, err, form), nil
	}
	c.previews.put(p)
	return view{redirect: jobURL(p.Job)}, nil
}

func (c *console) start(ctx context.Context, p preview, form url.Values) (job string, err error) {
	pacing, err := pacingOf(form)
	if err != nil {
		return "", err
	}
	if p.Planned() == 0 {
		return "", protocol.Errorf(protocol.CodeBadRequest, "this preview found nothing to %s", p.Method.Verb)
	}
	run := p.Accepted
	run.Plan, run.Wait = p.Counts.Plan, new(false)
	started, err := c.send(ctx, p.change, run, pacing)
	return started.Job, err
}

// send has a change carried out. A 202 reply fills in only the job's id.
func (c *console) send(ctx context.Context, chosen change, run protocol.Run, pacing protocol.Pacing) (counts protocol.Counts, err error) {
	request, err := chosen.request(run, pacing)
	if err != nil {
		return counts, err
	}
	reply, err := c.client.Send(ctx, chosen.Method, chosen.Queue, request)
	if reply.Body == nil {
		return counts, err
	}
	unread := reply.Decode(&counts)
	return counts, cmp.Or(err, unread)
}
