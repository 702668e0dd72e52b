package agent

import (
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

// reap ends the jobs that nobody is running. Every replica does so; the journal lets one end count.
func (s *jobs) reap(ctx context.Context) {
	absent := map[string]time.Time{}
	for pause.For(ctx, reapEvery) == nil {
		running := s.journal.Running()
		absent = s.callRoll(ctx, running, absent)
		for _, job := range running {
			since, isAbsent := absent[job.Instance]
			switch {
			case isAbsent && time.Since(since) >= absenceGrace:
				s.abandon(ctx, job, false)
			// Its start reached the stream after its command had given up.
			case job.Instance == s.instance && s.local(job.Job) == nil && s.journal.State(job.Job) == protocol.JobRunning:
				s.abandon(ctx, job, true)
			}
		}
	}
}

// callRoll says since when each of the jobs' owners has been known to be away.
func (s *jobs) callRoll(ctx context.Context, running []protocol.Job, before map[string]time.Time) map[string]time.Time {
	absent, asked := map[string]time.Time{}, map[string]bool{s.instance: true}
	for _, job := range running {
		if asked[job.Instance] {
			continue
		}
		asked[job.Instance] = true
		if present, err := s.locks.IsPresent(ctx, job.Instance); present || err != nil {
			continue
		}
		if absent[job.Instance] = before[job.Instance]; absent[job.Instance].IsZero() {
			absent[job.Instance] = time.Now()
		}
	}
	return absent
}

func (s *jobs) abandon(ctx context.Context, job protocol.Job, neverRan bool) {
	s.log.Warn("found a job that no agent is running", "job", job.Job, "owner", job.Instance)
	conclude(&job, job.Result, errAbandoned)
	if job.Result != nil {
		job.Result.Complete, job.Result.Stopped = false, string(protocol.CodeInterrupted)
	}
	s.end(ctx, job, neverRan)
}
