package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/protocol"
)

const (
	trashShown     = 25
	mostTrashShown = 400
	// trashBodyBytes keeps the longest page within one reply.
	trashBodyBytes = 8 << 10
)

var (
	trashTemplate      = parse("trash.html")
	trashedTemplate    = parse("trashed.html")
	emptyTrashTemplate = parse("empty_trash.html")
)

// trashView is what one job has put in the trash.
type trashView struct{ protocol.Trash }

// Edited reports whether the messages are the originals of an edit.
func (t trashView) Edited() bool { return t.Method != protocol.MessagesDelete.Name }

// At is the address of a page or an action for this trash.
func (t trashView) At(path string) string {
	return link(path, with(nil, "vhost", t.Vhost, "id", t.Job))
}

// QueueURL is the page of the queue that the messages came from.
func (t trashView) QueueURL() string { return location{t.Vhost, t.Queue}.URL() }

func (c *console) trash(ctx context.Context, scope protocol.Scope) (trash []trashView, err error) {
	result, err := client.Call(ctx, c.client, protocol.TrashList, "", protocol.TrashRequest{Scope: scope})
	for _, kept := range result.Trash {
		trash = append(trash, trashView{kept})
	}
	return trash, err
}

func (c *console) showTrash(ctx context.Context, _ url.Values) (view, error) {
	trash, err := c.trash(ctx, protocol.Scope{})
	return view{template: trashTemplate, data: trash}, err
}

func (c *console) trashOf(ctx context.Context, query url.Values) (trashView, error) {
	trash, err := c.trash(ctx, locationOf(query).scope())
	i := slices.IndexFunc(trash, func(kept trashView) bool { return kept.Job == query.Get("id") })
	if i < 0 {
		return trashView{}, cmp.Or[error](err, protocol.Errorf(protocol.CodeJobNotFound, "the trash has nothing of that job").
			WithHint("it has been put back or emptied, or its time is up"))
	}
	return trash[i], nil
}

type trashedPage struct {
	trashView
	Typed   string
	Failure *protocol.Error
	Counts  protocol.Counts
	Listed  []trashedMessage
	More    string // the address that shows more of them
	Cut     bool   // there are more matches than those listed
}

type trashedMessage struct{ protocol.Message }

// Gist is the body on one line.
func (m trashedMessage) Gist() string { return excerpt(display.BodyGist(m.Message)) }

// Shown is the body for reading.
func (m trashedMessage) Shown() display.Body { return display.BodyOf(m.Message) }

func (c *console) showTrashed(ctx context.Context, query url.Values) (view, error) {
	limit, badLimit := count(query, "limit")
	kept, err := c.trashOf(ctx, query)
	if err := cmp.Or(badLimit, err); err != nil {
		return view{}, err
	}
	page := trashedPage{trashView: kept, Typed: protocol.TrimSearch(query.Get("q"))}
	limit = min(cmp.Or(limit, trashShown), mostTrashShown)
	request := protocol.ListRequest{Scope: protocol.Scope{Vhost: kept.Vhost}, Selection: protocol.Selection{Limit: limit + 1}, MaxBody: trashBodyBytes}
	if filter.IsFilter(page.Typed) {
		request.Where = page.Typed
	} else {
		request.Search = page.Typed
	}
	result, err := client.Call(ctx, c.client, protocol.TrashShow, kept.Job, request)
	page.Failure, page.Counts, page.Cut = failureOf(err), result.Counts, len(result.Messages) > limit
	for _, m := range result.Messages[:min(len(result.Messages), limit)] {
		page.Listed = append(page.Listed, trashedMessage{m})
	}
	if page.Cut && limit < mostTrashShown {
		query.Set("limit", strconv.Itoa(4*limit))
		page.More = link("/trash/messages", query)
	}
	return view{template: trashedTemplate, data: page, failure: page.Failure}, nil
}

// askToEmpty needs no dry run, since a job's trash gets no new messages once the job has ended.
func (c *console) askToEmpty(ctx context.Context, query url.Values) (view, error) {
	kept, err := c.trashOf(ctx, query)
	if err != nil {
		return view{}, err
	}
	// A job that the journal does not know, such as one without an agent, is left for the service to judge.
	if job, err := client.Call(ctx, c.client, protocol.JobsGet, kept.Job, protocol.Scope{}); err == nil && job.State == protocol.JobRunning {
		return view{}, protocol.Errorf(protocol.CodeQueueBusy, "the job is still putting messages in the trash").WithHint("wait for its end")
	}
	return view{template: emptyTrashTemplate, data: kept}, nil
}

func (c *console) emptyTrash(ctx context.Context, form url.Values) (view, error) {
	return c.startOn(ctx, form, protocol.TrashEmpty.Spec, protocol.EmptyRequest{
		Scope: locationOf(form).scope(), Run: protocol.Run{Wait: new(false), Reason: protocol.TrimSearch(form.Get("reason"))},
	})
}
