package rules

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/protocol"
)

// List implements service.Rules.
func (r *Rules) List(ctx context.Context, caller *access.Caller, vhost string) (protocol.RulesResult, error) {
	result, rules := protocol.RulesResult{Rules: []protocol.Rule{}}, r.config.File.Current().Rules
	if len(rules) > 0 && r.refusal.Load() == nil {
		if err := r.sync(ctx); err != nil {
			return result, err
		}
	}
	for i := range rules {
		if shown, visible := r.showTo(caller, &rules[i], vhost); visible {
			result.Rules = append(result.Rules, shown)
		}
	}
	return result, nil
}

// showTo gives a rule as far as it concerns queues that the caller may read. Its filter can quote
// their messages, so a rule that has only other queues is not visible at all.
func (r *Rules) showTo(caller *access.Caller, rule *config.Rule, vhost string) (shown protocol.Rule, visible bool) {
	home, queues := r.config.Vhost, r.queueStates(rule)
	readable := slices.DeleteFunc(slices.Clone(queues), func(q queueState) bool {
		return q.Vhost != cmp.Or(vhost, q.Vhost) || caller.MayRead(q.Vhost, q.Name) != nil
	})
	shown = r.show(rule, readable)
	switch {
	case vhost != "" && !rule.CoversVhost(home, vhost):
		return shown, false
	case caller.SeesAllVhosts():
		return shown, true
	case len(readable) == 0:
		// Only a permission that is meant for every queue covers a random name.
		return shown, len(queues) == 0 && rule.CoversVhost(home, home) && caller.MayRead(home, service.NewID()) == nil
	case rule.MoveTo != "" && !slices.ContainsFunc(readable, func(q queueState) bool { return caller.SeesQueue(q.Vhost, rule.MoveTo) }):
		shown.MoveTo, shown.Error = access.Hidden, access.Hide(shown.Error, rule.MoveTo)
	}
	return shown, true
}

// queueStates are those of the rule's queues that have been read.
func (r *Rules) queueStates(rule *config.Rule) []queueState {
	return slices.DeleteFunc(r.book.allQueues(), func(q queueState) bool {
		_, has := q.Rules[rule.Name]
		return !has || !rule.Covers(r.config.Vhost, q.Vhost, q.Name)
	})
}

// show adds up how a rule is doing in some of its queues.
func (r *Rules) show(rule *config.Rule, queues []queueState) protocol.Rule {
	shown := protocol.Rule{
		Name: rule.Name, State: protocol.RuleActive, Queues: rule.Queues, Vhosts: rule.Vhosts, Where: rule.Selection().Where, Every: protocol.Duration(rule.Interval()),
		Retry: rule.Retry, Rate: rule.Rate, After: rule.After, MoveTo: rule.MoveTo, Delete: rule.Delete, Skipped: map[string]int{},
	}
	held := r.book.restraints(rule.Name)
	var last, lastJob, next time.Time
	var failures []string
	for _, q := range queues {
		s := q.Rules[rule.Name]
		shown.Waiting += s.Waiting
		addTo(shown.Skipped, s.Skipped)
		next = earliest(next, notBefore(held.next(s, placeOf(q.Vhost, q.Name)), q.Read.Add(rule.Interval())))
		if q.Read.After(last) {
			last = q.Read
		}
		if s.LastJobAt.After(lastJob) {
			lastJob, shown.LastJob = s.LastJobAt, s.LastJob
		}
		if s.Error != "" {
			failures = append(failures, fmt.Sprintf("%s in vhost %s: %s", q.Name, q.Vhost, s.Error))
		}
	}
	shown.LastRun, shown.NextRun = protocol.At(last), protocol.At(notBefore(next, time.Now()))
	if refusal := r.refusal.Load(); refusal != nil {
		failures = []string{refusal.Message}
	}
	if len(failures) > 0 {
		shown.State, shown.Error = protocol.RuleFailing, slices.Min(failures)
	}
	if len(failures) > 1 {
		shown.Error += fmt.Sprintf("; and in %d more of its queues", len(failures)-1)
	}
	switch {
	case held.pause.holds():
		shown.PausedBy, shown.PausedReason, shown.PausedSince = held.pause.By, held.pause.Reason, protocol.At(held.pause.Since)
	case held.brake.On:
		shown.PausedBy, shown.PausedReason, shown.PausedSince = protocol.RuleCaller(rule.Name), held.brake.Reason, protocol.At(held.brake.Since)
	default:
		return shown
	}
	shown.State, shown.Paused = protocol.RulePaused, true
	return shown
}

func addTo(sum, counts map[string]int) {
	for reason, count := range counts {
		sum[reason] += count
	}
}
