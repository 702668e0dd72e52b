package access

import (
	"context"
	"net/http"
	"slices"

	"github.com/warrener/warrener/agent/httpapi"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Caller is the sender of one command, with the rights it had when the command began.
// Call May first; after that it is safe for concurrent use.
type Caller struct {
	*Guard
	user    string
	role    protocol.Role  // the one that holds everywhere; empty for none
	limited []config.Grant // those with a pattern
	account *mgmt.Account  // empty until role is not enough
	topics  map[topic]mgmt.PermissionPattern
	loaded  bool
	abroad  bool // these are the rights on another broker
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
	if c.role.Includes(needed) {
		return nil
	}
	if err := c.load(ctx); err != nil {
		return err
	}
	if c.role != "" && len(c.limited) == 0 && !c.account.Known {
		return c.forbidden("needs the %s role for this, and has %s", needed, c.role)
	}
	switch spec.Target {
	case protocol.TargetQueue:
		return c.mayUse(needed, vhost, target)
	case protocol.TargetExchange:
		if spec.Changes {
			return c.MayWrite(vhost, target)
		}
	case protocol.TargetPath:
		return c.mayCallAPI(spec.Name, target)
	case protocol.TargetNone, protocol.TargetJob:
		// Their answers hold only what the caller may see, and a grant for any vhost is reason enough to ask.
		if vhost == c.vhost && len(c.limited) > 0 {
			return nil
		}
	default:
		return c.needTag(administrator) // Neither a permission nor a pattern stands for steering the agent's own work.
	}
	if c.grantedIn(protocol.RoleViewer, vhost) {
		return nil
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
		// A change to one queue, such as a binding or a dead-letter exchange, reaches others, so no pattern allows any.
		return c.needTag(administrator)
	}
	queue := path.Queue()
	if vhost != "" && c.grantedAllOf(protocol.RoleViewer, vhost) || queue != "" && c.grantedQueue(protocol.RoleViewer, vhost, queue) {
		return nil
	}
	if err := c.needTag(monitoring); err != nil || vhost == "" {
		return err
	}
	_, err = c.permission(vhost)
	return err
}

// SeesVhost reports whether listings may show that vhost and its exchanges.
func (c *Caller) SeesVhost(vhost string) bool {
	return c.grantedIn(protocol.RoleViewer, vhost) || c.permissionIn(vhost) != nil
}

// SeesQueue reports whether listings may name a queue. If grants say which queues are the caller's, they leave out the rest,
// also in the agent's vhost, to which a team has access only for sending commands.
func (c *Caller) SeesQueue(vhost, queue string) bool {
	if c.role != "" || len(c.limited) > 0 {
		return c.MayRead(vhost, queue) == nil
	}
	return c.permissionIn(vhost) != nil
}

// SeesAllOf reports whether the management API's listings may show all that is in vhost.
func (c *Caller) SeesAllOf(vhost string) bool {
	return vhost != "" && c.grantedAllOf(protocol.RoleViewer, vhost) || c.permissionIn(vhost) != nil
}

// SeesAllVhosts reports whether the management API's listings may pass as they are.
func (c *Caller) SeesAllVhosts() bool { return c.role != "" || c.hasTag(administrator) }

// IsAdmin reports whether the caller may use the whole management API.
func (c *Caller) IsAdmin() bool { return c.role == protocol.RoleAdmin || c.hasTag(administrator) }

// MayRead refuses a queue that the caller may not look at.
func (c *Caller) MayRead(vhost, queue string) error {
	return c.mayUse(protocol.RoleViewer, vhost, queue)
}

// MayChange refuses a queue out of which the caller may not take messages.
func (c *Caller) MayChange(vhost, queue string) error {
	return c.mayUse(protocol.RoleOperator, vhost, queue)
}

// mayUse wants a role for the queue, or RabbitMQ's permission to read, which is also that to consume.
func (c *Caller) mayUse(role protocol.Role, vhost, queue string) error {
	if c.grantedQueue(role, vhost, queue) {
		return nil
	}
	return c.explain(c.mayRead(vhost, c.names.Guardian(queue)), role, vhost, queue)
}

// OnBroker gives the caller's rights on another broker, where it has no login and only its grants count.
func (c *Caller) OnBroker(string) destination.Rights { return c.elsewhere() }

func (c *Caller) elsewhere() *Caller {
	return &Caller{Guard: c.Guard, user: c.user, role: c.role, limited: c.limited, account: &mgmt.Account{}, loaded: true, abroad: true}
}

// MayWrite is MayPublish for messages whose routing keys are not known yet.
func (c *Caller) MayWrite(vhost, exchange string) error {
	if c.grantedIn(protocol.RoleOperator, vhost) {
		return nil
	}
	return c.mayWriteExchange(vhost, exchange)
}

// MayPublish refuses a message unless grants cover every queue that it reaches, or the caller could publish it itself.
func (c *Caller) MayPublish(vhost, exchange, routingKey string, reached ...string) error {
	if c.grantedAllOf(protocol.RoleOperator, vhost) {
		return nil
	}
	if exchange == "" {
		reached = append(slices.Clip(reached), routingKey)
	}
	beyond := slices.IndexFunc(reached, func(queue string) bool { return !c.grantedQueue(protocol.RoleOperator, vhost, queue) })
	if beyond < 0 && c.grantedIn(protocol.RoleOperator, vhost) {
		return nil
	}
	err := c.mayWriteExchange(vhost, exchange)
	if err == nil {
		err = c.mayUseTopic(vhost, exchange, routingKey)
	}
	switch {
	case err == nil || beyond < 0:
		return err
	case exchange != "" && len(c.limited) > 0 && !c.SeesQueue(vhost, reached[beyond]):
		// To name the queue would give away what routes.explain leaves out.
		return c.forbidden("has no operator grant for a queue that exchange %q in vhost %q would send the message to", exchange, vhost)
	}
	return c.explain(err, protocol.RoleOperator, vhost, reached[beyond])
}
