package jobs

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/warrener/warrener/protocol"
)

const (
	// endPatience is how long a job's reply waits for its end to be recorded.
	endPatience = 5 * time.Second
	// A job's counts are recorded less often as it ages, so that a long one does not fill the journal.
	firstRecording, slowestRecording = time.Second / 2, 10 * time.Second
)

var (
	errCancelled = protocol.Errorf(protocol.CodeCancelled, "the job was cancelled").WithHint("what it had done stays done")
	errAbandoned = protocol.Errorf(protocol.CodeInterrupted, "the job's process died or lost RabbitMQ; the counts are the last that it recorded").
			WithHint("no message is lost, but up to 1,000 that were under way may be both in the queue and at their destination; send a new command for the rest")
)

// Run is a job of this process.
type Run struct {
	jobs    *Jobs
	id      string
	ctx     context.Context
	stop    context.CancelCauseFunc
	helpers sync.WaitGroup

	mutex sync.Mutex
	state protocol.Job
}

func (s *Jobs) newRun(job protocol.Job) *Run {
	r := &Run{jobs: s, id: job.Job, state: job}
	r.ctx, r.stop = context.WithCancelCause(s.Stages.Jobs)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.running[r.id] = r
	return r
}

// Context ends when the job is cancelled or interrupted.
func (r *Run) Context() context.Context { return r.ctx }

// Report takes the counts so far. It does not block.
func (r *Run) Report(counts protocol.Counts) {
	r.update(func(job *protocol.Job) { job.Result = &counts })
}

// Finish records how the job ended; counts is nil if it never reached its queue.
// It returns after endPatience at most, and the recording then goes on until Close returns.
func (r *Run) Finish(counts *protocol.Counts, err *protocol.Error) {
	r.stop(nil)
	ended := r.update(func(job *protocol.Job) { conclude(job, counts, err) })
	recorded := make(chan struct{})
	r.helpers.Go(func() {
		defer close(recorded)
		r.jobs.end(r.jobs.Stages.Outbound, ended, releaseFor(counts, err))
	})
	select {
	case <-recorded:
	case <-time.After(endPatience):
	}
}

// Close waits until the job's end is recorded.
func (r *Run) Close() {
	r.stop(nil)
	r.helpers.Wait()
	r.jobs.mutex.Lock()
	defer r.jobs.mutex.Unlock()
	delete(r.jobs.running, r.id)
}

func (r *Run) update(change func(*protocol.Job)) protocol.Job {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change(&r.state)
	return r.state
}

func (r *Run) snapshot() protocol.Job { return r.update(func(*protocol.Job) {}) }

func (r *Run) cancel(by *string) {
	r.update(func(job *protocol.Job) {
		if job.CancelledBy == nil && job.State == protocol.JobRunning {
			job.CancelledBy = by
		}
	})
	r.stop(errCancelled)
}

// follow keeps a running job and the history in step: counts go in, and cancels come out.
func (r *Run) follow(identity Identity) {
	var written *protocol.Counts
	history, began := r.jobs.History, time.Now()
	for due := time.After(firstRecording); ; {
		recorded, changed := history.Watch(r.id)
		switch state := history.State(r.id); {
		case recorded != nil && recorded.CancelledBy != nil:
			r.cancel(recorded.CancelledBy)
		case state != protocol.JobRunning && state != "":
			r.stop(errAbandoned)
		}
		select {
		case <-r.ctx.Done():
			return
		case <-changed:
		case <-due:
			switch now := r.snapshot(); {
			case recorded == nil && history.CaughtUp(): // the journal was deleted
				_, _ = history.Start(r.ctx, now, identity)
			case now.Result != nil && !reflect.DeepEqual(now.Result, written):
				_ = history.Progress(r.ctx, r.id, *now.Result) // fails only when the job is over
				written = now.Result
			}
			due = time.After(min(firstRecording+time.Since(began)/60, slowestRecording))
		}
	}
}

// releaseFor frees the keys of a job that was refused before it took or sent a message, and whose caller
// is told to try again. After a passing refusal that is the same command; after unsupported_queue it is
// one with force, which has the same plan but needs a message_id of its own.
func releaseFor(counts *protocol.Counts, err *protocol.Error) Release {
	if err == nil {
		return Release{}
	}
	untouched := counts == nil || counts.Scanned+counts.Published+counts.InDoubt == 0
	switch err.Code {
	case protocol.CodeOverloaded, protocol.CodeQueueBusy:
		return Release{AllKeys: untouched}
	case protocol.CodeManagementUnavailable, protocol.CodeBrokerUnavailable, protocol.CodeInterrupted:
		return Release{AllKeys: counts == nil}
	case protocol.CodeUnsupportedQueue:
		return Release{PlanKey: untouched}
	default:
		return Release{}
	}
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
