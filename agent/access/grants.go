package access

import (
	"slices"
	"strings"

	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/protocol"
)

// take adds a grant to the caller's.
func (c *Caller) take(grant config.Grant) {
	if !grant.Unlimited() {
		c.limited = append(c.limited, grant)
	} else if grant.Role.Includes(c.role) {
		c.role = grant.Role
	}
}

// granted reports whether the caller has a role everywhere, or by a grant that holds.
func (c *Caller) granted(role protocol.Role, holds func(config.Grant) bool) bool {
	return c.role.Includes(role) || slices.ContainsFunc(c.limited, func(g config.Grant) bool { return g.Role.Includes(role) && holds(g) })
}

// grantedIn reports whether the caller has a role for some of the queues of vhost.
func (c *Caller) grantedIn(role protocol.Role, vhost string) bool {
	return c.granted(role, func(g config.Grant) bool { return g.InVhost(vhost) })
}

// grantedAllOf reports whether the caller has a role for all of them.
func (c *Caller) grantedAllOf(role protocol.Role, vhost string) bool {
	return c.granted(role, func(g config.Grant) bool { return g.CoversVhost(vhost) })
}

// grantedQueue reports whether the caller has a role for a queue. A queue that Warrener has made is never matched
// by its own name, which a pattern such as \.dlq$ or ^w would match by chance: it goes with the queue whose messages it holds.
func (c *Caller) grantedQueue(role protocol.Role, vhost, queue string) bool {
	queue = strings.TrimPrefix(c.names.Guardian(queue), c.names.Saved(""))
	if strings.HasPrefix(queue, string(c.names)+".") {
		return c.grantedAllOf(role, vhost)
	}
	return c.granted(role, func(g config.Grant) bool { return g.Covers(vhost, queue) })
}
