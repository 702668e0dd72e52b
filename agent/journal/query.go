package journal

import (
	"context"
	"maps"
	"slices"
	"time"
	"unique"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// syncTimeout ends the wait for the newest entries; an answer is then a little stale.
	syncTimeout = 2 * time.Second
	// lookupPrefetch is also how far reading on is cheaper than starting anew.
	lookupPrefetch = 64
	// redeliveryWindow is longer than a command can stay in its queue.
	redeliveryWindow = 2 * time.Minute
)

// Sync waits until the index has what any replica recorded before the call.
// It writes nothing, so no amount of asking pushes jobs out of the stream.
func (j *Journal) Sync(ctx context.Context) error {
	if err := await(ctx, j.replayed); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	for tip := j.tip(ctx); ; {
		j.mutex.Lock()
		if j.advanced == nil {
			j.advanced = make(chan struct{})
		}
		next, advanced := j.next, j.advanced
		j.mutex.Unlock()
		if next > tip || await(ctx, advanced) != nil {
			return nil
		}
	}
}

func (j *Journal) lookUp(ctx context.Context, read func(*amqp.Channel) error) error {
	conn, err := j.lookups.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.AbortAfter(ctx, silence)()
	return broker.Explain(conn.WithChannel(read))
}

// Find returns the job that has this key, or else the recent job that this very delivery started.
func (j *Journal) Find(identity Identity) *Earlier {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	now := time.Now()
	if r := j.index.holder(identity.Key, now); r != nil {
		return &Earlier{r.id, r.Parameters}
	}
	for _, r := range slices.Backward(j.index.order) {
		if identity.Delivery == (Digest{}) || now.Sub(time.Unix(r.started, 0)) > redeliveryWindow {
			break
		}
		if r.Delivery == identity.Delivery {
			return &Earlier{r.id, r.Parameters}
		}
	}
	return nil
}

// Watch returns a running job and a channel that is closed when it changes; for any other, nils.
func (j *Journal) Watch(id string) (*protocol.Job, <-chan struct{}) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	r := j.index.byID[id]
	if changed, running := j.index.running[r]; running {
		return r.job, changed
	}
	return nil, nil
}

// State is a job's state, or empty if the index does not have it.
func (j *Journal) State(id string) protocol.JobState {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if r := j.index.byID[id]; r != nil {
		return r.state.Value()
	}
	return ""
}

// Running returns the jobs that have no end, or none while old entries are still being read.
func (j *Journal) Running() []protocol.Job {
	if !j.CaughtUp() {
		return nil
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	var jobs []protocol.Job
	for r := range j.index.running {
		jobs = append(jobs, *r.job)
	}
	return jobs
}

// Get returns a job, or nil if the journal does not have it.
func (j *Journal) Get(ctx context.Context, id string) (*protocol.Job, error) {
	var found []record
	j.mutex.Lock()
	if r := j.index.byID[id]; r != nil {
		found = append(found, *r)
	}
	j.mutex.Unlock()
	jobs, err := j.load(ctx, found)
	if len(jobs) == 0 {
		return nil, err
	}
	return &jobs[0], nil
}

// List returns up to limit jobs in a state (empty for any), newest first. wanted
// sees only a job's caller, method, vhost, target and to_queue, and must not block.
func (j *Journal) List(ctx context.Context, state protocol.JobState, limit int, wanted func(protocol.Job) bool) ([]protocol.Job, error) {
	var found []record
	answers := map[unique.Handle[subject]]bool{}
	j.mutex.Lock()
	for _, r := range slices.Backward(j.index.order) {
		if len(found) == limit {
			break
		}
		if state != "" && r.state.Value() != state {
			continue
		}
		if _, asked := answers[r.subject]; !asked {
			answers[r.subject] = wanted(r.subject.Value().job())
		}
		if answers[r.subject] {
			found = append(found, *r)
		}
	}
	j.mutex.Unlock()
	return j.load(ctx, found)
}

// load gives the whole job of each record, but for those that the stream has dropped.
func (j *Journal) load(ctx context.Context, records []record) ([]protocol.Job, error) {
	missing := map[int64]*record{}
	for i := range records {
		if r := &records[i]; r.job == nil {
			missing[r.offset] = r
		}
	}
	for offsets := slices.Sorted(maps.Keys(missing)); len(offsets) > 0; {
		err := j.lookUp(ctx, func(channel *amqp.Channel) error {
			entries, err := openCursor(channel, j.stream, offsets[0], lookupPrefetch)
			for near := true; near && err == nil; {
				var d *amqp.Delivery
				if d, err = entries.next(ctx); err != nil {
					break
				}
				offset := offsetOf(d)
				if r := missing[offset]; r != nil {
					if e := parse(d, j.user); e != nil && e.ID == r.id {
						r.job = e.Job
					}
				}
				passed, _ := slices.BinarySearch(offsets, offset+1)
				offsets = offsets[passed:]
				near = len(offsets) > 0 && offsets[0]-offset <= lookupPrefetch
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	jobs := make([]protocol.Job, 0, len(records))
	for _, r := range records {
		if r.job != nil {
			jobs = append(jobs, *r.job)
		}
	}
	return jobs, nil
}
