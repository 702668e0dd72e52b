package jobs

import (
	"context"

	"github.com/warrener/warrener/protocol"
)

// Recall is Get, but without an agent it also finds the jobs of the user's earlier processes. That is how a move can be undone.
func (s *Jobs) Recall(ctx context.Context, id string) (*protocol.Job, error) {
	job, err := s.Get(ctx, id)
	files, inFiles := s.History.Store.(*Files)
	if job != nil || err != nil || !inFiles {
		return job, err
	}
	e, _ := files.readEntry(files.recordPath(id)) // An undo can do without a record that is damaged.
	if e == nil || e.Job == nil {
		return nil, nil
	}
	if e.Kind != KindEnd { // If its process lives, it has the lock that an undo waits for.
		return new(abandoned(*e.Job)), nil
	}
	return e.Job, nil
}

// record keeps a job's start or end for Recall. A full disk must not stop the job, so a failure is ignored.
func (f *Files) record(e *Entry) {
	if e.Job == nil {
		return
	}
	if text, err := protocol.JSON.Marshal(e); err == nil {
		_ = f.write(f.recordPath(e.ID), text, false)
	}
}

func (f *Files) recordPath(id string) string { return f.path(Sum("record", id), keyFile) }
