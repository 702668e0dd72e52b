package cli

import (
	"fmt"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

func (s *session) showRules(rules ...protocol.Rule) {
	rows := [][]string{{"RULE", "STATE", "QUEUES", "DOES", "WAITING", "LAST RUN", "NEXT RUN"}}
	for _, rule := range rules {
		last, next := "never", "when a queue changes"
		if rule.LastRun != nil {
			last = display.Ago(rule.LastRun)
		}
		switch {
		case rule.NextRun != nil:
			next = display.Ago(rule.NextRun)
		case rule.Paused && rule.PausedBy != protocol.RuleCaller(rule.Name):
			next = "when resumed"
		}
		rows = append(rows, []string{rule.Name, rule.State, rule.Queues, display.RuleDoes(rule), display.Number(rule.Waiting), last, next})
	}
	s.listing("rules", rows)
	for _, rule := range rules {
		for _, remark := range []string{display.RuleState(rule), skippedByRule(rule.Skipped)} {
			if remark != "" {
				s.say("%s: %s", rule.Name, remark)
			}
		}
	}
}

func (s *session) showRuleRun(run *protocol.RuleRun) {
	rows := [][]string{{"VHOST", "QUEUE", "MATCHED", "REQUEUED", "MOVED", "DELETED", "WAITING", "NEXT DUE", "JOBS"}}
	if run.DryRun {
		copy(rows[0][3:], []string{"WOULD REQUEUE", "WOULD MOVE", "WOULD DELETE"})
	}
	for _, q := range run.Queues {
		row := []string{q.Vhost, q.Queue}
		for _, count := range []int{q.Matched, q.Requeued, q.Moved, q.Deleted, q.Waiting} {
			row = append(row, display.Number(count))
		}
		rows = append(rows, append(row, display.Ago(q.NextDue), strings.Join(q.Jobs, " ")))
	}
	s.listing("queue matches the rule", rows)
	for _, q := range run.Queues {
		if len(q.Skipped) > 0 {
			s.say("%s: %s", q.Queue, skippedByRule(q.Skipped))
		}
		if q.Hint != "" {
			s.label("hint", q.Hint)
		}
		if !q.Complete && q.Error == nil {
			s.note("%s was read only in part. The agent comes to the rest by itself.", q.Queue)
		}
	}
	if run.DryRun {
		s.note("This was a dry run: nothing was changed.")
	}
}

// ruleRunFailure is the error of the first queue on which a run failed.
func ruleRunFailure(result any) error {
	if run, ok := result.(*protocol.RuleRun); ok {
		for _, q := range run.Queues {
			if q.Error != nil {
				return q.Error
			}
		}
	}
	return nil
}

func skippedByRule(skipped map[string]int) string {
	var parts []string
	for _, reason := range display.LargestFirst(skipped) {
		parts = append(parts, fmt.Sprintf("skips %s (%s)", display.Messages(skipped[reason]), display.Words(reason)))
	}
	return strings.Join(parts, ", ")
}
