package config

import (
	"cmp"
	"errors"
	"regexp"
	"time"

	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/protocol"
)

// QueueScope says which queues an entry of watch or rules is about.
type QueueScope struct {
	Queues string             `json:"queues" help:"A regular expression for the queues' names."`
	Vhosts string             `json:"vhosts,omitempty" help:"A regular expression for their vhosts (default: the agent's vhost)."`
	Every  *protocol.Duration `json:"every,omitempty" help:"How often to check whether a queue needs reading (default 1m, at least 1s)."`

	queues, vhosts *regexp.Regexp
}

// Check compiles the patterns.
func (s *QueueScope) Check() (err error) {
	if s.Interval() < time.Second {
		return errors.New("every must be at least 1s")
	}
	s.queues, s.vhosts, err = ops.CompilePatterns(s.Queues, s.Vhosts)
	return err
}

// Interval is Every, or its default.
func (s *QueueScope) Interval() time.Duration {
	return time.Duration(*cmp.Or(s.Every, new(protocol.Duration(time.Minute))))
}

// CoversVhost reports whether the entry is about vhost, for an agent whose own is home.
func (s *QueueScope) CoversVhost(home, vhost string) bool {
	if s.Vhosts == "" {
		return vhost == home
	}
	return s.vhosts.MatchString(vhost)
}

// Covers reports whether the entry's patterns match a queue.
func (s *QueueScope) Covers(home, vhost, queue string) bool {
	return s.CoversVhost(home, vhost) && s.queues.MatchString(queue)
}
