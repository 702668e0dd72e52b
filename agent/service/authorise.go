package service

import (
	"cmp"
	"context"
	"runtime"
	"strings"
	"time"

	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/protocol"
)

// lookupTimeout bounds the permission look-ups of one command.
const lookupTimeout = 35 * time.Second

var errSlowLookup = protocol.Errorf(protocol.CodeManagementUnavailable, "the management API did not tell the caller's permissions in time")

// authorise finds the caller's rights, decodes and checks the command, and refuses what the caller may not do.
func (c *Command) authorise(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, lookupTimeout, errSlowLookup)
	defer cancel()
	config := &c.service.config
	if c.given.Role != "" {
		c.caller = config.Guard.Internal(c.given.Caller, c.given.Role)
	} else {
		c.caller, err = config.Guard.Caller(ctx, c.given.Caller)
	}
	if err != nil {
		return err
	}
	if err := c.decode(ctx); err != nil {
		return err
	}
	c.vhost = cmp.Or(protocol.VhostOf(c.request), config.Vhost)
	c.call.Vhost, c.call.Rights = c.vhost, c.caller
	c.call.Method, c.call.Caller = c.Spec.Name, c.given.Caller
	if err := cmp.Or(c.Spec.CheckTarget(c.given.Target), c.checkCombination(), c.checkPlanParameter()); err != nil {
		return err
	}
	if c.Spec.Target == protocol.TargetJob {
		c.given.Target = strings.ToLower(strings.TrimSpace(c.given.Target))
		c.call.Target = c.given.Target
	}
	if c.isAboutEarlierJob() {
		return c.authoriseEarlierJob(ctx)
	}
	if err := c.caller.May(ctx, c.Spec, c.vhost, c.given.Target); err != nil {
		return err
	}
	c.request, c.brokerAddress, err = config.Messages.Locate(c.call, c.request)
	if err != nil || !c.isJob() {
		return err
	}
	return c.checkJob()
}

// decode reads the parameters. A caller who may not use the target is refused before a heavy command costs memory.
func (c *Command) decode(ctx context.Context) (err error) {
	if c.weight > freeBytes {
		if err := c.mayUseTarget(ctx); err != nil {
			return err
		}
		c.service.admission.decoding.Lock()
		defer c.service.admission.decoding.Unlock()
	}
	c.request, err = c.service.handlers[c.Spec].decode(c.given.Codec, c.given.Body)
	c.given.Body = nil
	if c.weight > protocol.MaxCommandBytes*3/4 {
		// The heap may grow to twice what the last collection found alive. One that ran during the decoding found far too much.
		runtime.GC()
	}
	return err
}

// mayUseTarget is a rough check that decodes at most the vhost. Even that takes a pass over the body, so it is left
// out for a caller who may use the target in the agent's vhost, and so could have any such command decoded.
func (c *Command) mayUseTarget(ctx context.Context) error {
	home := c.service.config.Vhost
	refusal := c.caller.May(ctx, c.Spec, home, c.given.Target)
	if refusal == nil || !c.Spec.Takes("vhost") {
		return refusal
	}
	var scope protocol.Scope
	if err := c.given.Codec.Unmarshal(c.given.Body, &scope); err != nil {
		return err
	}
	return c.caller.May(ctx, c.Spec, cmp.Or(scope.Vhost, home), c.given.Target)
}

// checkCombination has the rules that depend on more than a request's type.
func (c *Command) checkCombination() error {
	if selection, selects := protocol.SelectionOf(c.request); selects && c.Spec.Changes {
		return selection.Require()
	}
	if c.Spec.Pages && (c.given.NoReplies || c.detached()) {
		return protocol.Errorf(protocol.CodeBadRequest, "%s sends its pages as replies, so it needs a reply_to and cannot have wait: false", c.Spec.Name)
	}
	return nil
}

// checkJob refuses what the command alone shows to be wrong, which would otherwise be accepted and recorded as a job.
func (c *Command) checkJob() error {
	if selection, _ := protocol.SelectionOf(c.request); selection.Where != "" {
		if _, err := filter.Compile(selection, nil); err != nil {
			return err
		}
	}
	if !c.Spec.Changes {
		return nil
	}
	return c.caller.MayRun(c.service.config.Jobs.Describe(c.forJobs()))
}
