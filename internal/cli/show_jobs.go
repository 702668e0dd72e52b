package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// reasonWidth is how much of a reason a list of jobs shows.
const reasonWidth = 40

func (s *session) showJobs(jobs []protocol.Job) {
	rows := [][]string{{"JOB", "STATE", "STARTED", "CALLER", "ACTION", "VHOST", "TARGET", "DONE", "REASON"}}
	for _, job := range jobs {
		done := ""
		if job.Result != nil {
			done = display.Number(display.Changed(*job.Result))
		}
		rows = append(rows, []string{
			job.Job, string(job.State), display.Ago(&job.Started), job.Caller, display.MethodOf(job).Verb,
			job.Vhost, cmp.Or(job.Target, job.ToQueue), done, cut(job.Reason, reasonWidth),
		})
	}
	s.listing("jobs", rows)
}

func (s *session) showJob(job *protocol.Job) {
	s.say("%s  %s", job.Job, job.State)
	s.field("method", job.Method, false)
	s.field("target", job.Target, false)
	s.field("vhost", job.Vhost, false)
	method := display.MethodOf(*job)
	if method.Takes("where") {
		s.field("selection", display.Selection(job.Selection, job.ChecksumCount), true)
	}
	s.field("to", display.Destination(*job), false)
	s.field("edited", strings.Join(job.Edited, " and "), false)
	s.field("pacing", strings.Join(display.Pacing(job.Pacing), "\n"), true)
	s.field("waiting", display.Waiting(*job), true)
	s.field("caller", job.Caller, false)
	s.field("reason", job.Reason, true)
	s.field("stopped by", *cmp.Or(job.CancelledBy, new("")), false)
	s.field("started", job.Started.Format(time.RFC3339)+", "+display.Ago(&job.Started), false)
	if display.Died(*job) {
		s.field("took", "at least "+display.Took(*job).String(), false)
	} else if job.Ended != nil {
		s.field("took", display.Took(*job).String(), false)
	}
	if job.Error != nil {
		s.field("error", job.Error.Message, true)
		s.field("hint", job.Error.Hint, true)
	}
	if job.Result != nil {
		showCounts(s.say, call{spec: method, target: job.Target}, *job.Result)
		s.showNotices(*job.Result)
	}
}
