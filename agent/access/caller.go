package access

import (
	"cmp"
	"context"
	"net/http"

	"github.com/warrener/warrener/agent/httpapi"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Caller is the sender of one command, with the rights it had when the command began.
// Call May first; after that it is safe for concurrent use.
type Caller struct {
	user       string
	role       protocol.Role // empty for none
	account    *mgmt.Account // empty until a role is not enough
	topics     map[topic]mgmt.PermissionPattern
	loaded     bool
	management *mgmt.Client
}

func (c *Caller) load(ctx context.Context) error {
	if c.loaded || c.user == "" {
		return nil
	}
	account, err := c.management.Account(ctx, c.user)
	if err == nil {
		c.account, c.topics, c.loaded = account, topicPatterns(c.user, account.Topics), true
	}
	return err
}

// May authorises a method on its target. Destinations are checked as they come up, by MayPublish.
func (c *Caller) May(ctx context.Context, spec *protocol.Spec, vhost, target string) error {
	needed := spec.Role
	if spec.Target == protocol.TargetPath {
		path, err := httpapi.ParsePath(target)
		if err != nil {
			return err
		}
		if _, harmless := path.Harmless(); !harmless {
			needed = protocol.RoleAdmin
		}
	}
	if includes(c.role, needed) {
		return nil
	}
	if err := c.load(ctx); err != nil {
		return err
	}
	if c.role != "" && !c.account.Known {
		return c.forbidden("needs the %s role for this, and has %s", needed, c.role)
	}
	return c.brokerAllows(spec, vhost, target)
}

// brokerAllows asks what RabbitMQ would say if the user did the same directly.
func (c *Caller) brokerAllows(spec *protocol.Spec, vhost, target string) error {
	switch {
	case spec.Target == protocol.TargetQueue:
		return c.mayRead(vhost, target)
	case spec.Target == protocol.TargetExchange && spec.Changes:
		return c.mayWriteExchange(vhost, target)
	case spec.Target == protocol.TargetPath:
		return c.mayCallAPI(spec.Name, target)
	case spec.Target == protocol.TargetTransport, spec.Target == protocol.TargetRule:
		return c.needTag(administrator) // No permission in RabbitMQ stands for steering a transport or a rule.
	}
	_, err := c.permission(vhost)
	return err
}

func (c *Caller) mayCallAPI(method, target string) error {
	path, err := httpapi.ParsePath(target)
	if err != nil || c.hasTag(administrator) {
		return err
	}
	vhost, harmless := path.Harmless()
	if method != http.MethodGet || !harmless {
		return c.needTag(administrator)
	}
	if err := c.needTag(monitoring); err != nil || vhost == "" {
		return err
	}
	_, err = c.permission(vhost)
	return err
}

// SeesVhost reports whether listings may show what is in vhost.
func (c *Caller) SeesVhost(vhost string) bool {
	return c.role != "" || c.permissionIn(vhost) != nil
}

// SeesAllVhosts reports whether the management API's listings may pass as they are.
func (c *Caller) SeesAllVhosts() bool { return c.role != "" || c.hasTag(administrator) }

// IsAdmin reports whether the caller may use the whole management API.
func (c *Caller) IsAdmin() bool { return c.role == protocol.RoleAdmin || c.hasTag(administrator) }

// MayRead refuses a queue that the caller may not look at.
func (c *Caller) MayRead(vhost, queue string) error {
	if c.role != "" {
		return nil
	}
	return c.mayRead(vhost, queue)
}

// MayChange refuses a queue out of which the caller may not take messages.
func (c *Caller) MayChange(vhost, queue string) error {
	if includes(c.role, protocol.RoleOperator) {
		return nil
	}
	return c.mayRead(vhost, queue)
}

// OnBroker gives the caller's rights on another broker, where it has no login and only its role counts.
func (c *Caller) OnBroker(string) destination.Rights {
	return &Caller{user: c.user, role: c.role, account: &mgmt.Account{}, loaded: true}
}

// MayWrite is MayPublish for messages whose routing keys are not known yet.
func (c *Caller) MayWrite(vhost, exchange string) error {
	if includes(c.role, protocol.RoleOperator) {
		return nil
	}
	return c.mayWriteExchange(vhost, exchange)
}

// MayPublish refuses a message that the caller could not publish itself.
func (c *Caller) MayPublish(vhost, exchange, routingKey string, _ ...string) error {
	if includes(c.role, protocol.RoleOperator) {
		return nil
	}
	if err := c.mayWriteExchange(vhost, exchange); err != nil {
		return err
	}
	return c.mayUseTopic(vhost, exchange, routingKey)
}

// MaySeeJob reports whether the caller has a role, or the right to the job's target.
func (c *Caller) MaySeeJob(job protocol.Job) bool {
	return c.role != "" || c.mayTarget(job) == nil
}

// MayRun asks for the rights that starting a job needs, which are also those for cancelling it.
func (c *Caller) MayRun(job protocol.Job) error {
	if includes(c.role, protocol.RoleOperator) {
		return nil
	}
	if err := c.mayTarget(job); err != nil {
		return err
	}
	switch {
	case job.ToExchange != nil && job.ToRoutingKey != nil:
		return c.MayPublish(job.Vhost, *job.ToExchange, *job.ToRoutingKey)
	// A requeue's destinations are not known beforehand, so another user needs the right to reach any queue.
	case job.ToExchange != nil || job.ToQueue != "" || findsDestinations(job) && job.Caller != c.user:
		return c.mayWriteExchange(job.Vhost, *cmp.Or(job.ToExchange, new("")))
	}
	return nil
}

func findsDestinations(job protocol.Job) bool {
	spec, err := protocol.Lookup(job.Method)
	return err == nil && spec.FindsDestinations
}

func (c *Caller) mayTarget(job protocol.Job) error {
	spec, err := protocol.Lookup(job.Method)
	if err != nil { // a job of a later release
		return c.needTag(administrator)
	}
	return c.brokerAllows(spec, job.Vhost, job.Target)
}
