package service

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/protocol"
)

var errCallerGone = protocol.Errorf(protocol.CodeCancelled, "the command was stopped because its caller had gone")

// Run is the second half of Do.
func (c *Command) Run(ctx context.Context, sink Sink) {
	defer c.Leave()
	var memory reservation
	defer memory.release()
	if c.Spec != nil && c.Spec.Gathers {
		memory.turns = c.service.admission.classOf(c.Spec).largeResults
	}
	c.sink, c.callerPresent = sink, ctx
	c.call = ops.Call{Target: c.given.Target, ID: NewID(), Page: sink.Page, Reserve: memory.reserve, Each: c.given.each}
	outcome := c.guarded(func() Outcome { return c.dispatch(ctx) })
	c.audit(outcome) // first, so that a reply which cannot leave does not hold the line back
	c.reply(outcome)
}

func (c *Command) dispatch(caller context.Context) Outcome {
	if c.given.Refusal != nil {
		return Failed(c.given.Refusal)
	}
	// What a caller sends and leaves must still happen, so the caller's going ends only a look.
	commands := c.service.config.Stages.Commands
	if err := c.authorise(commands); err != nil {
		return Failed(err)
	}
	c.report(protocol.NewCounts())
	ctx, stop := context.WithCancelCause(commands)
	defer stop(nil)
	defer context.AfterFunc(caller, func() { stop(errCallerGone) })()
	switch {
	case c.isJob():
		return c.runJob(ctx)
	case !c.Spec.RunsOnce(c.request):
		c.looking.Store(true)
		return c.look(ctx)
	case c.given.Doubt != nil:
		return Failed(c.given.Doubt)
	}
	return c.handle(commands, c.report)
}

// handle runs the method's handler.
func (c *Command) handle(ctx context.Context, progress func(protocol.Counts)) Outcome {
	if c.given.Background {
		var done func()
		ctx, done = c.inBackground(ctx)
		defer done()
	}
	meter := func(*protocol.Counts, bool) {}
	if newMeter := c.service.config.Meter; newMeter != nil {
		meter = newMeter(c.Spec)
	}
	c.call.Progress = func(counts protocol.Counts) {
		counts.Job = c.job
		meter(&counts, false)
		progress(counts)
	}
	outcome := c.guarded(func() Outcome { return c.runWithPlan(ctx) })
	if outcome.Counts != nil {
		outcome.Counts.Job = c.job
		meter(outcome.Counts, true)
	}
	return outcome
}

// report passes counts on to a caller who asked for them.
func (c *Command) report(counts protocol.Counts) {
	if c.options().Progress && !c.detached() {
		counts.Job = c.job
		c.sink.Progress(counts)
	}
}

// reply gives the final reply, unless one has been given.
func (c *Command) reply(outcome Outcome) {
	if !c.replied {
		c.replied = true
		c.sink.Reply(outcome)
	}
}

// guarded turns a panic into an internal error.
func (c *Command) guarded(do func() Outcome) (outcome Outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			c.service.config.Log.Error("a command panicked", "panic", clip(fmt.Sprint(cause)), "stack", string(debug.Stack()))
			outcome = Failed(protocol.Errorf(protocol.CodeInternal, "Warrener hit a bug").WithHint("its log has the details; please report them"))
		}
	}()
	return do()
}
