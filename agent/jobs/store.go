package jobs

import (
	"context"
	"slices"

	"github.com/warrener/warrener/protocol"
)

// Store keeps entries in one order, and applies them in that order to the Index that it was made with.
type Store interface {
	// Append records e and says what the index made of it. After an error e may yet be recorded.
	Append(ctx context.Context, e *Entry) (Verdict, error)
	// Sync waits until the index has what anyone recorded before the call.
	Sync(ctx context.Context) error
	// Read returns the entries at these ascending positions, but for those that the store has dropped.
	Read(ctx context.Context, positions []int64) (map[int64]*Entry, error)

	// SavePlan keeps data for at least PlanLifetime, and returns where.
	SavePlan(ctx context.Context, name Digest, data []byte) (position int64, err error)
	// LoadPlan returns up to limit bytes from the start of what was saved, or nil if the store does not have it.
	LoadPlan(ctx context.Context, name Digest, position int64, limit int) ([]byte, error)
}

// History is the record of all jobs, as one process reads and writes it.
type History struct {
	*Index
	Store    Store
	Instance string
}

// Start records a running job, unless an earlier one has one of its keys.
// After an error the job must not run, though it may yet appear in the history.
func (h History) Start(ctx context.Context, job protocol.Job, identity Identity) (*Earlier, error) {
	if len(identity.Keys()) > 0 {
		if err := h.AwaitCaughtUp(ctx); err != nil {
			return nil, err
		}
		if h.Find(identity) != nil {
			_ = h.Store.Sync(ctx) // another replica may just have freed the key
		}
		if earlier := h.Find(identity); earlier != nil {
			return earlier, nil
		}
	}
	verdict, err := h.append(ctx, &Entry{Kind: KindStart, ID: job.Job, Job: new(abridge(job)), Identity: identity})
	return verdict.Earlier, err
}

// Progress records a running job's counts.
func (h History) Progress(ctx context.Context, id string, counts protocol.Counts) error {
	_, err := h.append(ctx, &Entry{Kind: KindProgress, ID: id, Counts: abridgeCounts(&counts)})
	return err
}

// Cancel records that a user asked for a job to stop.
func (h History) Cancel(ctx context.Context, id, by string) error {
	_, err := h.append(ctx, &Entry{Kind: KindCancel, ID: id, By: by})
	return err
}

// End records a job's outcome, and reports whether that was its first end.
func (h History) End(ctx context.Context, job protocol.Job, release Release) (first bool, err error) {
	known, _ := h.lookUp(job.Job)
	verdict, err := h.append(ctx, &Entry{Kind: KindEnd, ID: job.Job, Job: new(abridge(job)), Identity: known.Identity, Release: release})
	return verdict.Counted, err
}

func (h History) append(ctx context.Context, e *Entry) (Verdict, error) {
	return h.Store.Append(ctx, e.Stamp(h.Instance))
}

// Get returns a job, or nil if the history does not have it.
func (h History) Get(ctx context.Context, id string) (*protocol.Job, error) {
	known, found := h.lookUp(id)
	if !found {
		return nil, nil
	}
	jobs, err := h.load(ctx, []record{known})
	if len(jobs) == 0 {
		return nil, err
	}
	return &jobs[0], nil
}

// List returns the jobs that q picks, newest first.
func (h History) List(ctx context.Context, q Query) ([]protocol.Job, error) {
	return h.load(ctx, h.newest(q))
}

// load gives the whole job of each record, but for those that the store has dropped.
func (h History) load(ctx context.Context, records []record) ([]protocol.Job, error) {
	var uncached []int64
	for _, r := range records {
		if r.job == nil {
			uncached = append(uncached, r.position)
		}
	}
	slices.Sort(uncached)
	entries, err := h.Store.Read(ctx, uncached)
	if err != nil {
		return nil, err
	}
	jobs := make([]protocol.Job, 0, len(records))
	for _, r := range records {
		if e := entries[r.position]; r.job == nil && e != nil && e.ID == r.id {
			r.job = e.Job
		}
		if r.job != nil {
			jobs = append(jobs, *r.job)
		}
	}
	return jobs, nil
}
