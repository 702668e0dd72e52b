package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

var (
	jobsTemplate = parse("jobs.html")
	jobTemplate  = parse("job.html")
)

func jobURL(id string) string { return link("/job", with(nil, "id", id)) }

type jobView struct {
	protocol.Job
	Failure *protocol.Error // why the job could not be looked up
}

// Unsettled reports whether the page must keep asking.
func (j jobView) Unsettled() bool { return j.Failure != nil || j.State == protocol.JobRunning }

// Verb is the method in a word.
func (j jobView) Verb() string { return capitalise(strings.TrimPrefix(j.Method, "messages.")) }

// QueueURL is the page of the job's queue, if it has one.
func (j jobView) QueueURL() string {
	if spec, err := protocol.Lookup(j.Method); err != nil || spec.Target != protocol.TargetQueue {
		return ""
	}
	return location{j.Vhost, j.Target}.URL()
}

// Took is how long the job ran, or has run so far.
func (j jobView) Took() time.Duration {
	if j.Ended == nil {
		return time.Since(j.Started.Time).Round(time.Second)
	}
	took := j.Ended.Sub(j.Started.Time)
	if took < time.Second {
		return took.Round(time.Millisecond)
	}
	return took.Round(time.Second)
}

// done is the share of the work that is done. A job ends with its queue or at its limit, whichever comes first.
func (j jobView) done() float64 {
	share := float64(j.Result.Scanned) / float64(max(j.Result.Total, 1))
	if limit := j.Selection.Limit; limit > 0 {
		share = max(share, float64(max(j.Result.Removed, j.Result.Published))/float64(limit))
	}
	return min(share, 1)
}

// Percent is how far a running job is.
func (j jobView) Percent() int { return int(100 * j.done()) }

// Left estimates the time to the end; it is 0 while there is nothing to go by.
func (j jobView) Left() time.Duration {
	done := j.done()
	if done == 0 {
		return 0
	}
	return time.Duration(float64(j.Took()) * (1 - done) / done).Round(time.Second)
}

type jobsPage struct {
	Jobs []jobView
	More int // the limit that would show older jobs
}

func (c *console) showJobs(ctx context.Context, query url.Values) (view, error) {
	limit, err := count(query, "limit")
	if err != nil {
		return view{}, err
	}
	limit = min(cmp.Or(limit, protocol.DefaultJobsLimit), protocol.MaxJobsLimit)
	result, err := client.Call(ctx, c.agent, protocol.JobsList, "", protocol.JobsRequest{Limit: limit})
	var page jobsPage
	for _, job := range result.Jobs {
		page.Jobs = append(page.Jobs, jobView{Job: job})
	}
	if len(page.Jobs) == limit && limit < protocol.MaxJobsLimit {
		page.More = 4 * limit
	}
	return view{template: jobsTemplate, data: page}, err
}

// showJob asks the journal, not the queue, so it is safe to repeat on a timer.
func (c *console) showJob(ctx context.Context, query url.Values) (view, error) {
	job, err := client.Call(ctx, c.agent, protocol.JobsGet, query.Get("id"), protocol.Scope{})
	failure := failureOf(err)
	if failure != nil && statusOf(failure) < http.StatusTooManyRequests { // asking again would not help
		return view{}, err
	}
	return view{jobTemplate, jobView{job, failure}, failure}, nil
}

func (c *console) cancel(w http.ResponseWriter, r *http.Request) {
	id := r.URL.Query().Get("id")
	if _, err := client.Call(r.Context(), c.agent, protocol.JobsCancel, id, protocol.Scope{}); err != nil {
		c.render(w, r, errorView(err, jobURL(id)))
		return
	}
	http.Redirect(w, r, jobURL(id), http.StatusSeeOther)
}
