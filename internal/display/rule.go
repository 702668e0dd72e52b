package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/warrener/warrener/protocol"
)

// RuleDoes says what a rule does to a message, as in "retry after 1m, 10m, then move to orders.parked".
func RuleDoes(rule protocol.Rule) string {
	var steps, waits []string
	for _, wait := range rule.Retry {
		waits = append(waits, Duration(time.Duration(wait)))
	}
	if waits != nil {
		steps = append(steps, "retry after "+strings.Join(waits, ", "))
	}
	after := ""
	if rule.After > 0 {
		after = " after " + Duration(time.Duration(rule.After))
	}
	switch {
	case rule.Delete:
		steps = append(steps, "delete"+after)
	case rule.MoveTo != "":
		steps = append(steps, "move to "+rule.MoveTo+after)
	}
	return strings.Join(steps, ", then ")
}

// RuleState explains a rule that is paused or failing. It is empty for one that is neither.
func RuleState(rule protocol.Rule) string {
	var parts []string
	if rule.Paused {
		who := "paused by " + rule.PausedBy
		if rule.PausedBy == protocol.RuleCaller(rule.Name) {
			who = "paused itself"
		}
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s %s: %s", who, Ago(rule.PausedSince), rule.PausedReason), ": "))
	}
	if rule.Error != "" {
		parts = append(parts, "failing: "+rule.Error)
	}
	return strings.Join(parts, "; ")
}
