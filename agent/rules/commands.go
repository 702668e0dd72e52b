package rules

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/agent/watch"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/protocol"
)

// The routing keys of events, whose body is a protocol.Rule.
const eventPaused, eventResumed = "rule.paused", "rule.resumed"

// runLength is about how long a person's run takes at most. The agent does the rest in its own time.
const runLength = 15 * time.Second

// announce leaves out the texts that can quote a message, since a subscriber needs no right to any queue.
func (r *Rules) announce(key string, rule *config.Rule) {
	shown := r.show(rule, r.queueStates(rule))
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
	return r.show(rule, r.queueStates(rule)), nil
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
