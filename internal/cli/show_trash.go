package cli

import (
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

func (s *session) showTrash(listed []protocol.Trash) {
	rows := [][]string{{"JOB", "VHOST", "QUEUE", "MESSAGES", "WHAT", "BY", "WHEN", "UNDO UNTIL"}}
	for _, kept := range listed {
		what := "edited"
		if kept.Method == protocol.MessagesDelete.Name {
			what = "deleted"
		}
		rows = append(rows, []string{
			kept.Job, kept.Vhost, kept.Queue, display.Number(kept.Messages), what, kept.Caller, display.Ago(&kept.Started), display.Deadline(kept.UndoUntil),
		})
	}
	s.listing("delete or edit can be undone: the trash is empty", rows)
	if len(listed) > 0 {
		s.note("`warrener undo JOB` puts a job's messages back; `warrener trash show JOB` shows them.")
	}
}

// offerUndo gives the command that reverses what a call has just done, if there is one.
func (s *session) offerUndo(c call, counts protocol.Counts) {
	job := protocol.Job{Method: c.spec.Name, Target: c.target, Result: &counts}
	if !s.JSON && !counts.DryRun && counts.Job != "" && display.CanUndo(job) && !s.client.Names().IsTrash(c.target) {
		s.note("To undo this: %s", s.nextCommand(protocol.JobsUndo.Verb, counts.Job))
	}
}
