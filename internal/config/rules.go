package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/protocol"
)

const (
	// maxRules keeps the search for a circle of rules quick.
	maxRules   = 1000
	maxRetries = 100
)

var (
	// ruleName leaves the length out, since compiling a counted repeat of all letters would double every command's start-up time.
	ruleName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)
	// oneName matches a pattern that itself matches a single name.
	oneName = regexp.MustCompile(`^\^([\w/-]+)\$$`)
)

// Rule says what becomes of some dead letters without anyone's help.
type Rule struct {
	Name string `json:"name" help:"Letters, digits, dots, hyphens and underscores. Its jobs have the caller rule:NAME."`
	QueueScope
	Where  *string             `json:"where,omitempty" help:"Only messages that match this CEL filter. The first rule that matches a message has it."`
	Retry  []protocol.Duration `json:"retry,omitempty" help:"For each requeue, how long after the message's latest failure."`
	Rate   float64             `json:"rate,omitempty" help:"Requeue, move and delete at most this many messages a second, from all of its queues together."`
	After  protocol.Duration   `json:"after,omitempty" help:"How long a message must have been in the queue before it is moved or deleted."`
	MoveTo string              `json:"move_to,omitempty" help:"The queue for messages whose retries are used up."`
	Delete bool                `json:"delete,omitempty" help:"Delete such messages, into the trash."`
}

// Check refuses a rule that does nothing, or contradicts itself.
func (r *Rule) Check() error {
	r.Name, r.MoveTo = strings.TrimSpace(r.Name), strings.TrimSpace(r.MoveTo)
	final := r.MoveTo != "" || r.Delete
	switch {
	case !ruleName.MatchString(r.Name) || utf8.RuneCountInString(r.Name) > 64:
		return errors.New("name must be 1 to 64 letters, digits, dots, hyphens or underscores")
	case r.Where != nil && strings.TrimSpace(*r.Where) == "": // A template may have lost its value.
		return errors.New("where is empty; leave the key out for a rule that covers every message")
	case r.MoveTo != "" && r.Delete:
		return errors.New("move_to and delete exclude each other")
	case r.After != 0 && !final:
		return errors.New("after needs move_to or delete; to wait before a requeue, use retry")
	case len(r.Retry) == 0 && !final:
		return errors.New("a rule needs retry, move_to or delete")
	case len(r.Retry) > maxRetries:
		return fmt.Errorf("retry takes at most %d waits", maxRetries)
	case r.Rate != 0 && !(r.Rate >= protocol.MinRate && r.Rate < math.Inf(1)):
		return fmt.Errorf("rate must be a number of at least %v", protocol.MinRate)
	case protocol.CheckName("move_to", r.MoveTo) != nil:
		return fmt.Errorf("move_to must be one line of at most %d bytes", protocol.MaxName)
	}
	if _, err := filter.Compile(r.Selection(), nil); err != nil {
		if hint := protocol.AsError(err).Hint; hint != "" {
			return fmt.Errorf("%w; %s", err, hint)
		}
		return err
	}
	return r.QueueScope.Check()
}

// Selection has the rule's filter, if there is one.
func (r *Rule) Selection() protocol.Selection {
	return protocol.Selection{Where: *cmp.Or(r.Where, new(""))}
}

// Rules are in the order in which they are tried.
type Rules []Rule

// Find returns the rule of that name, whatever the letter case and surrounding space, or nil.
func (rs Rules) Find(name string) *Rule {
	i := slices.IndexFunc(rs, func(r Rule) bool { return strings.EqualFold(r.Name, strings.TrimSpace(name)) })
	if i < 0 {
		return nil
	}
	return &rs[i]
}

// Check refuses a name that is used twice, and rules that could move a message round in a circle.
// Filters are no excuse for a circle: nothing can tell that no message will ever match them all.
func (rs Rules) Check() error {
	if len(rs) > maxRules {
		return fmt.Errorf("there may be at most %d rules", maxRules)
	}
	for i := range rs {
		if rs.Find(rs[i].Name) != &rs[i] {
			return fmt.Errorf("two rules are called %s", rs[i].Name)
		}
	}
	cleared := map[*Rule]bool{}
	for i := range rs {
		switch circle := rs.circleFrom(&rs[i], nil, cleared); {
		case len(circle) == 1:
			return fmt.Errorf("rule %s would loop: its move_to is one of its own queues; narrow queues, as with ^ and $", circle[0])
		case circle != nil:
			return fmt.Errorf("rules %s would loop, passing messages back and forth: the move_to of each is a queue of the next", strings.Join(circle, " and "))
		}
	}
	return nil
}

// circleFrom follows a message that r moves, having come by path. It names the rules of the first circle that it finds.
func (rs Rules) circleFrom(r *Rule, path []string, cleared map[*Rule]bool) []string {
	if start := slices.Index(path, r.Name); start >= 0 {
		return path[start:]
	}
	if r.MoveTo == "" || cleared[r] {
		return nil
	}
	path = append(path, r.Name)
	for i := range rs {
		if next := &rs[i]; next.queues.MatchString(r.MoveTo) && !r.excludesVhostOf(next) && !next.excludesVhostOf(r) {
			if circle := rs.circleFrom(next, path, cleared); circle != nil {
				return circle
			}
		}
	}
	cleared[r] = true
	return nil
}

// excludesVhostOf reports whether other names a single vhost, in which r surely does not apply.
func (r *Rule) excludesVhostOf(other *Rule) bool {
	single := oneName.FindStringSubmatch(other.Vhosts)
	return single != nil && !r.vhosts.MatchString(single[1])
}
