package rules

import (
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/internal/config"
	sleep "github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

const (
	maxJobMessages = 50_000
	// jobLength bounds a job that has a rate, so that the rule sees what comes back before it sends more.
	// It is also less than the time after which a paced job has to rotate what it keeps.
	jobLength = 10 * time.Second
	// shortWait is how long a job waits for the rule's rate to allow it. For longer, it is left to a later pass.
	shortWait = 2 * time.Second
	// settlingPatience is how long a job that was stopped may take to record what it did.
	settlingPatience = 5 * time.Second
	// After a job has failed, the wait for the next doubles from one interval up to 1<<maxDoublings.
	maxDoublings = 4
)

// job is one action of one rule on messages that are due.
type job struct {
	*pass
	rule     *config.Rule
	agenda   *agenda
	action   string
	messages []known // the first of the agenda's for the action
	trial    bool
	began    time.Time
}

// run fails only if the pass cannot go on.
func (j *job) run(ctx context.Context) error {
	if j.rule.Rate > 0 {
		// One job at a time, of all the rule's queues and on all replicas, keeps the rule as a whole to its rate.
		held, unlock, err := j.config.Locks.Lock(ctx, j.config.Vhost, "rate of rule "+j.rule.Name)
		if err != nil {
			return err
		}
		defer unlock()
		wait := time.Until(j.book.restraints(j.rule.Name).nextSend)
		if wait > shortWait {
			return nil
		}
		ctx = held
		if err := sleep.For(ctx, max(wait, 0)); err != nil {
			return err
		}
	}
	j.began = time.Now()
	// The notes are written first, so that a message is recognised even if this replica dies on sending it.
	if err := j.record(ctx, j.intention()); err != nil {
		return err
	}
	counts, failure := j.call(ctx)
	j.ranJobs = true
	j.count(j.rule.Name, j.action, counts.Removed)
	*j.result.Count(j.action) += counts.Removed
	if counts.Job != "" {
		j.result.Jobs = append(j.result.Jobs, counts.Job)
		j.agenda.later.LastJob, j.agenda.later.LastJobAt = counts.Job, j.began
	}
	outcome := j.outcome(counts, failure)
	j.state.Rules = maps.Clone(j.state.Rules)
	j.state.Rules[j.rule.Name] = j.agenda.standing(time.Now())
	// A job that had to give way has sent messages all the same. A person who wants the lock waits for this.
	settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), settlingPatience)
	defer cancel()
	if err := j.record(settling, outcome); err != nil || !lock.GaveWay(failure) {
		return err
	}
	return failure
}

func (j *job) intention() (c change) {
	j.account(&c, len(j.messages))
	if j.action == protocol.ActionDelete {
		return c
	}
	for _, m := range j.messages {
		n := m.note
		n.Stage, n.Rule, n.SentAt, n.Skip, n.To, n.Moved = sending, j.rule.Name, j.began, "", m.home, j.action == protocol.ActionMove
		if n.Moved {
			n.To = placeOf(j.read.queue.Vhost, j.rule.MoveTo)
		}
		c.Notes = append(c.Notes, *n)
	}
	if j.trial {
		b := j.book.restraints(j.rule.Name).brake
		b.Trial, b.TrialQueue, b.Next = j.began, j.at, j.began.Add(trialIntervals*j.rule.Interval())
		c.Brakes = map[string]brake{j.rule.Name: b}
	}
	return c
}

// account adds to c that so many of the job's messages are sent.
func (j *job) account(c *change, sent int) {
	if j.rule.Rate > 0 {
		// A requeue or move has kept to the rate but for its last message. A delete takes all at once, and waits afterwards.
		unpaced := min(sent, 1)
		if j.action == protocol.ActionDelete {
			unpaced = sent
		}
		c.NextSend = map[string]time.Time{j.rule.Name: time.Now().Add(time.Duration(float64(unpaced) / j.rule.Rate * float64(time.Second)))}
	}
	if j.action != protocol.ActionRequeue {
		return
	}
	b := batch{Rule: j.rule.Name, At: j.began, Sent: sent}
	for _, m := range j.messages[:min(sent, len(j.messages))] {
		if m.note.Requeues == 0 {
			b.First++
		}
	}
	for _, known := range j.book.batchesOf(j.rule.Name) {
		if known.At.Equal(j.began) {
			b.Back = known.Back // They may come back to another queue while the job runs.
		}
	}
	c.Batches = []batch{b}
}

// call runs the job as any caller would.
func (j *job) call(ctx context.Context) (protocol.Counts, error) {
	scope, selection, run := protocol.Scope{Vhost: j.read.queue.Vhost}, protocol.Selection{}, protocol.Run{Reason: j.reason()}
	for _, m := range j.messages {
		selection.Checksums = append(selection.Checksums, hex.EncodeToString(m.checksum[:]))
	}
	pacing := protocol.Pacing{Rate: j.rule.Rate}
	var spec *protocol.Spec
	var request any
	switch j.action {
	case protocol.ActionRequeue:
		spec, request = protocol.MessagesRequeue.Spec, protocol.RequeueRequest{Scope: scope, Selection: selection, Run: run, Pacing: pacing}
	case protocol.ActionMove:
		spec, request = protocol.MessagesMove.Spec, protocol.MoveRequest{Scope: scope, Selection: selection, Run: run, Pacing: pacing, ToQueue: j.rule.MoveTo}
	default:
		spec, request = protocol.MessagesDelete.Spec, protocol.DeleteRequest{Scope: scope, Selection: selection, Run: run}
	}
	body, err := protocol.JSON.Marshal(request)
	if err != nil {
		return protocol.Counts{}, err
	}
	if j.order == nil {
		unpaused, done := j.book.untilPaused(ctx, j.rule.Name)
		defer done()
		ctx = unpaused
	}
	if ctx.Err() != nil {
		return protocol.Counts{}, context.Cause(ctx)
	}
	outcome := j.config.Service.Call(ctx, service.Request{
		Method: spec.Name, Target: j.read.queue.Name, Body: body, Codec: protocol.JSON,
		Caller: protocol.RuleCaller(j.rule.Name), Role: protocol.RoleOperator, Background: j.order == nil,
	})
	var counts protocol.Counts
	if outcome.Counts != nil {
		counts = *outcome.Counts
	}
	switch {
	case outcome.Err == nil:
		return counts, nil
	case ctx.Err() != nil:
		return counts, context.Cause(ctx)
	}
	return counts, outcome.Err
}

func (j *job) reason() string {
	reason := "their time in the queue is up"
	switch {
	case j.trial:
		reason = "a trial, since the rule has paused itself"
	case j.action == protocol.ActionRequeue:
		reason = "their next retry is due"
	case len(j.rule.Retry) > 0:
		reason = "their retries are used up"
	}
	if j.order != nil {
		reason += "; run by " + j.order.by
	}
	return reason
}

// outcome updates the agenda after the job, and returns what the notebook learns from it.
func (j *job) outcome(counts protocol.Counts, failure error) (c change) {
	later, now := &j.agenda.later, time.Now()
	j.account(&c, max(counts.Published, counts.Removed)+counts.InDoubt)
	// The job does not say which messages it took. Unless that is all of them, the next reading shows it.
	done, left := counts.Removed, len(j.messages)-counts.Removed
	more := len(j.agenda.due[j.action]) > done
	if j.action == protocol.ActionDelete && done > 0 {
		later.Deletes = later.Deletes.after(j.began, !more && j.read.counts.Complete && len(j.read.overflow) == 0)
	}
	switch {
	case left <= 0:
		j.noteAll(&c, func(n *note) { n.Stage = sent })
		j.backlog = j.backlog || more && !j.trial
	case lock.GaveWay(failure) || errors.Is(failure, context.Canceled):
		j.agenda.due[j.action] = j.agenda.due[j.action][done:]
		return c
	case failure != nil && !errors.Is(failure, protocol.CodeMessageNotFound):
		j.agenda.due[j.action] = j.agenda.due[j.action][done:]
		later.Error, later.NotBefore = describe(failure), now.Add(j.rule.Interval()<<min(later.Failures, maxDoublings))
		later.Failures++
		j.result.Error = protocol.AsError(failure)
		return c
	case len(counts.Skipped) > 0 || done == 0:
		// What stayed behind would do so again, and must not cause a job at every interval.
		reason := string(protocol.CodeMessageNotFound)
		for _, skip := range slices.Sorted(maps.Keys(counts.Skipped)) {
			later.Skipped[skip] += counts.Skipped[skip]
			if counts.Skipped[skip] > counts.Skipped[reason] {
				reason = skip
			}
		}
		j.noteAll(&c, func(n *note) { n.Skip, n.SentAt = reason, j.began })
		later.Recheck = earliest(later.Recheck, now.Add(skipIntervals*j.rule.Interval()))
		done = len(j.messages)
	}
	j.agenda.due[j.action] = j.agenda.due[j.action][min(done, len(j.messages)):]
	if j.result.Error == nil {
		later.Error, later.Failures, later.NotBefore = "", 0, time.Time{}
	}
	return c
}

// noteAll changes the notes of the job's messages, but for those that have turned up in another queue meanwhile.
func (j *job) noteAll(c *change, alter func(*note)) {
	for _, m := range j.messages {
		alter(m.note)
		switch {
		case j.action == protocol.ActionDelete && m.note.Stage == sent:
			c.Forget = append(c.Forget, m.note.ID)
		case j.book.isOf(m.note.ID, j.at):
			c.Notes = append(c.Notes, *m.note)
		}
	}
}
