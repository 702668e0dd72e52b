package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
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
	Direct  bool            // the job runs in the console, and so ends with it
}

// Unsettled reports whether the page must keep asking.
func (j jobView) Unsettled() bool { return j.Failure != nil || j.State == protocol.JobRunning }

// Verb is the method in a word.
func (j jobView) Verb() string { return display.Capitalise(display.MethodOf(j.Job).Verb) }

// QueueURL is the page of the job's queue, if it has one.
func (j jobView) QueueURL() string {
	if display.MethodOf(j.Job).Target != protocol.TargetQueue {
		return ""
	}
	return location{j.Vhost, j.Target}.URL()
}

// done is the share of the work that is done.
func (j jobView) done() float64 {
	done, of := display.Progress(*j.Result, display.Wanted(j.Selection, j.ChecksumCount))
	return float64(done) / float64(max(of, 1))
}

// Percent is how far a running job is.
func (j jobView) Percent() int { return int(100 * j.done()) }

// Left estimates the time to the end; it is 0 while there is nothing to go by.
func (j jobView) Left() time.Duration {
	done := j.done()
	if done == 0 {
		return 0
	}
	return time.Duration(float64(display.Took(j.Job)) * (1 - done) / done).Round(time.Second)
}

type jobsPage struct {
	Jobs   []jobView
	More   int // the limit that would show older jobs
	Direct bool
}

func (c *console) showJobs(ctx context.Context, query url.Values) (view, error) {
	limit, err := count(query, "limit")
	if err != nil {
		return view{}, err
	}
	limit = min(cmp.Or(limit, protocol.DefaultJobsLimit), protocol.MaxJobsLimit)
	result, err := client.Call(ctx, c.client, protocol.JobsList, "", protocol.JobsRequest{Limit: limit})
	page := jobsPage{Direct: !c.client.UsesAgent()}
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
	job, err := client.Call(ctx, c.client, protocol.JobsGet, query.Get("id"), protocol.Scope{})
	failure := failureOf(err)
	if failure != nil && statusOf(failure) < http.StatusTooManyRequests { // asking again would not help
		return view{}, err
	}
	return view{template: jobTemplate, data: jobView{job, failure, !c.client.UsesAgent()}, failure: failure}, nil
}

func (c *console) cancel(ctx context.Context, form url.Values) (view, error) {
	id := form.Get("id")
	if _, err := client.Call(ctx, c.client, protocol.JobsCancel, id, protocol.Scope{}); err != nil {
		return errorView(err, jobURL(id)), nil
	}
	return view{redirect: jobURL(id)}, nil
}
