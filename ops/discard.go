package ops

import (
	"cmp"
	"context"
	"time"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/ops/trash"
	"github.com/warrener/warrener/protocol"
)

// discarding runs a task whose matches would be gone afterwards, as those of a delete or an edit are.
// Unless that is to be permanent, it has the task put each in the trash first.
func (o *operation) discarding(ctx context.Context, permanent bool, run func(context.Context) (protocol.Counts, error)) (protocol.Counts, error) {
	switch {
	case permanent:
		counts, err := run(ctx)
		counts.Permanent = true
		return counts, err
	case o.source.Trash != nil:
		return protocol.Counts{}, trash.OfferPermanent(protocol.Errorf(protocol.CodeUnsupportedQueue, "%q is a trash queue, and has no trash of its own", o.source.Name))
	case o.task.ReadOnly != nil: // a dry run, by a login that could declare nothing
		counts, err := run(ctx)
		counts.UndoUntil = protocol.At(time.Now().Add(o.messages.trashTTL()))
		return counts, err
	}
	owner := trash.Owner{Job: o.call.ID, Method: o.call.Method, Caller: o.call.Caller}
	bin := trash.NewBin(o.Link, o.source, owner, o.messages.trashTTL())
	o.task.Act, o.task.Copies, o.task.BackupQueue = backedUp(o.task.Act, bin), true, bin.Name
	counts, err := run(ctx)
	used := counts.Removed+counts.InDoubt > 0
	bin.Close(ctx, used)
	switch {
	case used:
		counts.UndoUntil, counts.Trash = protocol.At(bin.Until), bin.Name
	case o.dryRun && err == nil:
		counts.UndoUntil = protocol.At(bin.Until)
	}
	return counts, err
}

type action = func(context.Context, *message.Message) (scan.Step, error)

func backedUp(act action, bin *trash.Bin) action {
	return func(ctx context.Context, taken *message.Message) (scan.Step, error) {
		step, err := act(ctx, taken)
		if err != nil || step.Skip != "" {
			return step, err
		}
		backup, err := bin.Copy(ctx, taken)
		switch {
		case err != nil:
			return scan.Step{}, err
		case backup == nil:
			return scan.Step{Skip: protocol.SkippedUntrashable}, nil
		case step.Remove:
			step.Backup = backup
		}
		return step, nil
	}
}

func (m *Messages) trashTTL() time.Duration { return cmp.Or(m.config.TrashTTL, trash.DefaultTTL) }
