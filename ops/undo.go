package ops

import (
	"context"
	"errors"
	"time"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

var everything = protocol.Selection{All: true}

// Undo puts back what the call's earlier job took from its queue. A repeat finds nothing left, and does nothing.
func (m *Messages) Undo(ctx context.Context, call Call, request protocol.UndoRequest) (protocol.Counts, error) {
	earlier := call.Earlier
	if request.ToQueue != "" && request.ToQueue != earlier.Queue {
		return protocol.Counts{}, protocol.Errorf(protocol.CodeBadRequest, "job %s took its messages from %q, and an undo puts them back there", earlier.ID, earlier.Queue).
			WithHint("leave out `to_queue`")
	}
	if earlier.Trash != nil {
		return m.restore(ctx, call, request)
	}
	job := earlier.Record
	switch {
	case job.Result != nil && job.Result.Permanent:
		return protocol.Counts{}, cannotUndo("job %s was permanent, so nothing of it was kept", job.Job)
	case job.Result != nil && job.Result.UndoUntil != nil:
		return protocol.Counts{}, errTrashGone(job.Job, *job.Result.UndoUntil)
	case job.Method == protocol.MessagesMove.Name && job.Edited == nil:
		return m.takeBack(ctx, call, request)
	case job.Method != protocol.MessagesDelete.Name && (job.Edited == nil || job.Method == protocol.MessagesCopy.Name):
		return protocol.Counts{}, cannotUndo("job %s was a `%s`; only a delete, an edit and a move can be undone", job.Job, job.Method)
	case job.State == protocol.JobRunning:
		return protocol.Counts{}, errStillRunning(job.Job)
	case job.Result != nil && job.Result.Removed > 0:
		return protocol.Counts{}, cannotUndo("job %s has left no trash", job.Job)
	}
	return nothingToUndo(request), nil
}

func nothingToUndo(request protocol.UndoRequest) protocol.Counts {
	counts := protocol.NewCounts()
	counts.Complete, counts.DryRun, counts.Hint = true, request.DryRun, "The job removed nothing."
	return counts
}

// restore sends a job's trash back to its queue. The empty trash queue stays until it expires, so that a repeat knows the job.
func (m *Messages) restore(ctx context.Context, call Call, request protocol.UndoRequest) (protocol.Counts, error) {
	kept := call.Earlier.Trash
	if request.FromQueue != "" {
		return protocol.Counts{}, protocol.Errorf(protocol.CodeBadRequest, "`from_queue` is for a plain move, and job %s has its messages in the trash", kept.Job)
	}
	call.Target = kept.TrashQueue
	counts, err := m.read(ctx, call, everything, request.Run, forwarding, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		return op.sendBack(ctx, m, kept.Vhost, kept.Queue, func(taken *message.Message) (message.Copy, string) {
			return taken.Copy(), taken.RoutingKey
		})
	})
	switch expired := time.Now().After(kept.UndoUntil.Time); {
	case expired && !counts.Begun() && errors.Is(err, protocol.CodeQueueNotFound), expired && err == nil && counts.Scanned == 0:
		return protocol.Counts{}, errTrashGone(kept.Job, kept.UndoUntil)
	case err != nil:
	case counts.Scanned == 0:
		counts.Hint = "The job's trash is empty: it has been undone or emptied before."
	case expired:
		counts.Hint = "The trash's time was up at " + kept.UndoUntil.Format(time.RFC3339) + ", so the job's first messages may have expired from it."
	case kept.Method != protocol.MessagesDelete.Name:
		counts.Hint = "These are the originals. Their edited copies stay where the job sent them."
	}
	return counts, err
}

// sendBack moves the task's matches to the queue that an earlier job took them from, in a vhost of home.
// asBefore gives each as it was there, with its routing key.
func (o *operation) sendBack(ctx context.Context, home *Messages, vhost, queue string, asBefore func(*message.Message) (message.Copy, string)) (protocol.Counts, error) {
	if !o.dryRun {
		// The earlier job has this lock for as long as it runs.
		held, unlock, err := home.config.Locks.Lock(ctx, vhost, queue)
		if err != nil {
			return protocol.Counts{}, err
		}
		defer unlock()
		ctx = held
	}
	if err := o.sendTo(ctx, home, vhost); err != nil {
		return protocol.Counts{}, err
	}
	o.use.Rights, o.use.Locks = wayBack{}, wayBack{}
	t, err := newTransfer(ctx, o, true, protocol.Edit{}, protocol.Pacing{})
	if err != nil {
		return protocol.Counts{}, err
	}
	if _, err := t.to.ToQueue(ctx, queue, queue); err != nil {
		return protocol.Counts{}, withWayOn(err)
	}
	// A login that may use only this queue and Warrener's own names can delete, and so must be able to undo that.
	err = t.to.RehearseQueue(ctx, queue, false)
	lacksDefaultExchange := errors.Is(err, protocol.CodeForbidden)
	if lacksDefaultExchange {
		_, err = t.to.ExchangeTo(ctx, queue, "")
	}
	if err != nil {
		return protocol.Counts{}, err
	}
	conn, err := t.to.Conn(ctx)
	if err != nil {
		return protocol.Counts{}, err
	}
	dropsCycles := !conn.AtLeast(4, 0)
	counts, err := t.run(ctx, func(ctx context.Context, taken *message.Message) (scan.Step, error) {
		out, key := asBefore(taken)
		to, err := t.to.ToQueue(ctx, queue, key)
		if err != nil {
			return scan.Step{}, err
		}
		if lacksDefaultExchange {
			to.Exchange = t.to.Names.To(queue)
		}
		if dropsCycles && to.MayDeadLetter {
			out.HideDeaths()
		}
		t.to.Disarm(&out)
		return t.send(ctx, to, out)
	})
	return counts, withWayOn(err)
}

// wayBack is the rights and the locks for the one queue that an undo fills. The caller
// has shown the right to take the messages from there, and the undo holds its lock already.
type wayBack struct{}

func (wayBack) MayPublish(_, _, _ string, _ ...string) error { return nil }
func (wayBack) MayWrite(_, _ string) error                   { return nil }
func (wayBack) MayRead(_, _ string) error                    { return nil }
func (wayBack) Lock(ctx context.Context, _, _ string) (context.Context, func(), error) {
	return ctx, func() {}, nil
}

// withWayOn replaces the advice that is meant for a move, whose options an undo does not have.
func withWayOn(err error) error {
	switch {
	case errors.Is(err, protocol.CodeQueueNotFound):
		return protocol.AsError(err).WithHint("declare the queue again, and repeat the undo")
	case errors.Is(err, protocol.CodeDestinationFull):
		return protocol.AsError(err).WithHint("let it drain or raise its limit, and repeat the undo")
	}
	return err
}

func cannotUndo(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.CodeCannotUndo, format, args...)
}

func errTrashGone(job string, until protocol.Time) error {
	if time.Now().Before(until.Time) {
		return cannotUndo("the trash queue of job %s has been deleted", job)
	}
	return cannotUndo("the trash of job %s expired at %s", job, until.Format(time.RFC3339))
}

func errStillRunning(job string) error {
	return protocol.Errorf(protocol.CodeQueueBusy, "job %s is still running", job).WithHint("wait for its end, or stop it with `jobs.cancel`")
}
