package service

import (
	"cmp"
	"context"

	"github.com/warrener/warrener/protocol"
)

// isAboutEarlierJob reports whether the command works on what the job that is its target has left behind.
func (c *Command) isAboutEarlierJob() bool {
	return c.Spec.Target == protocol.TargetJob && !c.Spec.Status
}

// authoriseEarlierJob finds that job, in the journal or by its trash, and asks for the rights to its queue.
// The command then acts in that job's vhost.
func (c *Command) authoriseEarlierJob(ctx context.Context) error {
	config := &c.service.config
	id, vhost := c.call.Target, protocol.VhostOf(c.request)
	record, err := config.Jobs.Recall(ctx, id)
	if err != nil {
		return err
	}
	if record != nil && vhost != "" && record.Vhost != vhost {
		record = nil
	}
	earlier, err := config.Messages.FindEarlier(ctx, id, vhost, record)
	if err != nil {
		return err
	}
	c.vhost = cmp.Or(earlier.Vhost, c.vhost)
	undo, undoes := c.request.(protocol.UndoRequest)
	claimed := record == nil && earlier.Trash == nil
	if claimed {
		if undo.FromQueue == "" || undo.ToQueue == "" {
			hint := "`trash.list` shows the deletes and edits that can be undone"
			if undoes {
				hint += "; a move that ran elsewhere needs `from_queue` and `to_queue`"
			}
			return protocol.Errorf(protocol.CodeJobNotFound, "there is no trash and no record of a job %q", id).WithHint("%s", hint)
		}
		earlier.Queue = undo.ToQueue
		earlier.Record = &protocol.Job{Job: id, Method: protocol.MessagesMove.Name, Vhost: c.vhost, Target: undo.ToQueue, ToQueue: undo.FromQueue}
	}
	c.call.Vhost, c.call.Earlier = c.vhost, earlier
	if err := c.caller.MayUseTrash(ctx, c.Spec.Role, id, c.vhost, earlier.Queue); err != nil || !undoes || earlier.Record == nil {
		return err
	}
	if claimed { // Nothing shows that the messages were ever there, so this takes the rights of a move.
		return c.caller.MayPublish(c.vhost, "", undo.ToQueue)
	}
	return c.caller.MayUndo(*record, earlier.Trash != nil)
}
