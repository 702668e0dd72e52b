package display

import (
	"fmt"
	"time"

	"github.com/warrener/warrener/protocol"
)

// Reversal says whether what a delete or an edit removed, or in a dry run would remove, can be brought back.
// It is empty for any other command, and for one that removes nothing.
func Reversal(counts protocol.Counts) string {
	what := "The deleted messages"
	if len(counts.Destinations) > 0 {
		what = "The messages as they were before the edit"
	}
	switch {
	case counts.Chosen()+counts.Removed == 0:
		return ""
	case counts.Permanent && counts.DryRun:
		return "This is permanent. " + what + " cannot be brought back."
	case counts.Permanent:
		return "This was permanent. " + what + " cannot be brought back."
	case counts.UndoUntil == nil:
		return ""
	case counts.DryRun:
		return fmt.Sprintf("%s go to the trash, and can be brought back until %s.", what, Deadline(*counts.UndoUntil))
	}
	return fmt.Sprintf("%s are in the trash, and can be brought back until %s.", what, Deadline(*counts.UndoUntil))
}

// Deadline is a time that is yet to come, in the reader's time zone.
func Deadline(at protocol.Time) string { return at.Local().Format(time.DateTime + " MST") }

// CanUndo reports whether a job's record suggests that jobs.undo has something to put back.
func CanUndo(job protocol.Job) bool {
	switch result := job.Result; {
	case result == nil || job.State == protocol.JobRunning || result.Permanent:
		return false
	case result.UndoUntil != nil:
		return time.Now().Before(result.UndoUntil.Time)
	default:
		return job.Method == protocol.MessagesMove.Name && result.Removed > 0 && !SentTo(*result, job.Target)
	}
}

// SentTo reports whether a job sent messages to that queue of its own vhost, and not just to a namesake elsewhere.
func SentTo(counts protocol.Counts, queue string) bool {
	return counts.ToVhost == "" && counts.Destinations[queue] > 0
}
