package jobs

import (
	"context"
	"time"

	"github.com/warrener/warrener/protocol"
)

// cancelPatience is how long Cancel waits to be able to answer with the job's end.
const cancelPatience = 2 * time.Second

// List is History.List, up to date and with the present counts of this process's jobs.
func (s *Jobs) List(ctx context.Context, q Query) ([]protocol.Job, error) {
	ctx, cancel := withPatience(ctx)
	defer cancel()
	if err := s.History.Store.Sync(ctx); err != nil {
		return nil, err
	}
	found, err := s.History.List(ctx, q)
	for i, recorded := range found {
		if own := s.local(recorded.Job); own != nil && recorded.State == protocol.JobRunning {
			found[i].Result = own.snapshot().Result
		}
	}
	return found, err
}

// Get returns a job, or nil if there is none.
func (s *Jobs) Get(ctx context.Context, id string) (*protocol.Job, error) {
	if own := s.local(id); own != nil {
		return new(own.snapshot()), nil
	}
	ctx, cancel := withPatience(ctx)
	defer cancel()
	if state := s.History.State(id); state == "" || state == protocol.JobRunning {
		if err := s.History.Store.Sync(ctx); err != nil {
			return nil, err
		}
	}
	return s.History.Get(ctx, id)
}

// Cancel stops a running job, and waits a moment for it to settle.
// It reaches another replica's job through the store, which every replica reads.
func (s *Jobs) Cancel(ctx context.Context, id, by string) error {
	own, patience := s.local(id), storePatience
	if own != nil {
		own.cancel(&by) // this needs no broker, and the job's end will record it
		patience = cancelPatience
	}
	recording, stopRecording := context.WithTimeoutCause(ctx, patience, errNoStore)
	defer stopRecording()
	if err := s.History.Cancel(recording, id, by); err != nil && own == nil {
		return err
	}
	settling, stopSettling := context.WithTimeout(ctx, cancelPatience)
	defer stopSettling()
	_ = s.await(settling, id, func(protocol.Counts) {})
	return nil
}
