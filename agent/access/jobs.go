package access

import (
	"cmp"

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

// MayRun asks for the rights that starting a job needs, which are also those for cancelling it.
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
