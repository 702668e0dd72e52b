package agent

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/warrener/warrener/agent/journal"
	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/protocol"
)

const (
	// journalPatience is how long a command waits for the journal before it is refused.
	journalPatience = 30 * time.Second
	// endPatience is how long a job's reply waits for its end to be recorded.
	endPatience = 5 * time.Second
	// A job's counts are recorded less often as it ages, so that a long one does not fill the journal.
	firstRecording, slowestRecording = time.Second / 2, 10 * time.Second
)

var (
	errNoJournal = protocol.Errorf(protocol.CodeBrokerUnavailable, "the journal stream did not answer in time").
			WithHint("nothing ran; check the broker's alarms and the agent's log")
	errCancelled = protocol.Errorf(protocol.CodeCancelled, "the job was cancelled").WithHint("what it had done stays done")
	errAbandoned = protocol.Errorf(protocol.CodeInterrupted, "the job's agent died or lost RabbitMQ; the counts are the last that it recorded").
			WithHint("what was done stays done; send a new command for the rest")
)

// jobs runs this replica's jobs and answers for those of all.
type jobs struct {
	instance string
	journal  *journal.Journal
	locks    *lock.Locks
	events   *events
	metrics  *metrics
	log      *slog.Logger

	mutex   sync.Mutex
	running map[string]*job // from before a job's start is written until after its end is
}

// job is a job of this replica.
type job struct {
	stop  context.CancelCauseFunc
	mutex sync.Mutex
	state protocol.Job
}

// operation does a job's work.
type operation func(ctx context.Context, progress func(protocol.Counts)) outcome

func (j *job) update(change func(*protocol.Job)) protocol.Job {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	change(&j.state)
	return j.state
}

func (j *job) snapshot() protocol.Job { return j.update(func(*protocol.Job) {}) }

func (j *job) cancel(by *string) {
	j.update(func(state *protocol.Job) {
		if state.CancelledBy == nil && state.State == protocol.JobRunning {
			state.CancelledBy = by
		}
	})
	j.stop(errCancelled)
}

// run records a job's start, does its work, records its end and replies.
// A command that stands for an earlier job gets that job's outcome instead.
func (s *jobs) run(life lifetimes, c *command, talk *conversation, work operation) outcome {
	identity, err := identify(c)
	if err != nil {
		return failed(err)
	}
	if c.redelivered {
		return s.redelivered(life.commands, c, identity, talk)
	}
	ctx, stop := context.WithCancelCause(life.jobs)
	defer stop(nil)
	id := c.call.ID
	j := &job{stop: stop, state: describeJob(c, s.instance)}
	s.track(id, j)
	defer s.track(id, nil)

	starting, cancel := context.WithTimeoutCause(life.commands, journalPatience, errNoJournal)
	defer cancel()
	if ctx.Err() != nil {
		return failed(context.Cause(ctx))
	}
	switch earlier, err := s.journal.Start(starting, j.snapshot(), identity); {
	case err != nil:
		return failed(err)
	case earlier != nil:
		s.track(id, nil)
		return s.repeat(life.commands, c, identity, earlier, talk)
	}
	c.job = id
	s.announce(j.snapshot())
	talk.expect(id)

	var helpers sync.WaitGroup
	defer helpers.Wait()
	if c.detached() {
		talk.finish(accepted(id))
	}
	helpers.Go(func() { s.follow(ctx, j, identity) })
	result := work(ctx, func(counts protocol.Counts) {
		counts.Job = id
		j.update(func(state *protocol.Job) { state.Result = &counts })
		talk.report(counts)
	})
	stop(nil)
	if result.counts != nil {
		result.counts.Job = id
	}
	ended := j.update(func(state *protocol.Job) { conclude(state, result.counts, result.err) })

	recorded := make(chan struct{})
	helpers.Go(func() {
		defer close(recorded)
		s.end(life.outbound, ended, putOff(result))
	})
	select {
	case <-recorded:
	case <-time.After(endPatience):
	}
	talk.finish(result)
	return result
}

func accepted(id string) outcome {
	return outcome{status: protocol.StatusAccepted, result: protocol.Accepted{Job: id}}
}

// putOff reports whether a job was refused for a passing reason before it took or sent
// a message. Its caller is told to send it again, so its message_id stays free.
func putOff(result outcome) bool {
	if result.err == nil {
		return false
	}
	switch counts := result.counts; result.err.Code {
	case protocol.CodeOverloaded, protocol.CodeQueueBusy:
		return counts == nil || counts.Scanned+counts.Published+counts.InDoubt == 0
	case protocol.CodeManagementUnavailable, protocol.CodeBrokerUnavailable, protocol.CodeInterrupted:
		return counts == nil
	default:
		return false
	}
}

func describeJob(c *command, instance string) protocol.Job {
	job := protocol.Job{
		Job: c.call.ID, State: protocol.JobRunning, Caller: c.userID, Method: c.spec.Name, Vhost: c.vhost, Target: c.target,
		Instance: instance, Started: *protocol.At(time.Now()),
	}
	job.Selection, _ = protocol.SelectionOf(c.request)
	switch request := c.request.(type) {
	case protocol.MoveRequest:
		job.ToQueue, job.ToExchange, job.ToRoutingKey = request.ToQueue, request.ToExchange, request.ToRoutingKey
	case protocol.RequeueRequest:
		job.ToQueue = request.ToQueue
	case protocol.PublishRequest:
		job.ToQueue = request.ToQueue
	}
	return journal.Abridge(job)
}

func conclude(job *protocol.Job, counts *protocol.Counts, err *protocol.Error) {
	job.Ended, job.Result, job.Error = protocol.At(time.Now()), nil, err
	if counts != nil {
		job.Result = new(*counts) // a pointer into a result would keep its messages alive
	}
	switch {
	case err == nil:
		job.State = protocol.JobDone
	case err.Code == protocol.CodeCancelled:
		job.State = protocol.JobCancelled
	case err.Code == protocol.CodeInterrupted:
		job.State = protocol.JobInterrupted
	default:
		job.State = protocol.JobFailed
	}
}

// follow keeps a running job and the journal in step: counts go in, and cancels come out.
func (s *jobs) follow(ctx context.Context, j *job, identity journal.Identity) {
	var written *protocol.Counts
	id, began := j.snapshot().Job, time.Now()
	for due := time.After(firstRecording); ; {
		recorded, changed := s.journal.Watch(id)
		switch state := s.journal.State(id); {
		case recorded != nil && recorded.CancelledBy != nil:
			j.cancel(recorded.CancelledBy)
		case state != protocol.JobRunning && state != "":
			j.stop(errAbandoned)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-due:
			switch now := j.snapshot(); {
			case recorded == nil && s.journal.CaughtUp(): // the stream was deleted
				_, _ = s.journal.Start(ctx, now, identity)
			case now.Result != nil && !reflect.DeepEqual(now.Result, written):
				_ = s.journal.Progress(ctx, id, *now.Result) // fails only when the job is over
				written = now.Result
			}
			due = time.After(min(firstRecording+time.Since(began)/60, slowestRecording))
		}
	}
}

// end records a job's end. Of all the replicas that may try, the one whose entry came first announces it.
func (s *jobs) end(ctx context.Context, job protocol.Job, released bool) {
	switch first, err := s.journal.End(ctx, job, released); {
	case err != nil:
		s.log.Warn("could not record the end of a job", "job", job.Job, "state", job.State, "error", err)
	case first:
		s.announce(job)
	}
}

func (s *jobs) announce(job protocol.Job) {
	if job.State != protocol.JobRunning {
		s.metrics.jobs.WithLabelValues(string(job.State)).Inc()
	}
	s.events.announce(journal.Abridge(job))
}

// track adds a job to the running ones, or with nil removes it.
func (s *jobs) track(id string, j *job) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.running[id] = j; j == nil {
		delete(s.running, id)
	}
}

func (s *jobs) local(id string) *job {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.running[id]
}

func (s *jobs) count() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.running)
}
