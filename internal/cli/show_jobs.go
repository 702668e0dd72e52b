package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

func (s *session) showJobs(jobs []protocol.Job) {
	rows := [][]string{{"JOB", "STATE", "STARTED", "CALLER", "ACTION", "VHOST", "TARGET", "DONE"}}
	for _, job := range jobs {
		done := ""
		if job.Result != nil {
			done = display.Number(max(job.Result.Removed, job.Result.Published))
		}
		rows = append(rows, []string{
			job.Job, string(job.State), ago(&job.Started), job.Caller, strings.TrimPrefix(job.Method, "messages."),
			job.Vhost, cmp.Or(job.Target, job.ToQueue), done,
		})
	}
	s.listing("jobs", rows)
}

func (s *session) showJob(job *protocol.Job) {
	s.say("%s  %s", job.Job, job.State)
	s.field("method", job.Method, false)
	s.field("target", job.Target, false)
	s.field("vhost", job.Vhost, false)
	s.field("selection", strings.TrimPrefix(compactJSON(job.Selection), "{}"), len(job.Selection.Checksums) == 0)
	s.field("to", cmp.Or(job.ToQueue, *cmp.Or(job.ToExchange, new(""))), false)
	s.field("caller", job.Caller, false)
	s.field("stopped by", *cmp.Or(job.CancelledBy, new("")), false)
	s.field("started", job.Started.Format(time.RFC3339)+", "+ago(&job.Started), false)
	if job.Ended != nil {
		s.field("took", job.Ended.Sub(job.Started.Time).Round(time.Millisecond).String(), false)
	}
	if job.Error != nil {
		s.field("error", job.Error.Message, true)
		s.field("hint", job.Error.Hint, true)
	}
	if spec, err := protocol.Lookup(job.Method); err == nil && job.Result != nil && spec.Changes {
		showCounts(s.say, call{spec: spec, target: job.Target}, *job.Result)
	}
}
