package access

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// RabbitMQ's tags.
const (
	administrator = "administrator"
	monitoring    = "monitoring"
)

func (c *Caller) hasTag(tag string) bool { return slices.Contains(c.account.Tags, tag) }

func (c *Caller) needTag(tag string) error {
	if c.hasTag(tag) {
		return nil
	}
	return c.forbidden("needs the %s tag for this", tag)
}

func (c *Caller) permissionIn(vhost string) *mgmt.Permission {
	for i := range c.account.Permissions {
		if c.account.Permissions[i].Vhost == vhost {
			return &c.account.Permissions[i]
		}
	}
	return nil
}

func (c *Caller) permission(vhost string) (*mgmt.Permission, error) {
	if permission := c.permissionIn(vhost); permission != nil {
		return permission, nil
	}
	return nil, c.forbidden("has no access to vhost %q", vhost)
}

func (c *Caller) mayRead(vhost, queue string) error {
	permission, err := c.permission(vhost)
	if err != nil {
		return err
	}
	return c.check(permission.Read, "read queue", queue, vhost)
}

func (c *Caller) mayWrite(vhost, kind, name string) error {
	permission, err := c.permission(vhost)
	if err != nil {
		return err
	}
	return c.check(permission.Write, "write to "+kind, name, vhost)
}

func (c *Caller) mayWriteExchange(vhost, exchange string) error {
	return c.mayWrite(vhost, "exchange", cmp.Or(exchange, mgmt.DefaultExchange))
}

func (c *Caller) mayUseTopic(vhost, exchange, key string) error {
	pattern, limited := c.topics[topic{vhost, exchange}]
	if !limited {
		return nil
	}
	refusal := c.check(pattern, fmt.Sprintf("publish to exchange %q with the key", exchange), key, vhost)
	if refusal == nil {
		return nil
	}
	// RabbitMQ stores topic permissions for any exchange, but applies them to topic exchanges only.
	if kind, err := c.management.ExchangeType(context.Background(), vhost, exchange); err == nil && kind != amqp.ExchangeTopic {
		return nil
	}
	return refusal
}

type topic struct{ vhost, exchange string }

// topicPatterns fills in the variables. Their values are taken literally, as RabbitMQ 4.2.5 takes them.
func topicPatterns(user string, permissions []mgmt.TopicPermission) map[topic]mgmt.PermissionPattern {
	patterns := map[topic]mgmt.PermissionPattern{}
	for _, permission := range permissions {
		variables := strings.NewReplacer("{username}", regexp.QuoteMeta(user), "{vhost}", regexp.QuoteMeta(permission.Vhost))
		patterns[topic{permission.Vhost, permission.Exchange}] = mgmt.NewPermissionPattern(variables.Replace(permission.Write))
	}
	return patterns
}

func (c *Caller) check(pattern mgmt.PermissionPattern, action, name, vhost string) error {
	switch matched, err := pattern.Match(name); {
	case err != nil:
		return c.forbidden("has a permission in vhost %q that the agent cannot evaluate", vhost)
	case !matched:
		return c.forbidden("may not %s %q in vhost %q", action, name, vhost)
	}
	return nil
}

// explain rewords RabbitMQ's refusal for a user who works by grants, and whom more permissions would give too much.
func (c *Caller) explain(refusal error, role protocol.Role, vhost, queue string) error {
	if refusal == nil || len(c.limited) == 0 {
		return refusal
	}
	return protocol.Errorf(protocol.CodeForbidden, "user %q has no %s grant for queue %q in vhost %q", c.user, role, queue, vhost).
		WithHint("add the queue to the user's grants in the agent's configuration file")
}

func (c *Caller) forbidden(format string, args ...any) error {
	const grant = "give it a role, in WARRENER_GRANTS or under grants in the agent's configuration file"
	who, hint := fmt.Sprintf("user %q", c.user), "change the user's permissions in RabbitMQ, or "+grant
	switch {
	case c.user == "":
		who, hint = "a command without user_id", "set user_id, or raise WARRENER_ANONYMOUS_ROLE"
	case c.abroad:
		return protocol.Errorf(protocol.CodeForbidden, "%s needs the operator role for its destination on another broker", who).
			WithHint("its permissions here say nothing of that broker; " + grant)
	case c.role == "" && len(c.limited) == 0 && !c.account.Known:
		return protocol.Errorf(protocol.CodeForbidden, "%s has no role, and the agent cannot read its permissions", who).
			WithHint(grant + "; the agent reads permissions only as an administrator, and only of internal users")
	}
	return protocol.Errorf(protocol.CodeForbidden, "%s %s", who, fmt.Sprintf(format, args...)).WithHint("%s", hint)
}
