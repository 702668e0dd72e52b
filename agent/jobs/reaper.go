package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

const (
	reapEvery = time.Second
	// absenceGrace is longer than a replica's longest pause between attempts to reconnect.
	absenceGrace = 5 * time.Second
)

// Presence reports whether a replica is connected to the broker.
type Presence func(ctx context.Context, instance string) (bool, error)

// Reap ends the jobs that nobody is running, until ctx ends. Every replica does so; the store lets one end count.
func (s *Jobs) Reap(ctx context.Context, isPresent Presence) {
	absent := map[string]time.Time{}
	for pause.For(ctx, reapEvery) == nil {
		running := s.History.Running()
		absent = s.findAbsent(ctx, isPresent, running, absent)
		for _, job := range running {
			since, isAbsent := absent[job.Instance]
			switch {
			case isAbsent && time.Since(since) >= absenceGrace:
				s.abandon(ctx, job, false)
			// Its start reached the stream after its command had given up.
			case job.Instance == s.History.Instance && s.local(job.Job) == nil && s.History.State(job.Job) == protocol.JobRunning:
				s.abandon(ctx, job, true)
			}
		}
	}
}

// findAbsent says since when each of the jobs' owners has been known to be away.
func (s *Jobs) findAbsent(ctx context.Context, isPresent Presence, running []protocol.Job, before map[string]time.Time) map[string]time.Time {
	absent, asked := map[string]time.Time{}, map[string]bool{s.History.Instance: true}
	for _, job := range running {
		if asked[job.Instance] {
			continue
		}
		asked[job.Instance] = true
		if present, err := isPresent(ctx, job.Instance); present || err != nil {
			continue
		}
		absent[job.Instance] = before[job.Instance]
		if absent[job.Instance].IsZero() {
			absent[job.Instance] = time.Now()
		}
	}
	return absent
}

func (s *Jobs) abandon(ctx context.Context, job protocol.Job, neverRan bool) {
	s.Log.Warn("found a job that no agent is running", "job", job.Job, "owner", job.Instance)
	s.end(ctx, abandoned(job), Release{AllKeys: neverRan})
}

// abandoned returns a running job as ended by the death of its process.
func abandoned(job protocol.Job) protocol.Job {
	conclude(&job, job.Result, errAbandoned)
	// It may be days before anyone notices, so the present says nothing of how long the job ran.
	job.LastSeen = cmp.Or(job.LastSeen, &job.Started)
	job.Ended = job.LastSeen
	if job.Result != nil {
		job.Result.Waiting, job.Result.WaitingUntil = "", nil
		job.Result.Complete, job.Result.Stopped = false, string(protocol.CodeInterrupted)
	}
	return job
}
