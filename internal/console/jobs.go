package console

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

var jobsTemplate = parse("jobs.html", "job_rows.html")

// jobFilters are the fields of the list's form.
var jobFilters = []string{"state", "queue", "caller", "since", "until"}

type jobsPage struct {
	Filters url.Values
	Failure *protocol.Error // what is wrong with the filters
	Jobs    []jobView
	More    string // the address that shows older jobs too
	Direct  bool
}

// States are the choices of the filter.
func (jobsPage) States() []protocol.JobState { return protocol.JobStates }

func (c *console) showJobs(ctx context.Context, query url.Values) (view, error) {
	limit, err := count(query, "limit")
	if err != nil {
		return view{}, err
	}
	page := jobsPage{Filters: url.Values{}, Direct: !c.client.UsesAgent()}
	for _, name := range jobFilters {
		with(page.Filters, name, protocol.TrimSearch(query.Get(name)))
	}
	typed := page.Filters.Get
	limit = min(cmp.Or(limit, protocol.DefaultJobsLimit), protocol.MaxJobsLimit)
	request, err := protocol.JobsRequest{
		State: protocol.JobState(typed("state")), Queue: typed("queue"), Caller: typed("caller"),
		Since: protocol.Moment(typed("since")), Until: protocol.Moment(typed("until")), Limit: limit,
	}.At(time.Now().UTC()) // as the page shows times
	if err == nil {
		page.Jobs, err = c.jobs(ctx, request)
	}
	if page.Failure = failureOf(err); err != nil && page.Failure.Code != protocol.CodeBadRequest {
		return view{}, err
	}
	if len(page.Jobs) == limit && limit < protocol.MaxJobsLimit {
		query.Set("limit", strconv.Itoa(4*limit))
		page.More = link("/jobs", query)
	}
	return view{template: jobsTemplate, data: page, failure: page.Failure}, nil
}

func (c *console) jobs(ctx context.Context, request protocol.JobsRequest) (jobs []jobView, err error) {
	result, err := client.Call(ctx, c.client, protocol.JobsList, "", request)
	for _, job := range result.Jobs {
		jobs = append(jobs, jobView{job})
	}
	return jobs, err
}
