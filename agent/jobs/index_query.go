package jobs

import (
	"slices"
	"time"
	"unique"

	"github.com/warrener/warrener/protocol"
)

// redeliveryWindow is longer than a command can stay in its queue.
const redeliveryWindow = 2 * time.Minute

// Find returns the job that has one of these keys, or else the recent job that this very delivery started.
func (x *Index) Find(identity Identity) *Earlier {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	now := time.Now()
	if r := x.holder(now, identity.Keys()...); r != nil {
		return r.earlier()
	}
	for _, r := range slices.Backward(x.order) {
		if identity.Delivery == (Digest{}) || now.Sub(time.Unix(0, r.started)) > redeliveryWindow {
			break
		}
		if r.Delivery == identity.Delivery {
			return r.earlier()
		}
	}
	return nil
}

// Watch returns a running job and a channel that is closed when it changes; for any other, nils.
func (x *Index) Watch(id string) (*protocol.Job, <-chan struct{}) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	r := x.byID[id]
	if changed, running := x.running[r]; running {
		return r.job, changed
	}
	return nil, nil
}

// State is a job's state, or empty if the index does not have it.
func (x *Index) State(id string) protocol.JobState {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if r := x.byID[id]; r != nil {
		return r.state.Value()
	}
	return ""
}

// Running returns the jobs that have no end, or none while old entries are still being read.
func (x *Index) Running() []protocol.Job {
	if !x.CaughtUp() {
		return nil
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	var jobs []protocol.Job
	for r := range x.running {
		jobs = append(jobs, *r.job)
	}
	return jobs
}

// lookUp returns a copy of a job's record.
func (x *Index) lookUp(id string) (r record, found bool) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if known := x.byID[id]; known != nil {
		return *known, true
	}
	return record{}, false
}

// Query picks jobs. A State, Since or Until that is zero leaves none out.
type Query struct {
	State        protocol.JobState
	Since, Until time.Time
	Limit        int
	// Wanted sees only a job's caller, its method, and where its messages came from and went. It must not block.
	Wanted func(protocol.Job) bool
}

// newest returns copies of the records that q picks.
func (x *Index) newest(q Query) []record {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	var found []record
	answers := map[unique.Handle[subject]]bool{}
	for _, r := range slices.Backward(x.order) {
		if len(found) == q.Limit {
			break
		}
		started := time.Unix(0, r.started)
		if q.State != "" && r.state.Value() != q.State || started.Before(q.Since) || !q.Until.IsZero() && started.After(q.Until) {
			continue
		}
		if _, asked := answers[r.subject]; !asked {
			answers[r.subject] = q.Wanted(r.subject.Value().job())
		}
		if answers[r.subject] {
			found = append(found, *r)
		}
	}
	return found
}
