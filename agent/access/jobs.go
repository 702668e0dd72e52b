package access

import (
	"cmp"
	"context"

	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/protocol"
)

// MaySeeJob reports whether the caller may look at the job's queue. For a publish it goes by where that went.
func (c *Caller) MaySeeJob(job protocol.Job) bool {
	if source := job.Source(); source != "" {
		return c.MayRead(job.Vhost, source) == nil
	}
	return c.grantedAllOf(protocol.RoleViewer, job.Vhost) ||
		job.ToQueue != "" && c.grantedQueue(protocol.RoleViewer, job.Vhost, job.ToQueue) ||
		job.Caller == c.user && c.grantedIn(protocol.RoleViewer, job.Vhost) ||
		c.mayWriteExchange(job.Vhost, job.Target) == nil
}

// MayRun asks for the rights that starting a job needs.
func (c *Caller) MayRun(job protocol.Job) error {
	source, exchange := job.Source(), job.ToExchange
	if source == "" {
		exchange = &job.Target
	} else if err := c.MayChange(job.Vhost, source); err != nil {
		return err
	}
	var there destination.Rights = c
	if job.ToBroker != "" {
		there = c.OnBroker(job.ToBroker)
	}
	vhost := cmp.Or(job.ToVhost, job.Vhost)
	switch {
	case job.ToQueue != "":
		return there.MayPublish(vhost, "", job.ToQueue)
	case exchange != nil && job.ToRoutingKey != nil:
		return there.MayPublish(vhost, *exchange, *job.ToRoutingKey)
	case exchange != nil:
		return there.MayWrite(vhost, *exchange)
	case findsDestinations(job) && job.Caller != c.user:
		// A requeue's destinations are not known beforehand, so another user needs a right to send to queues.
		return there.MayWrite(vhost, "")
	}
	return nil
}

func findsDestinations(job protocol.Job) bool {
	spec, err := protocol.Lookup(job.Method)
	return err != nil || spec.FindsDestinations // A job of a later release may.
}

// MayCancel asks for the rights that starting the job would need.
func (c *Caller) MayCancel(job protocol.Job) error { return c.discreetly(job, c.MayRun(job)) }

// MayUndo asks for the rights that the job took. A move is undone from its destination, where the caller
// could have put forged copies. So that also takes the right to publish to the queue that they go back to.
func (c *Caller) MayUndo(job protocol.Job, fromTrash bool) error {
	refusal := c.MayRun(job)
	if refusal == nil && !fromTrash && job.Method == protocol.MessagesMove.Name {
		if err := c.MayPublish(job.Vhost, "", job.Source()); err != nil {
			cause := protocol.AsError(err)
			refusal = protocol.Errorf(cause.Code, "undoing a move takes the right to publish to its source, and %s", cause.Message).WithHint("%s", cause.Hint)
		} else if len(c.hiddenQueues(job)) > 0 {
			return c.refuseJob(job.Job)
		}
	}
	return c.discreetly(job, refusal)
}

// MayUseTrash asks for a role for the queue that a job took its messages from, or for the permission to read that.
func (c *Caller) MayUseTrash(ctx context.Context, role protocol.Role, job, vhost, queue string) error {
	if c.role.Includes(role) {
		return nil
	}
	if err := c.load(ctx); err != nil {
		return err
	}
	refusal := c.mayUse(role, vhost, queue)
	if refusal != nil && !c.SeesQueue(vhost, queue) {
		return c.refuseJob(job)
	}
	return refusal
}
