package journal

import (
	"slices"
	"time"
	"unique"

	"github.com/warrener/warrener/protocol"
)

const (
	// Retention is how long a job, and so its message_id, is remembered.
	Retention = 7 * 24 * time.Hour
	// maxJobs is more than the stream's size limit has room for.
	maxJobs = 600_000
	// cachedJobs is how many of the last jobs to end are kept whole. Others are read from the stream when asked for.
	cachedJobs = 256
)

// index is what the entries read so far add up to. It does no I/O, and every
// replica that applies the same entries reaches the same verdicts.
type index struct {
	order   []*record // as their first entries came
	byID    map[string]*record
	byKey   map[Digest]*record
	running map[*record]chan struct{} // closed and replaced at each change
	cached  []*record
}

// record is the little that is kept of every job.
type record struct {
	Identity
	id      string
	subject unique.Handle[subject]
	state   unique.Handle[protocol.JobState]
	started int64         // Unix seconds
	offset  int64         // of the entry that has the whole job
	job     *protocol.Job // replaced, never changed; nil once it has left the cache
	guessed bool          // ended by another replica than its owner
}

// subject is what decides who may see a job.
type subject struct{ caller, method, vhost, target, toQueue string }

func (s subject) job() protocol.Job {
	return protocol.Job{Caller: s.caller, Method: s.method, Vhost: s.vhost, Target: s.target, ToQueue: s.toQueue}
}

// verdict is what came of an entry.
type verdict struct {
	counted bool    // it started or ended its job
	earlier *record // it is a start, and this job had its key first
}

func newIndex() *index {
	return &index{byID: map[string]*record{}, byKey: map[Digest]*record{}, running: map[*record]chan struct{}{}}
}

func (x *index) apply(e *entry, offset int64) verdict {
	r := x.byID[e.ID]
	_, running := x.running[r]
	switch {
	case e.Kind == kindStart && r == nil:
		if earlier := x.holder(e.Key, e.At.Time); earlier != nil {
			return verdict{earlier: earlier}
		}
		r = x.add(e)
		r.offset, r.job, x.running[r] = offset, e.Job, make(chan struct{})
		return verdict{counted: true}
	case e.Kind == kindProgress && running:
		x.update(r, func(job *protocol.Job) { job.Result = e.Counts })
	case e.Kind == kindCancel && running && r.job.CancelledBy == nil:
		x.update(r, func(job *protocol.Job) { job.CancelledBy = &e.By })
	case e.Kind == kindEnd && r == nil: // its start has left the stream
		x.end(x.add(e), e, offset)
		return verdict{counted: true}
	// The owner knows better than a replica that took it for dead.
	case e.Kind == kindEnd && (running || r.guessed && e.Instance == e.Job.Instance):
		x.end(r, e, offset)
		return verdict{counted: running}
	}
	return verdict{}
}

// holder returns the job that has key at a given time.
func (x *index) holder(key Digest, at time.Time) *record {
	if r := x.byKey[key]; r != nil && !r.expired(at) {
		return r
	}
	return nil
}

func (r *record) expired(at time.Time) bool {
	return r.state.Value() != protocol.JobRunning && at.Sub(time.Unix(r.started, 0)) > Retention
}

func (x *index) add(e *entry) *record {
	job := e.Job
	r := &record{
		Identity: e.Identity, id: e.ID, started: job.Started.Unix(), state: unique.Make(protocol.JobRunning),
		subject: unique.Make(subject{job.Caller, job.Method, job.Vhost, job.Target, job.ToQueue}),
	}
	x.order, x.byID[r.id] = append(x.order, r), r
	if r.Key != (Digest{}) && x.holder(r.Key, e.At.Time) == nil {
		x.byKey[r.Key] = r
	}
	return r
}

func (x *index) update(r *record, change func(*protocol.Job)) {
	job := *r.job
	change(&job)
	close(x.running[r])
	r.job, x.running[r] = &job, make(chan struct{})
}

func (x *index) end(r *record, e *entry, offset int64) {
	if changed, running := x.running[r]; running {
		close(changed)
		delete(x.running, r)
	}
	r.offset, r.job, r.state, r.guessed = offset, e.Job, unique.Make(e.Job.State), e.Instance != e.Job.Instance
	if e.Released {
		x.freeKey(r)
	}
	if x.cached = append(x.cached, r); len(x.cached) > cachedJobs {
		x.cached[0].job = nil
		x.cached = x.cached[1:]
	}
}

func (x *index) freeKey(r *record) {
	if x.byKey[r.Key] == r {
		delete(x.byKey, r.Key)
	}
}

// prune forgets the jobs that the stream no longer has to keep.
func (x *index) prune(now time.Time) {
	excess := len(x.order) - maxJobs
	x.order = slices.DeleteFunc(x.order, func(r *record) bool {
		if _, running := x.running[r]; running || excess <= 0 && !r.expired(now) {
			return false
		}
		excess--
		delete(x.byID, r.id)
		x.freeKey(r)
		return true
	})
}
