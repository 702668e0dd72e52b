package agent

import (
	"time"

	"github.com/warrener/warrener/agent/httpapi"
	"github.com/warrener/warrener/agent/journal"
	"github.com/warrener/warrener/protocol"
)

// clip bounds a caller's text for the log.
func clip(text string) string { return journal.Clip(text, 2*protocol.MaxName) }

// audit logs one line for a command that changes something or was refused. It
// leaves out the parameters, and the error texts that may quote them.
func (a *Agent) audit(c *command, result outcome, more ...any) {
	if result.err == nil && !c.spec.Changes && !c.isJob() {
		return
	}
	method, target := c.method, c.target
	if c.spec != nil {
		method = c.spec.Name
	}
	if c.spec == nil || c.spec.Target == protocol.TargetPath {
		target = httpapi.Loggable(target)
	}
	line := append([]any{
		"caller", clip(c.userID), "method", clip(method), "vhost", clip(c.vhost), "target", clip(target),
		"status", result.code(), "seconds", time.Since(c.arrived).Seconds(),
	}, more...)
	if c.job != "" {
		line = append(line, "job", c.job, "repeat", c.job != c.call.ID)
	}
	if c.options().DryRun {
		line = append(line, "dry_run", true)
	}
	if counts := result.counts; counts != nil {
		line = append(line, "matched", counts.Matched, "removed", counts.Removed, "published", counts.Published, "in_doubt", counts.InDoubt)
	}
	if err := result.err; err != nil {
		line = append(line, "code", err.Code)
		if c.spec != nil && c.spec.Target != protocol.TargetPath && (err.Code == protocol.CodeForbidden || err.Code.Status() >= 500) {
			line = append(line, "error", clip(err.Message))
		}
	}
	a.log.Info("audit", line...)
}
