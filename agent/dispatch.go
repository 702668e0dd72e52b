package agent

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/protocol"
)

// lookupTimeout bounds the permission look-ups of one command.
const lookupTimeout = 35 * time.Second

// outcome is how a command ended.
type outcome struct {
	status int              // of a success; zero means 200
	result any              // with err, set only if work had begun
	counts *protocol.Counts // those within result, once work has begun
	err    *protocol.Error
}

func failed(err error) outcome { return outcome{err: protocol.AsError(err)} }

func (o outcome) code() int {
	if o.err != nil {
		return o.err.Code.Status()
	}
	return cmp.Or(o.status, protocol.StatusOK)
}

var errRedelivered = protocol.Errorf(protocol.CodeInterrupted, "RabbitMQ delivered this command a second time, so it was not run now; it may have run before").
	WithHint("look at its target or at jobs.list, then send it again; with a message_id a job is safe to repeat")

// dispatch takes a command from arrival to its final reply.
func (a *Agent) dispatch(life lifetimes, c *command) {
	defer c.leave()
	if c.queue != "" {
		if err := a.guard.MayReplyTo(life.commands, c.userID, c.queue); err != nil {
			a.metrics.dropped.WithLabelValues(droppedReplyTo).Inc()
			a.audit(c, failed(err), "reply_to", clip(c.queue), "dropped", true)
			return
		}
	}
	if c.refusal == nil && gathers(c.spec) {
		ticket := a.admission.laneOf(c.spec).large.Ticket()
		defer ticket.Release()
		life.jobs, life.commands = ticket.Attach(life.jobs), ticket.Attach(life.commands)
	}
	talk := a.converse(life.outbound, c)
	result := a.guarded(func() outcome { return a.handle(life, c, talk) })
	talk.finish(result)
	a.audit(c, result)
}

func (a *Agent) handle(life lifetimes, c *command, talk *conversation) outcome {
	if c.refusal != nil {
		return failed(c.refusal)
	}
	handler := a.handlers[c.spec]
	if err := a.accept(life.commands, c, handler); err != nil {
		return failed(err)
	}
	c.call = ops.Call{Vhost: c.vhost, Target: c.target, ID: newID(), Rights: c.caller, Page: talk.page}
	if c.options().Progress && !c.detached() {
		talk.startProgress()
	}
	run := func(ctx context.Context, progress func(protocol.Counts)) outcome {
		count := a.metrics.messageCounter(c.spec)
		c.call.Progress = func(counts protocol.Counts) {
			count(&counts, false)
			progress(counts)
		}
		result := a.guarded(func() outcome { return handler.run(ctx, c) })
		count(result.counts, true)
		return result
	}
	switch {
	case c.isJob():
		return a.jobs.run(life, c, talk, run)
	case c.redelivered && c.changes():
		return failed(errRedelivered)
	}
	return run(life.commands, talk.report)
}

// accept authenticates, decodes, validates and authorises.
func (a *Agent) accept(ctx context.Context, c *command, handler handler) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, lookupTimeout,
		protocol.Errorf(protocol.CodeManagementUnavailable, "the management API did not tell the caller's permissions in time"))
	defer cancel()
	if c.caller, err = a.guard.Caller(ctx, c.userID); err != nil {
		return err
	}
	if c.request, err = handler.decode(c.codec, c.body); err != nil {
		return err
	}
	c.vhost = cmp.Or(protocol.VhostOf(c.request), a.vhost)
	if err := cmp.Or(c.spec.CheckTarget(c.target), checkCombination(c)); err != nil {
		return err
	}
	if err := c.caller.May(ctx, c.spec, c.vhost, c.target); err != nil || !c.isJob() {
		return err
	}
	return a.checkJob(c)
}

// checkJob refuses what the command alone shows to be wrong, which would otherwise be accepted and journalled as a job.
func (a *Agent) checkJob(c *command) error {
	if selection, _ := protocol.SelectionOf(c.request); selection.Where != "" {
		if _, err := filter.Compile(selection.Where); err != nil {
			return err
		}
	}
	if !c.spec.Changes {
		return nil
	}
	return c.caller.MayRun(describeJob(c, a.instance))
}

// checkCombination has the rules that depend on more than a request's type.
func checkCombination(c *command) error {
	if selection, selects := protocol.SelectionOf(c.request); selects && c.spec.Changes {
		return selection.Require()
	}
	if c.spec == protocol.MessagesExport.Spec && (c.queue == "" || c.detached()) {
		return protocol.Errorf(protocol.CodeBadRequest, "an export sends its pages as replies, so it needs a reply_to and cannot have wait: false")
	}
	return nil
}

// guarded turns a panic into an internal error.
func (a *Agent) guarded(do func() outcome) (result outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			a.log.Error("a command panicked", "panic", clip(fmt.Sprint(cause)), "stack", string(debug.Stack()))
			result = failed(protocol.Errorf(protocol.CodeInternal, "the agent hit a bug").WithHint("its log has the details; please report them"))
		}
	}()
	return do()
}
