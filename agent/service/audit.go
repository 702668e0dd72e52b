package service

import (
	"cmp"
	"time"

	"github.com/warrener/warrener/agent/httpapi"
	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/protocol"
)

// clip bounds a caller's text for the log.
func clip(text string) string { return jobs.Clip(text, 2*protocol.MaxName) }

// showsContent reports whether the answer to a command from outside the agent can hold what is in messages.
// A summary gives it away by its groups, or by what a filter matches. A dry run is audited in any case.
func (c *Command) showsContent() bool {
	summary, _ := c.request.(protocol.SummaryRequest)
	return c.given.Role == "" && (c.Spec.Pages || c.Spec.Result == protocol.MessagesList.Result || len(summary.GroupBy) > 0 || summary.Filters())
}

// audit logs one line for a command that changes something, shows what messages hold or was refused, and for a look
// that republished messages. It leaves out selections and edits, and the error texts that may quote them.
func (c *Command) audit(outcome Outcome, more ...any) {
	counts := outcome.Counts
	wrote := counts != nil && counts.Rotated+counts.Saved > 0
	if outcome.Err == nil && !c.Spec.Changes && !c.isJob() && !wrote && !c.showsContent() {
		return
	}
	if c.given.Background && !c.isJob() && !wrote {
		return // It comes again and again, and its caller reports what is wrong.
	}
	target := c.given.Target
	if c.Spec == nil || c.Spec.Target == protocol.TargetPath {
		target = httpapi.Loggable(target)
	}
	line := append([]any{
		"caller", clip(c.given.Caller), "method", c.Method(), "vhost", clip(c.vhost), "target", clip(target),
		"status", outcome.Status(), "seconds", time.Since(c.Arrived).Seconds(),
	}, more...)
	if c.job != "" {
		line = append(line, "job", c.job, "repeat", c.job != c.call.ID)
	}
	asked := protocol.JobOf(c.request)
	if c.brokerAddress == "" {
		asked.ToBroker = "" // It is no broker's name, and may be a URL with a password.
	}
	for _, field := range [...][2]string{
		{"to_queue", asked.ToQueue}, {"to_exchange", *cmp.Or(asked.ToExchange, new(""))},
		{"to_vhost", asked.ToVhost}, {"to_broker", asked.ToBroker}, {"reason", asked.Reason},
	} {
		if field[1] != "" {
			line = append(line, field[0], field[1])
		}
	}
	if c.options().DryRun {
		line = append(line, "dry_run", true)
	}
	if counts != nil {
		line = append(line, "matched", counts.Matched, "removed", counts.Removed, "published", counts.Published, "in_doubt", counts.InDoubt)
	}
	if counts != nil && counts.Permanent {
		line = append(line, "permanent", true)
	}
	if counts != nil && len(counts.Edits) > 0 {
		line = append(line, "edits_shown", len(counts.Edits))
	}
	if wrote {
		line = append(line, "rotated", counts.Rotated, "saved", counts.Saved, "saved_to", clip(counts.SavedTo))
	}
	if err := outcome.Err; err != nil {
		line = append(line, "code", err.Code)
		if c.Spec != nil && c.Spec.Target != protocol.TargetPath && (err.Code == protocol.CodeForbidden || err.Code.Status() >= 500) {
			line = append(line, "error", clip(err.Message))
		}
	}
	c.service.config.Log.Info("audit", line...)
}
