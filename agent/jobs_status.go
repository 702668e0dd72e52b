package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/warrener/warrener/ops/bulk"
	"github.com/warrener/warrener/protocol"
)

// cancelPatience is how long jobs.cancel waits to be able to answer with the job's end.
const cancelPatience = 2 * time.Second

// jobBytes is a generous guess at the size of a job.
const jobBytes = 4 << 10

func (s *jobs) list(ctx context.Context, c *command, request protocol.JobsRequest) (protocol.JobsResult, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, journalPatience, errNoJournal)
	defer cancel()
	if err := s.journal.Sync(ctx); err != nil {
		return protocol.JobsResult{}, err
	}
	limit := cmp.Or(request.Limit, protocol.DefaultJobsLimit)
	if err := bulk.Need(ctx, limit*jobBytes); err != nil {
		return protocol.JobsResult{}, err
	}
	found, err := s.journal.List(ctx, request.WantedState(), limit, func(job protocol.Job) bool {
		return (request.Vhost == "" || job.Vhost == request.Vhost) && c.caller.MaySeeJob(job)
	})
	for i, recorded := range found {
		if own := s.local(recorded.Job); own != nil && recorded.State == protocol.JobRunning {
			found[i].Result = own.snapshot().Result
		}
	}
	return protocol.JobsResult{Jobs: found}, err
}

// get gives the same answer for a job that the caller may not see as for none.
func (s *jobs) get(ctx context.Context, c *command, _ protocol.Scope) (protocol.Job, error) {
	job, err := s.find(ctx, jobID(c.target))
	if err != nil {
		return protocol.Job{}, err
	}
	if job == nil || !c.caller.MaySeeJob(*job) {
		return protocol.Job{}, protocol.Errorf(protocol.CodeJobNotFound, "no job %q", c.target).
			WithHint("jobs.list shows those of the last seven days that you may see")
	}
	return *job, nil
}

func (s *jobs) find(ctx context.Context, id string) (*protocol.Job, error) {
	if own := s.local(id); own != nil {
		return new(own.snapshot()), nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, journalPatience, errNoJournal)
	defer cancel()
	if state := s.journal.State(id); state == "" || state == protocol.JobRunning {
		if err := s.journal.Sync(ctx); err != nil {
			return nil, err
		}
	}
	return s.journal.Get(ctx, id)
}

// cancel reaches another replica's job through the journal, which every replica reads.
func (s *jobs) cancel(ctx context.Context, c *command, scope protocol.Scope) (protocol.Job, error) {
	job, err := s.get(ctx, c, scope)
	if err == nil {
		err = c.caller.MayRun(job)
	}
	if err != nil || job.State != protocol.JobRunning {
		return job, err
	}
	own, patience := s.local(job.Job), journalPatience
	if own != nil {
		own.cancel(&c.userID) // this needs no broker, and the job's end will record it
		patience = cancelPatience
	}
	recording, stopRecording := context.WithTimeoutCause(ctx, patience, errNoJournal)
	defer stopRecording()
	if err := s.journal.Cancel(recording, job.Job, c.userID); err != nil && own == nil {
		return job, err
	}
	settling, stopSettling := context.WithTimeout(ctx, cancelPatience)
	defer stopSettling()
	_ = s.await(settling, job.Job, func(protocol.Counts) {})
	return s.get(ctx, c, scope)
}
