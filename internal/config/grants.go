package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// Grant gives a user a role, for the queues whose vhost and name match its patterns.
type Grant struct {
	User   string        `json:"user" help:"The user's name in RabbitMQ."`
	Role   protocol.Role `json:"role" help:"viewer, operator or admin. With a pattern, admin gives what operator does."`
	Vhosts *string       `json:"vhosts,omitempty" help:"A regular expression for the vhosts' names (default: all)."`
	Queues *string       `json:"queues,omitempty" help:"A regular expression for the queues' names (default: all)."`

	vhosts, queues *regexp.Regexp // nil for all
}

// Check compiles the grant.
func (g *Grant) Check() (err error) {
	var known bool
	g.Role, known = protocol.ParseRole(string(g.Role))
	switch {
	case g.User == "":
		return errors.New("user must not be empty; WARRENER_ANONYMOUS_ROLE is for commands without one")
	case strings.HasPrefix(g.User, protocol.RuleCaller("")):
		return errors.New("a rule takes no grant: it acts on the queues that its own entry names")
	case !known:
		return errors.New("role must be viewer, operator or admin")
	}
	g.vhosts, err = compileLimit("vhosts", g.Vhosts)
	if err != nil {
		return err
	}
	g.queues, err = compileLimit("queues", g.Queues)
	return err
}

// compileLimit gives nil for a pattern that limits nothing.
func compileLimit(key string, pattern *string) (*regexp.Regexp, error) {
	switch {
	case pattern == nil || slices.Contains([]string{".*", "^.*", ".*$", "^.*$"}, *pattern):
		return nil, nil
	case *pattern == "":
		// It matches everything here, but nothing in RabbitMQ's permissions. It is also what an unset variable leaves in a template.
		return nil, fmt.Errorf("%s must not be empty; leave it out to mean all", key)
	}
	compiled, err := regexp.Compile(*pattern)
	if err != nil {
		return nil, fmt.Errorf(`%s is no regular expression, such as '^billing\.'`, key)
	}
	return compiled, nil
}

// Unlimited reports whether the grant holds for every queue of every vhost.
func (g Grant) Unlimited() bool { return g.vhosts == nil && g.queues == nil }

// InVhost reports whether the grant holds for any queue that vhost may have.
func (g Grant) InVhost(vhost string) bool { return g.vhosts == nil || g.vhosts.MatchString(vhost) }

// CoversVhost reports whether the grant holds for every queue that vhost may have.
func (g Grant) CoversVhost(vhost string) bool { return g.InVhost(vhost) && g.queues == nil }

// Covers reports whether the grant holds for a queue.
func (g Grant) Covers(vhost, queue string) bool {
	return g.InVhost(vhost) && (g.queues == nil || g.queues.MatchString(queue))
}
