package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

var jobTemplate = parse("job.html")

func jobURL(id string) string { return link("/job", with(nil, "id", id)) }

type jobView struct{ protocol.Job }

// Running reports whether the job has yet to end.
func (j jobView) Running() bool { return j.State == protocol.JobRunning }

// Verb is the method in a word or two.
func (j jobView) Verb() string { return verbOf(j.Method) }

func verbOf(method string) string {
	if method == protocol.TrashEmpty.Name {
		return "Empty trash"
	}
	return display.Capitalise(display.MethodOf(protocol.Job{Method: method}).Verb)
}

// Subject is the queue that the job is about, or else its target.
func (j jobView) Subject() string { return cmp.Or(j.Queue, j.Target, j.ToQueue) }

// Earlier is the job whose work this one undoes, or whose trash it empties.
func (j jobView) Earlier() string {
	if j.Queue == "" {
		return ""
	}
	return j.Target
}

// Selects reports whether the job chose messages of its queue.
func (j jobView) Selects() bool { return display.MethodOf(j.Job).Takes("where") }

// QueueURL is the page of the job's queue, if it has one.
func (j jobView) QueueURL() string {
	if j.Queue == "" && display.MethodOf(j.Job).Target != protocol.TargetQueue {
		return ""
	}
	return location{j.Vhost, j.Subject()}.URL()
}

// Waiting says what a running job waits for, if anything.
func (j jobView) Waiting() string { return display.Waiting(j.Job) }

// Settings are the job's pacing.
func (j jobView) Settings() []string { return display.Pacing(j.Pacing) }

// Died reports whether the job ended with its process.
func (j jobView) Died() bool { return display.Died(j.Job) }

// Outcome leaves out what the figures show, and the depth of a queue other than the job's own.
func (j jobView) Outcome() []display.Detail {
	counts := *j.Result
	counts.Remaining = nil
	return display.Details(counts)
}

// Remaining is how many messages the job left in its queue, if that is known.
func (j jobView) Remaining() *int {
	if j.Queue != "" || j.Running() {
		return nil
	}
	return j.Result.Remaining
}

func (j jobView) progress() (done, of int) {
	return display.Progress(*j.Result, display.Wanted(j.Selection, j.ChecksumCount))
}

// Percent is how far a running job is.
func (j jobView) Percent() int {
	done, of := j.progress()
	return 100 * done / max(of, 1)
}

// Left estimates the time to the end. It is 0 while there is too little to go by, and for a job that goes at its consumers' pace.
func (j jobView) Left() time.Duration {
	const warmUp = 3 * time.Second // A job starts with a few messages, whose pace would make seconds look like an hour.
	done, of := j.progress()
	worked, pacing := display.Took(j.Job), cmp.Or(j.Pacing, &protocol.Pacing{})
	if pacing.Canary != nil {
		worked -= time.Duration(pacing.Canary.Wait)
	}
	if done == 0 || worked < warmUp || j.Result.Waiting != "" || pacing.MaxDestinationDepth > 0 {
		return 0
	}
	return time.Duration(float64(worked) * float64(of-done) / float64(done)).Round(time.Second)
}

type jobPage struct {
	jobView
	Failure *protocol.Error // why the job could not be looked up
	Direct  bool            // the job runs in the console, and so ends with it
	Words   []string        // the search and the filters that picked its messages in this console
	// Later are the jobs that have undone this one or emptied its trash, or tried to.
	Later []jobView
}

// Unsettled reports whether the page must keep asking.
func (p jobPage) Unsettled() bool { return p.Failure != nil || p.Running() }

// CanUndo is false once a later job has left nothing to put back.
func (p jobPage) CanUndo() bool {
	return display.CanUndo(p.Job) && (len(p.MovedTo()) > 0 || !p.Settled())
}

// Settled reports whether a later job has dealt with all that this one removed.
func (p jobPage) Settled() bool {
	return slices.ContainsFunc(p.Later, func(later jobView) bool {
		return later.State == protocol.JobDone && later.Result != nil && later.Result.Complete && len(later.Result.Skipped) == 0
	})
}

// MovedTo are the queues that a plain move reached, if those are several, since an undo takes its messages back from one.
func (p jobPage) MovedTo() []string {
	if p.Result == nil || p.Result.UndoUntil != nil || len(p.Result.Destinations) < 2 {
		return nil
	}
	return display.LargestFirst(p.Result.Destinations)
}

// showJob asks the journal, not the queue, so it is safe to repeat on a timer.
func (c *console) showJob(ctx context.Context, query url.Values) (view, error) {
	job, err := client.Call(ctx, c.client, protocol.JobsGet, query.Get("id"), protocol.Scope{})
	page := jobPage{jobView: jobView{job}, Failure: failureOf(err), Direct: !c.client.UsesAgent(), Words: c.changes.wordsOf(job.Job)}
	switch {
	case page.Direct && err != nil && page.Failure.Code == protocol.CodeJobNotFound:
		return view{}, protocol.Errorf(protocol.CodeJobNotFound, "this console knows no such job").
			WithHint("without an agent, a job and its record end with the console that ran it; what it had done stays done, and what it deleted is on the Trash page")
	case err != nil && statusOf(page.Failure) < http.StatusTooManyRequests: // asking again would not help
		return view{}, err
	case display.CanUndo(job):
		// Without this the page still offers an undo, which is safe to repeat.
		since, _ := c.jobs(ctx, protocol.JobsRequest{
			Scope: protocol.Scope{Vhost: job.Vhost}, Queue: job.Target, Since: protocol.Moment(job.Started.Format(time.RFC3339Nano)),
		})
		page.Later = slices.DeleteFunc(since, func(later jobView) bool { return later.Earlier() != job.Job })
	}
	return view{template: jobTemplate, data: page, failure: page.Failure}, nil
}

func (c *console) cancel(ctx context.Context, form url.Values) (view, error) {
	id := form.Get("id")
	if _, err := client.Call(ctx, c.client, protocol.JobsCancel, id, protocol.Scope{}); err != nil {
		return errorView(err, jobURL(id)), nil
	}
	return view{redirect: jobURL(id)}, nil
}

func (c *console) undo(ctx context.Context, form url.Values) (view, error) {
	return c.startOn(ctx, form, protocol.JobsUndo.Spec, protocol.UndoRequest{
		Scope: locationOf(form).scope(), Run: protocol.Run{Wait: new(false)}, FromQueue: form.Get("from_queue"),
	})
}

// startOn starts a job whose target is the form's earlier job, and leads to its page.
func (c *console) startOn(ctx context.Context, form url.Values, method *protocol.Spec, request any) (view, error) {
	reply, err := c.client.Send(ctx, method, form.Get("id"), request)
	if err != nil {
		return view{}, err
	}
	var started protocol.Accepted
	err = reply.Decode(&started)
	return view{redirect: jobURL(started.Job)}, err
}
