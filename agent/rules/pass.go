package rules

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/protocol"
)

var (
	actions = []string{protocol.ActionRequeue, protocol.ActionMove, protocol.ActionDelete}

	errOutOfDate = protocol.Errorf(protocol.CodeQueueBusy, "the rules ran on the queue while it was being read").WithHint("try again")
	errStream    = protocol.Errorf(protocol.CodeUnsupportedQueue, "it is a stream, from which a rule could remove nothing").
			WithHint("narrow the rule's queues")
)

// order is a person's wish that one rule run now, paused or not.
type order struct {
	rule   *config.Rule
	by     string
	dryRun bool
	// until is when it starts no more jobs, so that the reply is not too late.
	until time.Time
}

// pass acts on one reading of one queue.
type pass struct {
	*Rules
	read  *reading
	order *order // nil for the rules' own work
	at    place

	state queueState
	// result is that of the order's rule.
	result protocol.RuleQueueRun
	// ranJobs says that the queue may have changed, and backlog that more is due which could go at once.
	ranJobs, backlog bool
}

func (r *Rules) newPass(read *reading, order *order) *pass {
	return &pass{
		Rules: r, read: read, order: order, at: placeOf(read.queue.Vhost, read.queue.Name),
		result: protocol.RuleQueueRun{Vhost: read.queue.Vhost, Queue: read.queue.Name, Complete: read.counts.Complete},
	}
}

// run fails only if the reading could not be used. What goes wrong in a job is recorded with its rule.
func (p *pass) run(ctx context.Context) error {
	if p.read.counts.Stream {
		p.read.err = errStream
	}
	if p.read.err != nil {
		return p.unreadable(ctx)
	}
	if p.order == nil {
		background, stop := lock.Background(ctx)
		defer stop(nil)
		ctx = background
	}
	if !p.dryRun() {
		// The lock on the queue itself is free between the reading and each job. This one keeps other passes out.
		held, unlock, err := p.config.Locks.Lock(ctx, p.read.queue.Vhost, "rules of "+p.read.queue.Name)
		if err != nil {
			return err
		}
		defer unlock()
		ctx = held
	}
	if err := p.sync(ctx); err != nil {
		return err
	}
	p.state = p.book.queue(p.at)
	if !p.dryRun() && p.state.Touched.After(p.read.began) {
		return errOutOfDate
	}
	agendas, err := p.plan(ctx)
	if err != nil {
		return err
	}
	for i, rule := range p.read.covered {
		if err := p.work(ctx, rule, agendas[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) dryRun() bool { return p.order != nil && p.order.dryRun }

// unreadable records why the queue could not be read, if that is news.
func (p *pass) unreadable(ctx context.Context) error {
	if lock.GaveWay(p.read.err) || ctx.Err() != nil || p.order != nil {
		return p.read.err
	}
	p.state = p.book.queue(p.at)
	before, why := p.state.Rules, describe(p.read.err)
	if !slices.ContainsFunc(p.read.covered, func(rule *config.Rule) bool { return before[rule.Name].Error != why }) {
		return nil
	}
	p.state.Rules = map[string]standing{}
	for _, rule := range p.read.covered {
		s := before[rule.Name]
		s.Error, s.Failures = why, 0
		p.state.Rules[rule.Name] = s
	}
	return p.record(ctx, change{})
}

func describe(err error) string {
	failure := protocol.AsError(err)
	if failure.Hint == "" {
		return failure.Message
	}
	return failure.Message + " (" + failure.Hint + ")"
}

// plan works out what is due for each rule, and records what the reading has shown.
func (p *pass) plan(ctx context.Context) ([]*agenda, error) {
	read, now, before := p.read, time.Now(), p.state
	if before.Version != read.version() { // A message without a note may have been there all along, and covered by no rule.
		p.state.ReadWhole, p.state.Deep = time.Time{}, deepReading{}
	}
	whole := read.counts.Complete && len(read.overflow) == 0
	messages, learned := p.book.recall(p.at, read.seen, read.counts.Complete, p.state.ReadWhole, now)
	p.state.Version, p.state.Read, p.state.Rules = read.version(), read.began, map[string]standing{}
	if whole {
		p.state.ReadWhole = read.began
	}
	var agendas []*agenda
	for i, rule := range read.covered {
		old := before.Rules[rule.Name]
		a := agendaOf(rule, messages, read.queue.Vhost, old.Deletes, p.order != nil, now)
		if read.filters[i].Needs(nil).Now { // Its answer can change while the queue does not.
			a.later.Recheck = earliest(a.later.Recheck, now.Add(rule.Interval()))
		}
		if read.counts.Total == 0 {
			a.later.Recheck = time.Time{}
		}
		if extra := read.overflow[rule]; extra > 0 {
			a.matched += extra
			a.later.Skipped[protocol.SkippedTooMany] += extra
		}
		a.later.LastJob, a.later.LastJobAt = old.LastJob, old.LastJobAt
		if old.Failures > 0 && len(a.due) > 0 {
			a.later.Error, a.later.Failures, a.later.NotBefore = old.Error, old.Failures, old.NotBefore
		}
		agendas, p.state.Rules[rule.Name] = append(agendas, a), a.standing(now)
	}
	return agendas, p.record(ctx, learned)
}

// standing counts what is due and has not been done as waiting.
func (a *agenda) standing(now time.Time) standing {
	s := a.later
	for action, messages := range a.due {
		s.wait(action, now, len(messages))
	}
	return s
}

// record writes a change together with the queue's state.
func (p *pass) record(ctx context.Context, c change) error {
	if p.dryRun() {
		return nil
	}
	p.state.Vhost, p.state.Name, p.state.Touched = p.read.queue.Vhost, p.read.queue.Name, time.Now()
	p.state.Deep = p.state.Deep.after(p.read, p.state.Rules)
	c.Queues = []queueState{p.state}
	return p.write(ctx, c)
}

// work does what is due for one rule, as far as the rule may.
func (p *pass) work(ctx context.Context, rule *config.Rule, a *agenda) error {
	if p.order != nil && p.order.rule != rule {
		return nil
	}
	if !p.dryRun() {
		if err := p.reviewBrake(ctx, rule); err != nil {
			return err
		}
	}
	for _, action := range actions {
		chosen, trial := p.choose(rule, a, action)
		switch {
		case len(chosen) == 0:
		case p.dryRun():
			*p.result.Count(action) = len(chosen)
			a.due[action] = nil
		default:
			if err := (&job{pass: p, rule: rule, agenda: a, action: action, messages: chosen, trial: trial}).run(ctx); err != nil {
				return err
			}
		}
	}
	s := a.standing(time.Now())
	p.result.Matched, p.result.Waiting, p.result.Skipped = a.matched, s.Waiting, maps.Clone(s.Skipped)
	p.result.Hint = p.read.filters[slices.Index(p.read.covered, rule)].Hint()
	p.result.NextDue = protocol.At(earliest(s.RetryDue, s.FinalDue))
	return nil
}

// choose returns the messages for the next job, which are the first of those due.
func (p *pass) choose(rule *config.Rule, a *agenda, action string) (chosen []known, trial bool) {
	due, now, held := a.due[action], time.Now(), p.book.restraints(rule.Name)
	most, length := maxJobMessages, jobLength
	if p.order != nil {
		length = min(length, max(p.order.until.Sub(now), 0))
	}
	switch {
	case rule.Rate == 0:
	case action == protocol.ActionDelete:
		most = int(min(a.later.Deletes.batch(rule), maxJobMessages))
	default:
		most = int(min(rule.Rate*length.Seconds()+1, maxJobMessages))
	}
	switch {
	case p.dryRun():
		return due, false
	case p.order != nil && now.After(p.order.until):
		return nil, false
	case p.order != nil:
	case held.pause.holds() || now.Before(a.later.NotBefore) || p.config.File.Current() != p.read.file:
		return nil, false
	case held.brake.On && action == protocol.ActionRequeue:
		if now.Before(held.brake.Next) || !held.brake.Trial.IsZero() {
			return nil, false
		}
		// Those with the most retries left can best spare one.
		slices.SortStableFunc(due, func(a, b known) int { return cmp.Compare(a.note.Requeues, b.note.Requeues) })
		most, trial = min(most, trialSize), true
	}
	return due[:min(len(due), most)], trial
}

// reviewBrake has the rule pause itself, judge a trial or resume, as what has come back demands.
func (p *pass) reviewBrake(ctx context.Context, rule *config.Rule) error {
	p.braking.Lock()
	defer p.braking.Unlock()
	before := p.book.restraints(rule.Name).brake
	after := before.review(p.book.batchesOf(rule.Name), rule.Interval(), time.Now())
	if after == before {
		return nil
	}
	if err := p.write(ctx, change{Brakes: map[string]brake{rule.Name: after}}); err != nil {
		return err
	}
	switch {
	case after.On && !before.On:
		p.config.Log.Warn("a rule paused itself", "rule", rule.Name, "reason", after.Reason)
		p.announce(eventPaused, rule)
	case before.On && !after.On:
		p.config.Log.Info("a rule resumed, since its trial went well", "rule", rule.Name)
		p.announce(eventResumed, rule)
	}
	return nil
}

// readAgain reads the pass's queue once more, for the same purpose.
func (p *pass) readAgain(ctx context.Context, rotate bool) *pass {
	rule := p.read.covered[0]
	if p.order != nil {
		rule = p.order.rule
	}
	how := service.Reading{Caller: protocol.RuleCaller(rule.Name), Background: p.order == nil, Rotate: rotate}
	return p.newPass(p.Rules.read(ctx, p.read.file, p.read.queue, how), p.order)
}
