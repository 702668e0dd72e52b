package mgmt

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/protocol"
)

// The built-in types of queue.
const (
	Classic = "classic"
	Quorum  = "quorum"
	Stream  = "stream"
)

// Queue is a queue's settings: the effective values of argument, policy and operator policy. Nil is none.
type Queue struct {
	Vhost, Name, Type                                    string
	Durable, AutoDelete, Exclusive, SingleActiveConsumer bool
	MaxPriority                                          int

	DeliveryLimit             *int64 // never negative
	MaxLength, MaxLengthBytes *int64
	MessageTTL                *time.Duration
	// Expires is the lowest that is set. A quorum queue on 3.x lets a longer one from a policy win.
	Expires                                  *time.Duration
	ConsumerTimeout                          *time.Duration
	RejectsPublish                           bool // when full, it refuses new messages and keeps the old
	DeadLetterExchange, DeadLetterRoutingKey *string
	DelayedRetry                             *DelayedRetry
	// Trash is set for a trash queue. Its dead-letter exchange leads nowhere on purpose, and is left out.
	Trash *protocol.Trash
	// PoliciesKnown is false if the agent cannot tell which policies apply, so that values may be wrong or missing.
	PoliciesKnown bool
}

// DelayedRetry makes a quorum queue on RabbitMQ 4.3 or later hide a message that a consumer gives back, for
// Min times its delivery count and at most Max. Earlier versions accept the arguments and ignore them.
type DelayedRetry struct {
	Type     string
	Min, Max time.Duration
}

// The types of DelayedRetry, which say what is delayed.
const (
	DelayAll      = "all"
	DelayFailed   = "failed"   // what is rejected, or held by a channel that closes
	DelayReturned = "returned" // what is nacked
)

// DropsHead reports whether the queue, once full, makes room by discarding its oldest message.
func (q *Queue) DropsHead() bool {
	return q.Type != Stream && !q.RejectsPublish && (q.MaxLength != nil || q.MaxLengthBytes != nil)
}

// MayDeadLetter reports whether the queue has a dead-letter exchange, or could have one unseen.
func (q *Queue) MayDeadLetter() bool { return q.DeadLetterExchange != nil || !q.PoliciesKnown }

// withoutStatistics makes the API answer from the definitions, which are never late.
const withoutStatistics = "?disable_stats=true"

type queueRecord struct {
	resource
	Type       string `json:"type"`
	Durable    bool   `json:"durable"`
	AutoDelete bool   `json:"auto_delete"`
	Exclusive  bool   `json:"exclusive"`
	Arguments  table  `json:"arguments"`
	// Policy is the name of the policy in force. 3.x gives it only in listings.
	Policy string `json:"policy"`
	// Effective merges policy and operator policy. Without statistics, only 4.2.5 and later give it.
	Effective *table `json:"effective_policy_definition"`

	// Messages is nil if it was not asked for, or the queue did not answer.
	Messages       *int `json:"messages"`
	Unacknowledged int  `json:"messages_unacknowledged"`
}

// Queue reads a queue's settings as they are now, also with a policy that was set a moment ago.
func (c *Client) Queue(ctx context.Context, vhost, name string) (Queue, error) {
	var rules queueRules
	var group errgroup.Group
	prefetch := !c.reportsPolicies.Load()
	if prefetch {
		group.Go(func() error { return rules.load(ctx, c, vhost) })
	}
	record, err := c.queueRecord(ctx, vhost, name)
	rulesErr := group.Wait()
	if err != nil {
		return Queue{}, err
	}
	c.reportsPolicies.Store(record.Effective != nil)
	if record.Effective != nil {
		major, err := c.major(ctx)
		queue := record.effective(*record.Effective, nil, major)
		queue.PoliciesKnown = true
		return queue, err
	}
	if !prefetch {
		rulesErr = rules.load(ctx, c, vhost)
	}
	if rulesErr != nil {
		return Queue{}, rulesErr
	}
	if _, sure := rules.user.match(&record); !sure && !rules.user.hidden {
		// A listing names the broker's own choice, but its cost grows with the vhost.
		listed, err := findInList[queueRecord](ctx, c, "queues", record.resource, withoutStatistics+"&columns=vhost,name,policy")
		if err != nil {
			return Queue{}, queueError(err, vhost, name)
		}
		record.Policy = listed.Policy
	}
	return rules.apply(&record), nil
}

// queueRules is what it takes to work out a queue's policies where the broker does not report them in time.
type queueRules struct {
	user, operator policies
	major          int
}

func (r *queueRules) load(ctx context.Context, c *Client, vhost string) error {
	var group errgroup.Group
	group.Go(func() (err error) { r.user, err = c.policies(ctx, "policies", vhost); return err })
	group.Go(func() (err error) { r.operator, err = c.policies(ctx, "operator-policies", vhost); return err })
	group.Go(func() (err error) { r.major, err = c.major(ctx); return err })
	return group.Wait()
}

// listQueues gives the queues of vhost, or of all vhosts if that is empty, and the rules that apply to them.
func (c *Client) listQueues(ctx context.Context, vhost, query string) (records []queueRecord, rules queueRules, err error) {
	var group errgroup.Group
	group.Go(func() (err error) {
		records, err = list[queueRecord](ctx, c, "queues", vhost, query)
		return err
	})
	group.Go(func() error { return rules.load(ctx, c, vhost) })
	if err := group.Wait(); err != nil {
		return nil, queueRules{}, err
	}
	return records, rules, nil
}

func (r *queueRecord) length() int { return *cmp.Or(r.Messages, new(0)) }

func (r *queueRules) apply(record *queueRecord) Queue {
	user, userSure := r.user.named(record.Vhost, record.Policy)
	if !userSure {
		user, userSure = r.user.match(record)
	}
	operator, operatorSure := r.operator.match(record)
	queue := record.effective(user, operator, r.major)
	queue.PoliciesKnown = userSure && operatorSure
	return queue
}

// QueueExists is cheaper than Queue.
func (c *Client) QueueExists(ctx context.Context, vhost, name string) (bool, error) {
	exists, _, err := c.HasArgument(ctx, vhost, name, "")
	return exists, err
}

// HasArgument reports whether a queue exists, and whether it was declared with that argument.
func (c *Client) HasArgument(ctx context.Context, vhost, name, argument string) (exists, has bool, err error) {
	if name == "" {
		return false, false, nil
	}
	record, err := c.queueRecord(ctx, vhost, name)
	if errors.Is(err, protocol.CodeQueueNotFound) {
		return false, false, nil
	}
	return err == nil, record.Arguments[argument] != nil, err
}

func (c *Client) queueRecord(ctx context.Context, vhost, name string) (queueRecord, error) {
	record, err := find[queueRecord](ctx, c, "queues", resource{vhost, name}, withoutStatistics)
	return record, queueError(err, vhost, name)
}

func queueError(err error, vhost, name string) error {
	if errors.Is(err, errNotFound) {
		return protocol.Errorf(protocol.CodeQueueNotFound, "no queue %q in vhost %q", name, vhost).
			WithHint("`queues.list` shows the queues; `vhost` selects another vhost")
	}
	return err
}
