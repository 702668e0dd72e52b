package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// A change takes three steps: choices (which requeue and delete may skip), a preview and the confirmation.
var (
	chooseTemplate      = parse("choose.html")
	previewTemplate     = parse("preview.html")
	unconfirmedTemplate = parse("unconfirmed.html")
)

type choosePage struct {
	plan
	Queues    []queueRow
	Exchanges []protocol.Exchange
	Partial   bool // the vhost has more than a picker can hold
}

func (c *console) showChoices(ctx context.Context, query url.Values) (view, error) {
	p, err := planOf(query)
	if err != nil {
		return view{}, err
	}
	page := choosePage{plan: p}
	listing := protocol.ListingRequest{Scope: protocol.Scope{Vhost: cmp.Or(p.Vhost, c.agent.Vhost())}, PageSize: protocol.MaxPageSize}
	if p.Action != actionDelete {
		queues, paging, err := c.queues(ctx, protocol.QueuesRequest{ListingRequest: listing})
		if err != nil {
			return view{}, err
		}
		page.Queues, page.Partial = slices.DeleteFunc(queues, func(q queueRow) bool { return q.Name == p.Queue }), paging.Pages > 1
	}
	if p.Action == actionMove {
		result, err := client.Call(ctx, c.agent, protocol.ExchangesList, "", listing)
		if err != nil {
			return view{}, err
		}
		page.Exchanges, page.Partial = slices.DeleteFunc(result.Exchanges, c.isNoDestination), page.Partial || result.Pages > 1
	}
	return view{template: chooseTemplate, data: page}, nil
}

// isNoDestination is true of exchanges that take no messages from a move, and of those that only lead to one named queue.
func (c *console) isNoDestination(e protocol.Exchange) bool {
	return e.Internal || c.names.OwnsExchange(e.Name) || e.Name == "" || strings.HasPrefix(e.Name, c.names.To(""))
}

type previewPage struct {
	plan
	ID      string // the command's message_id, so that this confirmation runs once however often it is sent
	Counts  protocol.Counts
	Failure *protocol.Error
}

func (p previewPage) affected() int {
	n := p.Counts.Matched
	for _, skipped := range p.Counts.Skipped {
		n -= skipped
	}
	return n
}

// Possible reports whether there is anything to confirm.
func (p previewPage) Possible() bool {
	return p.Failure == nil && (p.affected() > 0 || !p.Counts.Complete)
}

// Amount is how many messages the change would reach.
func (p previewPage) Amount() string {
	switch {
	case p.Counts.Complete:
		return display.Messages(p.affected())
	case p.affected() == 0:
		return "an unknown number of messages"
	}
	return "at least " + display.Messages(p.affected())
}

// Confirmation is where the form goes. It limits the job to the number on the
// button, since more may have arrived by the time that it is pressed.
func (p previewPage) Confirmation() string {
	if p.Counts.Complete && p.Checksum == "" {
		p.Limit = p.Counts.Matched
	}
	return p.URL("/confirm")
}

func (c *console) showPreview(ctx context.Context, query url.Values) (view, error) {
	p, err := planOf(query)
	if err != nil {
		return view{}, err
	}
	page := previewPage{plan: p, ID: "console-" + rand.Text()}
	page.Failure = failureOf(c.send(ctx, p, protocol.Run{DryRun: true}, protocol.Pacing{}, &page.Counts))
	return view{previewTemplate, page, page.Failure}, nil
}

// send has the agent carry out a plan. A 202 reply fills in only counts.Job.
func (c *console) send(ctx context.Context, p plan, run protocol.Run, pacing protocol.Pacing, counts *protocol.Counts,
	options ...client.Option,
) error {
	spec, request, err := p.command(run, pacing)
	if err != nil {
		return err
	}
	reply, err := c.agent.Send(ctx, spec, p.Queue, request, options...)
	if reply.Body == nil {
		return err
	}
	return cmp.Or(err, reply.Decode(counts))
}

type unconfirmedPage struct {
	Failure *protocol.Error
	Plan    plan
	Form    url.Values
}

func (c *console) confirm(w http.ResponseWriter, r *http.Request) {
	p, err := planOf(r.URL.Query())
	id := r.PostFormValue("id")
	if err == nil && id == "" {
		err = protocol.Errorf(protocol.CodeBadRequest, "this confirmation did not come from a preview")
	}
	if err != nil {
		c.render(w, r, errorView(err, p.URL("/preview")))
		return
	}
	var started protocol.Counts
	pacing, err := pacingOf(r.PostForm)
	if err == nil {
		err = c.send(r.Context(), p, protocol.Run{Wait: new(false)}, pacing, &started, client.MessageID(id))
	}
	if started.Job == "" { // with a job, its own page tells of a failure
		failure := failureOf(err)
		c.render(w, r, view{unconfirmedTemplate, unconfirmedPage{failure, p, r.PostForm}, failure})
		return
	}
	http.Redirect(w, r, jobURL(started.Job), http.StatusSeeOther)
}
