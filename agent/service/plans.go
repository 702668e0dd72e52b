package service

import (
	"context"

	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

func (c *Command) checkPlanParameter() error {
	switch run := c.options(); {
	case run.Plan == "":
		return nil
	case !c.Spec.Changes:
		return protocol.Errorf(protocol.CodeBadRequest, "`%s` changes nothing, so it takes no `plan`", c.Spec.Name)
	case run.DryRun:
		return protocol.Errorf(protocol.CodeBadRequest, "`plan` and `dry_run` exclude each other").
			WithHint("leave out `dry_run` to carry out the plan, or `plan` to make a new one")
	}
	return nil
}

// runWithPlan runs the handler. It keeps what a dry run would act on, and holds a real run to the plan that it names.
func (c *Command) runWithPlan(ctx context.Context) Outcome {
	jobs, run := c.service.config.Jobs, c.service.handlers[c.Spec].run
	var err error
	if !c.Spec.Changes || !c.options().DryRun {
		c.call.Plan, err = jobs.LoadPlan(ctx, c.forJobs())
		if err != nil {
			return Failed(err)
		}
		return run(ctx, c)
	}
	c.call.Draft = &plan.Plan{}
	outcome := run(ctx, c)
	if outcome.Err != nil || outcome.Counts == nil {
		return outcome
	}
	outcome.Counts.Plan, err = jobs.SavePlan(ctx, c.forJobs(), c.call.Draft)
	return outcomeOf(outcome.Result, err)
}
