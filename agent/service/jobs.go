package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/protocol"
)

// jobBytes is a generous guess at the size of a job.
const jobBytes = 4 << 10

// runJob runs a command as a job. One that stands for an earlier job gets that job's outcome instead.
func (c *Command) runJob(ctx context.Context) Outcome {
	run, earlierID, err := c.startJob()
	switch {
	case err != nil:
		return Failed(err)
	case run == nil:
		return c.repeat(ctx, earlierID)
	}
	defer run.Close()
	c.becomes(c.call.ID)
	outcome := c.handle(run.Context(), func(counts protocol.Counts) {
		run.Report(counts)
		c.report(counts)
	})
	run.Finish(outcome.Counts, outcome.Err)
	c.reply(outcome)
	return outcome
}

func (c *Command) startJob() (run *jobs.Run, earlierID string, err error) {
	if c.given.Doubt == nil {
		return c.service.config.Jobs.Start(c.forJobs())
	}
	// A command in doubt never starts, since another replica may be about to record its start.
	earlierID, err = c.service.config.Jobs.Find(c.forJobs())
	if err == nil && earlierID == "" {
		err = c.given.Doubt
	}
	return nil, earlierID, err
}

// becomes tells the caller which job its command is.
func (c *Command) becomes(id string) {
	c.job = id
	c.report(protocol.NewCounts())
	if c.detached() {
		c.reply(accepted(id))
	}
}

func accepted(id string) Outcome {
	return Outcome{status: protocol.StatusAccepted, Result: protocol.Accepted{Job: id}}
}

// repeat gives a command the outcome of the job that it stands for, once there is one.
func (c *Command) repeat(ctx context.Context, id string) Outcome {
	c.becomes(id)
	if c.detached() {
		return accepted(id)
	}
	job, err := c.service.config.Jobs.Await(ctx, id, c.report)
	if err != nil {
		return Failed(err)
	}
	outcome := Outcome{Counts: job.Result, Err: job.Error}
	if job.Result != nil {
		outcome.Result = job.Result
	}
	if outcome.Err == nil && !c.Spec.Changes {
		outcome.Err = protocol.Errorf(protocol.CodeBadRequest, "the command ran as job %s, and the journal keeps only its counts", id).
			WithHint("to read the messages again, use a new message_id")
	}
	return outcome
}

func (s *Service) listJobs(ctx context.Context, c *Command, request protocol.JobsRequest) (protocol.JobsResult, error) {
	since, until, err := request.Period(time.Now().UTC())
	if err != nil {
		return protocol.JobsResult{}, err
	}
	limit := cmp.Or(request.Limit, protocol.DefaultJobsLimit)
	if err := c.call.Reserve(ctx, limit*jobBytes); err != nil {
		return protocol.JobsResult{}, err
	}
	wanted := func(job protocol.Job) bool {
		return isNamed(request.Caller, job.Caller) && c.caller.MaySeeJob(job) && touches(c.caller.Show(job), request.Vhost, request.Queue)
	}
	found, err := s.config.Jobs.List(ctx, jobs.Query{State: request.WantedState(), Since: since, Until: until, Limit: limit, Wanted: wanted})
	for i, job := range found {
		found[i] = c.caller.Show(job)
	}
	return protocol.JobsResult{Jobs: found}, err
}

// touches reports whether a job's source, or one of its destinations, passes both filters. A vhost means one of this broker.
func touches(job protocol.Job, vhost, queue string) bool {
	if isNamed(vhost, job.Vhost) && isNamed(queue, job.Source()) {
		return true
	}
	destinations := slices.AppendSeq([]string{job.ToQueue}, maps.Keys(job.Result.Destinations))
	return (vhost == "" || job.ToBroker == "" && isNamed(vhost, cmp.Or(job.ToVhost, job.Vhost))) &&
		slices.ContainsFunc(destinations, func(name string) bool { return isNamed(queue, name) })
}

// isNamed reports whether a filter lets a name pass. Spaces around the filter may be the name's own, or come from pasting.
func isNamed(filter, name string) bool {
	return filter == "" || name != "" && (filter == name || strings.TrimSpace(filter) == name)
}

func (s *Service) getJob(ctx context.Context, c *Command, _ protocol.Scope) (protocol.Job, error) {
	job, err := s.findJob(ctx, c)
	return c.caller.Show(job), err
}

// findJob gives the same answer for a job that the caller may not see as for none.
func (s *Service) findJob(ctx context.Context, c *Command) (protocol.Job, error) {
	job, err := s.config.Jobs.Get(ctx, c.call.Target)
	if err != nil {
		return protocol.Job{}, err
	}
	if job == nil || !c.caller.MaySeeJob(*job) {
		return protocol.Job{}, protocol.Errorf(protocol.CodeJobNotFound, "no job %q", c.call.Target).
			WithHint("`jobs.list` shows those of the last seven days that you may see")
	}
	return *job, nil
}

func (s *Service) cancelJob(ctx context.Context, c *Command, scope protocol.Scope) (protocol.Job, error) {
	job, err := s.findJob(ctx, c)
	if err == nil {
		err = c.caller.MayCancel(job)
	}
	if err == nil && job.State == protocol.JobRunning {
		err = s.config.Jobs.Cancel(ctx, job.Job, c.given.Caller)
	}
	if err != nil {
		return protocol.Job{}, err
	}
	return s.getJob(ctx, c, scope)
}
