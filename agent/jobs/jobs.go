// Package jobs gives each command that changes a queue an id and a record, and sees to it that it runs once.
// It also keeps the plans of dry runs.
//
// The record is a list of entries in a Store: the journal, which replicas share, or
// memory. The store's order settles every race: of two jobs with one key, one starts.
package jobs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/warrener/warrener/agent/shutdown"
	"github.com/warrener/warrener/protocol"
)

// storePatience is how long a command waits for the store before it is refused.
const storePatience = 30 * time.Second

var errNoStore = protocol.Errorf(protocol.CodeBrokerUnavailable, "the journal did not answer in time").
	WithHint("nothing ran; check the broker's alarms and the agent's log")

// Config is what Jobs need.
type Config struct {
	History History
	Stages  *shutdown.Stages
	// Announce is told of each start, and of each end that this process was the first to record. It must not block.
	Announce func(protocol.Job)
	Log      *slog.Logger
}

// Jobs runs this process's jobs and answers for those of all replicas.
type Jobs struct {
	Config
	planBudget planBudget

	mutex   sync.Mutex
	running map[string]*Run // from before a job's start is written until after its end is
}

// New returns Jobs of which none is running.
func New(config Config) *Jobs {
	return &Jobs{Config: config, planBudget: planBudget{byCaller: map[string]int{}}, running: map[string]*Run{}}
}

// Command asks for a job.
type Command struct {
	// ID is the id that the job gets, if it starts.
	ID            string
	Spec          *protocol.Spec
	Caller        string
	Vhost, Target string
	Request       any
	// Broker is the address that the request's to_broker stands for, so that no plan follows the name to another.
	Broker string
	// Queue is what a command about another job works on.
	Queue string
	// MessageID, if set, makes every command of this caller with the same one stand for one job.
	MessageID string
	// Delivery, if set, recognises the very message that carried the command, should it come again.
	Delivery Digest
}

// Describe returns the job that c would start now.
func (s *Jobs) Describe(c Command) protocol.Job {
	job := protocol.JobOf(c.Request)
	job.Job, job.State, job.Caller, job.Method = c.ID, protocol.JobRunning, c.Caller, c.Spec.Name
	job.Vhost, job.Target, job.Instance, job.Started = c.Vhost, c.Target, s.History.Instance, *protocol.At(time.Now())
	job.Queue = c.Queue
	return abridge(job)
}

// Start records a job's start and returns its Run, which the caller must finish and close.
// If c stands for an earlier job, it returns that job's id instead.
func (s *Jobs) Start(c Command) (run *Run, earlierID string, err error) {
	if err := context.Cause(s.Stages.Jobs); err != nil {
		return nil, "", err
	}
	identity := identify(c)
	ctx, cancel := withPatience(s.Stages.Commands)
	defer cancel()
	if err := s.checkPlan(ctx, c); err != nil {
		// A message_id stands for its job long after the job's plan has expired.
		earlierID, repeatErr := s.find(ctx, c, Identity{Key: identity.Key})
		if earlierID != "" {
			err = repeatErr
		}
		return nil, earlierID, err
	}
	run = s.newRun(s.Describe(c))
	earlier, err := s.History.Start(ctx, run.snapshot(), identity)
	if err != nil {
		run.Close()
		return nil, "", err
	}
	if earlier != nil {
		run.Close()
		return nil, earlier.ID, checkRepeat(c, earlier)
	}
	s.Announce(run.snapshot())
	run.helpers.Go(func() { run.follow(identity) })
	return run, "", nil
}

// end records a job's end. Of all the replicas that may try, the one whose entry came first announces it.
func (s *Jobs) end(ctx context.Context, job protocol.Job, release Release) {
	switch first, err := s.History.End(ctx, job, release); {
	case err != nil:
		s.Log.Warn("could not record the end of a job", "job", job.Job, "state", job.State, "error", err)
	case first:
		s.Announce(abridge(job))
	}
}

// local returns a job that this process is running, or nil.
func (s *Jobs) local(id string) *Run {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.running[id]
}

// Count is how many jobs this process is running.
func (s *Jobs) Count() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.running)
}

func withPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, storePatience, errNoStore)
}
