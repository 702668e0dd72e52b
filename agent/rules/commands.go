package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/agent/watch"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/protocol"
)

// The routing keys of events, whose body is a protocol.Rule.
const eventPaused, eventResumed = "rule.paused", "rule.resumed"

// runLength is about how long a person's run takes at most. The agent does the rest in its own time.
const runLength = 15 * time.Second

// List implements service.Rules.
func (r *Rules) List(ctx context.Context, caller *access.Caller, vhost string) (protocol.RulesResult, error) {
	result, rules := protocol.RulesResult{Rules: []protocol.Rule{}}, r.config.File.Current().Rules
	if len(rules) > 0 && r.refusal.Load() == nil {
		if err := r.sync(ctx); err != nil {
			return result, err
		}
	}
	home, all := r.config.Vhost, r.book.allQueues()
	readable := slices.DeleteFunc(slices.Clone(all), func(q queueState) bool {
		return q.Vhost != cmp.Or(vhost, q.Vhost) || caller.MayRead(q.Vhost, q.Name) != nil
	})
	// Only a permission that is meant for every queue covers a random name.
	readsAllAtHome := caller.MayRead(home, service.NewID()) == nil
	for i := range rules {
		rule := &rules[i]
		shown, visible := r.show(rule, readable)
		if !visible && (vhost == "" || rule.CoversVhost(home, vhost)) {
			_, hasQueues := r.show(rule, all)
			visible = caller.SeesAllVhosts() || !hasQueues && readsAllAtHome && rule.CoversVhost(home, home)
		}
		if !visible {
			continue
		}
		seesMoveTo := func(vhost string) bool { return rule.CoversVhost(home, vhost) && caller.SeesQueue(vhost, rule.MoveTo) }
		if rule.MoveTo != "" && !caller.SeesAllVhosts() && !seesMoveTo(home) && !slices.ContainsFunc(readable, func(q queueState) bool { return seesMoveTo(q.Vhost) }) {
			shown.MoveTo, shown.Error = access.Hidden, access.Hide(shown.Error, rule.MoveTo)
		}
		result.Rules = append(result.Rules, shown)
	}
	return result, nil
}

// show adds up how a rule is doing in those of the queues that are its own.
func (r *Rules) show(rule *config.Rule, queues []queueState) (shown protocol.Rule, hasQueues bool) {
	shown = protocol.Rule{
		Name: rule.Name, State: protocol.RuleActive, Queues: rule.Queues, Vhosts: rule.Vhosts, Where: rule.Selection().Where, Every: protocol.Duration(rule.Interval()),
		Retry: rule.Retry, Rate: rule.Rate, After: rule.After, MoveTo: rule.MoveTo, Delete: rule.Delete, Skipped: map[string]int{},
	}
	held := r.book.restraints(rule.Name)
	var last, lastJob, next time.Time
	var failures []string
	for _, q := range queues {
		s, has := q.Rules[rule.Name]
		if !has || !rule.Covers(r.config.Vhost, q.Vhost, q.Name) {
			continue
		}
		hasQueues, shown.Waiting = true, shown.Waiting+s.Waiting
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
		return shown, hasQueues
	}
	shown.State, shown.Paused = protocol.RulePaused, true
	return shown, hasQueues
}

func addTo(sum, counts map[string]int) {
	for reason, count := range counts {
		sum[reason] += count
	}
}

// announce leaves out the texts that can quote a message, since a subscriber needs no right to any queue.
func (r *Rules) announce(key string, rule *config.Rule) {
	shown, _ := r.show(rule, r.book.allQueues())
	shown.Where, shown.Error = "", ""
	r.config.Publish(key, service.NewID(), shown)
}

// find returns a rule once the notebook is up to date.
func (r *Rules) find(ctx context.Context, file *config.Config, name string) (*config.Rule, error) {
	rule := file.Rules.Find(name)
	if rule == nil {
		return nil, protocol.Errorf(protocol.CodeRuleNotFound, "no rule is called %q", name).
			WithHint("`rules.list` shows those in the agent's configuration file")
	}
	return rule, r.sync(ctx)
}

// Pause implements service.Rules. It stops the rule's running job too.
func (r *Rules) Pause(ctx context.Context, name, by, reason string) (protocol.Rule, error) {
	return r.steer(ctx, name, eventPaused, func(rule string, held restraints) (change, bool) {
		return change{Pauses: map[string]pause{rule: {By: by, Reason: reason, Since: time.Now()}}}, !held.pause.holds()
	})
}

// Resume implements service.Rules. It also ends a pause that the rule began itself.
func (r *Rules) Resume(ctx context.Context, name string) (protocol.Rule, error) {
	return r.steer(ctx, name, eventResumed, func(rule string, held restraints) (change, bool) {
		return change{Pauses: map[string]pause{rule: {}}, Brakes: map[string]brake{rule: {Since: time.Now()}}}, held.pause.holds() || held.brake.On
	})
}

func (r *Rules) steer(ctx context.Context, name, event string, decide func(rule string, held restraints) (c change, needed bool)) (protocol.Rule, error) {
	rule, err := r.find(ctx, r.config.File.Current(), name)
	if err != nil {
		return protocol.Rule{}, err
	}
	if c, needed := decide(rule.Name, r.book.restraints(rule.Name)); needed {
		if err := r.write(ctx, c); err != nil {
			return protocol.Rule{}, err
		}
		r.announce(event, rule)
	}
	shown, _ := r.show(rule, r.book.allQueues())
	return shown, nil
}

// Run implements service.Rules. What goes wrong in one queue is reported with that queue.
func (r *Rules) Run(ctx context.Context, name, by string, request protocol.RuleRunRequest) (protocol.RuleRun, error) {
	file := r.config.File.Current()
	rule, err := r.find(ctx, file, name)
	if err != nil {
		return protocol.RuleRun{}, err
	}
	queues, err := r.queuesOf(ctx, rule)
	if err != nil {
		return protocol.RuleRun{}, err
	}
	wish := &order{rule: rule, by: by, dryRun: request.DryRun, until: time.Now().Add(runLength)}
	run := protocol.RuleRun{Rule: rule.Name, DryRun: request.DryRun, Queues: []protocol.RuleQueueRun{}}
	run.Skipped = map[string]int{}
	for _, queue := range queues {
		if queue.Vhost != cmp.Or(request.Vhost, queue.Vhost) {
			continue
		}
		part := r.runOn(ctx, file, queue, wish)
		run.Queues, run.Matched, run.Waiting = append(run.Queues, part), run.Matched+part.Matched, run.Waiting+part.Waiting
		addTo(run.Skipped, part.Skipped)
		addDone(&run.RuleCounts, part.RuleCounts)
	}
	return run, nil
}

func addDone(sum *protocol.RuleCounts, part protocol.RuleCounts) {
	sum.Jobs = append(sum.Jobs, part.Jobs...)
	for _, action := range actions {
		*sum.Count(action) += *part.Count(action)
	}
}

// runOn makes passes over a queue until nothing more is due or the time is up.
func (r *Rules) runOn(ctx context.Context, file *config.Config, queue watch.Queue, wish *order) protocol.RuleQueueRun {
	result := protocol.RuleQueueRun{Vhost: queue.Vhost, Queue: queue.Name}
	for p := r.newPass(r.newReading(file, queue), wish); time.Now().Before(wish.until); {
		p = p.readAgain(ctx, false)
		err := p.run(ctx)
		if errors.Is(err, errOutOfDate) {
			continue
		}
		earlier := result.RuleCounts
		result = p.result
		result.Matched = max(result.Matched, earlier.Matched)
		addDone(&result.RuleCounts, earlier)
		if err != nil {
			result.Error = protocol.AsError(err)
		}
		if result.Error != nil || !p.backlog {
			break
		}
	}
	return result
}
