package jobs

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/warrener/warrener/protocol"
)

const (
	// Retention is how long a job, and so its message_id, is remembered.
	Retention = 7 * 24 * time.Hour
	// maxJobs is more than the journal's size limit has room for.
	maxJobs = 600_000
	// cachedJobs is how many of the last jobs to end are kept whole. Others are read from the store when asked for.
	cachedJobs = 256
	pruneEvery = time.Minute
)

// Index is what the entries read so far add up to. It does no I/O, and every
// replica that applies the same entries reaches the same verdicts. It is safe for concurrent use.
type Index struct {
	*CatchingUp

	mutex   sync.Mutex
	pruned  time.Time
	order   []*record // as their first entries came
	byID    map[string]*record
	byKey   map[Digest]*record
	running map[*record]chan struct{} // closed and replaced at each change
	cached  []*record
}

// record is the little that is kept of every job.
type record struct {
	Identity
	id       string
	subject  unique.Handle[subject]
	state    unique.Handle[protocol.JobState]
	started  int64         // Unix nanoseconds
	position int64         // of the entry that has the whole job
	job      *protocol.Job // replaced, never changed; nil once it has left the cache
	guessed  bool          // ended by another replica than its owner
}

// subject is what decides who may see a job, and which filters find it. Jobs that are alike share one.
type subject struct {
	caller, method, vhost, target, queue, toQueue, toVhost, toBroker string
	// reached has the queues that got its copies, each ended by a line break, which no queue's name can have.
	reached string
}

func subjectOf(job *protocol.Job) unique.Handle[subject] {
	var reached strings.Builder
	if job.Result != nil {
		for _, queue := range slices.Sorted(maps.Keys(job.Result.Destinations)) {
			reached.WriteString(queue + "\n")
		}
	}
	return unique.Make(subject{job.Caller, job.Method, job.Vhost, job.Target, job.Queue, job.ToQueue, job.ToVhost, job.ToBroker, reached.String()})
}

func (s subject) job() protocol.Job {
	counts := protocol.NewCounts()
	counts.Reach(strings.FieldsFunc(s.reached, func(r rune) bool { return r == '\n' }))
	return protocol.Job{
		Caller: s.caller, Method: s.method, Vhost: s.vhost, Target: s.target, Queue: s.queue,
		ToQueue: s.toQueue, ToVhost: s.toVhost, ToBroker: s.toBroker, Result: &counts,
	}
}

// Verdict is what came of an entry.
type Verdict struct {
	Counted bool     // it started or ended its job
	Earlier *Earlier // it is a start, and this job had one of its keys first
}

// Earlier is the job that a repeated command stands for.
type Earlier struct {
	ID string
	Identity
}

// NewIndex returns an index that has no entries and has not caught up.
func NewIndex() *Index {
	x := &Index{CatchingUp: NewCatchingUp()}
	x.Reset()
	return x
}

// MarkCaughtUp tells the index that it has all that its store held at the start.
func (x *Index) MarkCaughtUp() {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.prune(time.Now())
	x.CatchingUp.MarkCaughtUp()
}

// Reset forgets every job.
func (x *Index) Reset() {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.order, x.cached = nil, nil
	x.byID, x.byKey, x.running = map[string]*record{}, map[Digest]*record{}, map[*record]chan struct{}{}
}

// Apply takes in the next entry. Its position is what Store.Read finds it by.
func (x *Index) Apply(e *Entry, position int64) Verdict {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if now := time.Now(); now.Sub(x.pruned) > pruneEvery {
		x.prune(now)
		x.pruned = now
	}
	r := x.byID[e.ID]
	_, running := x.running[r]
	switch {
	case e.Kind == KindStart && r == nil:
		if earlier := x.holder(e.At.Time, e.Keys()...); earlier != nil {
			return Verdict{Earlier: earlier.earlier()}
		}
		r = x.add(e)
		r.position, r.job, x.running[r] = position, e.Job, make(chan struct{})
		return Verdict{Counted: true}
	case e.Kind == KindProgress && running:
		x.update(r, func(job *protocol.Job) { job.Result, job.LastSeen = e.Counts, new(e.At) })
	case e.Kind == KindCancel && running && r.job.CancelledBy == nil:
		x.update(r, func(job *protocol.Job) { job.CancelledBy = &e.By })
	case e.Kind == KindEnd && r == nil: // its start has left the store
		x.end(x.add(e), e, position)
		return Verdict{Counted: true}
	// The owner knows better than a replica that took it for dead.
	case e.Kind == KindEnd && (running || r.guessed && e.Instance == e.Job.Instance):
		x.end(r, e, position)
		return Verdict{Counted: running}
	}
	return Verdict{}
}

// holder returns the job that has the first taken one of the keys at a given time.
func (x *Index) holder(at time.Time, keys ...Digest) *record {
	for _, key := range keys {
		if r := x.byKey[key]; r != nil && !r.expired(at) {
			return r
		}
	}
	return nil
}

func (r *record) earlier() *Earlier { return &Earlier{r.id, r.Identity} }

func (r *record) expired(at time.Time) bool {
	return r.state.Value() != protocol.JobRunning && at.Sub(time.Unix(0, r.started)) > Retention
}

func (x *Index) add(e *Entry) *record {
	job := e.Job
	r := &record{
		Identity: e.Identity, id: e.ID, started: job.Started.UnixNano(), state: unique.Make(protocol.JobRunning),
		subject: subjectOf(job),
	}
	x.order, x.byID[r.id] = append(x.order, r), r
	for _, key := range r.Keys() {
		if x.holder(e.At.Time, key) == nil {
			x.byKey[key] = r
		}
	}
	return r
}

func (x *Index) update(r *record, change func(*protocol.Job)) {
	job := *r.job
	change(&job)
	close(x.running[r])
	r.job, r.subject, x.running[r] = &job, subjectOf(&job), make(chan struct{})
}

func (x *Index) end(r *record, e *Entry, position int64) {
	if changed, running := x.running[r]; running {
		close(changed)
		delete(x.running, r)
	}
	r.position, r.job, r.state, r.guessed = position, e.Job, unique.Make(e.Job.State), e.Instance != e.Job.Instance
	r.subject = subjectOf(e.Job)
	switch {
	case e.AllKeys:
		x.free(r, r.Keys()...)
	case e.PlanKey:
		x.free(r, r.Plan)
	}
	x.cached = append(x.cached, r)
	if len(x.cached) > cachedJobs {
		x.cached[0].job = nil
		x.cached = x.cached[1:]
	}
}

func (x *Index) free(r *record, keys ...Digest) {
	for _, key := range keys {
		if x.byKey[key] == r {
			delete(x.byKey, key)
		}
	}
}

// prune forgets the jobs that the store no longer has to keep.
func (x *Index) prune(now time.Time) {
	excess := len(x.order) - maxJobs
	x.order = slices.DeleteFunc(x.order, func(r *record) bool {
		if _, running := x.running[r]; running || excess <= 0 && !r.expired(now) {
			return false
		}
		excess--
		delete(x.byID, r.id)
		x.free(r, r.Keys()...)
		return true
	})
}
