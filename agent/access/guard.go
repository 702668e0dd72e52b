// Package access decides who may do what.
//
// The agent lends nobody its own rights: a caller may do what RabbitMQ would let
// that user do directly, or what a granted role allows. What cannot be checked is refused.
package access

import (
	"context"
	"strings"

	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Guard is safe for concurrent use.
type Guard struct {
	roles      map[string]protocol.Role
	file       *config.Live
	self       func() string
	vhost      string
	names      protocol.Names
	management *mgmt.Client
}

// New checks the settings. The file, which may be nil, adds its grants. The agent's own user may do everything;
// self gives its name, which with a token or a certificate is known only once the agent has connected.
func New(settings Settings, file *config.Live, self func() string, controlVhost string, names protocol.Names, management *mgmt.Client) (*Guard, error) {
	roles, err := settings.grants()
	if err != nil {
		return nil, err
	}
	return &Guard{roles, file, self, controlVhost, names, management}, nil
}

// Caller identifies the sender of one command by its user_id, which the broker has validated.
func (g *Guard) Caller(ctx context.Context, userID string) (*Caller, error) {
	caller := &Caller{Guard: g, user: userID, role: g.roles[userID], account: &mgmt.Account{}}
	for _, grant := range g.file.Current().Grants {
		if grant.User == userID {
			caller.take(grant)
		}
	}
	switch {
	case userID != "" && userID == g.self():
		caller.role = protocol.RoleAdmin
		return caller, nil
	case strings.HasPrefix(userID, protocol.RuleCaller("")):
		// Such a user would share a rule's message_ids, plans and line in the audit log.
		return nil, protocol.Errorf(protocol.CodeForbidden, "user %q has a name that is kept for the agent's rules", userID).
			WithHint("connect as a user whose name does not start with %q", protocol.RuleCaller(""))
	case caller.role != "":
		return caller, nil
	case userID == "":
		return nil, protocol.Errorf(protocol.CodeUnauthenticated, "the command has no user_id").
			WithHint("set the user_id property to the user that you connect as")
	}
	return caller, caller.load(ctx)
}

// Internal is a part of the agent as a caller. It has that role everywhere, and nothing of a user with its name.
func (g *Guard) Internal(name string, role protocol.Role) *Caller {
	return &Caller{Guard: g, user: name, role: role, account: &mgmt.Account{}, loaded: true}
}

// MayReplyTo keeps a caller from using replies to write into other people's queues.
func (g *Guard) MayReplyTo(ctx context.Context, userID, replyTo string) error {
	// Only the broker can make names that start with amq.
	if replyTo == "" || strings.HasPrefix(replyTo, "amq.rabbitmq.reply-to.") || strings.HasPrefix(replyTo, "amq.gen-") {
		return nil
	}
	if g.names.OwnsQueue(replyTo) || g.names.IsTrash(replyTo) {
		return protocol.Errorf(protocol.CodeForbidden, "reply_to is %q, which is the agent's own queue", replyTo)
	}
	caller, err := g.Caller(ctx, userID)
	if err != nil || caller.role != "" || caller.grantedQueue(protocol.RoleOperator, g.vhost, replyTo) || caller.mayWrite(g.vhost, "queue", replyTo) == nil {
		return err
	}
	return caller.mayRead(g.vhost, replyTo)
}
