package scan

import (
	"cmp"
	"time"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
)

const (
	// defaultConsumerTimeout is the broker's, where the queue does not set one.
	defaultConsumerTimeout = 30 * time.Minute
	// usualQuorumPriority is the highest that a quorum queue does not put ahead of a message without a priority.
	usualQuorumPriority = 4
)

// source is the queue that is walked, and how a queue of its type and settings behaves on the broker's version.
type source struct {
	mgmt.Queue
	// nackIsFree says that a quorum queue takes messages back with a nack without counting a delivery, as it does from 4.3.
	nackIsFree bool
	// releaseCounts says that there is no way to give a message back without using up some of its delivery limit.
	releaseCounts bool
	// crashCounted says that a lost connection has used up a delivery of the messages, and will again in the next walk.
	crashCounted bool
	// hasPriorities says that a new message can go ahead of those already queued.
	hasPriorities bool
	// readsToEnd says that a walk draws every message, wanted or not. Before 4.3 a quorum queue puts what it takes
	// back behind what it took back earlier, so a short look after a long one would change the order that an undo restores.
	readsToEnd bool
	// dropsCycles says that the broker drops a message that expires into a queue which its x-death names, as 3.x does.
	dropsCycles bool
	// weighsHeaders says that headers count against the queue's limit in bytes, as they do in a quorum queue from 4.3.
	weighsHeaders bool
}

func newSource(queue mgmt.Queue, atLeast func(major, minor int) bool) source {
	quorum := queue.Type == mgmt.Quorum
	if !quorum || !atLeast(4, 3) {
		queue.DelayedRetry = nil // Other queues accept the setting, and ignore it.
	}
	return source{
		Queue:         queue,
		nackIsFree:    quorum && atLeast(4, 3),
		releaseCounts: quorum && !atLeast(4, 3) && mayHaveLimit(&queue),
		hasPriorities: queue.MaxPriority > 0 || quorum && atLeast(4, 0),
		readsToEnd:    quorum && !atLeast(4, 3) && queue.Trash != nil,
		dropsCycles:   !atLeast(4, 0),
		weighsHeaders: quorum && atLeast(4, 3),
	}
}

// mayHaveLimit is also true where a policy that the login may not see could set a delivery limit.
func mayHaveLimit(queue *mgmt.Queue) bool { return queue.DeliveryLimit != nil || !queue.PoliciesKnown }

// deliveryLimit is how often the queue takes a message back before it drops it, for a queue where
// releaseCounts. A limit that cannot be known is taken to be zero.
func (s *source) deliveryLimit() int64 {
	if !s.PoliciesKnown {
		return 0
	}
	return *s.DeliveryLimit
}

// risk is what releasing a message would mean for it.
type risk uint8

const (
	harmless          risk = iota
	nearDeliveryLimit      // it would have under half of its delivery limit left, so it is rotated instead
	atDeliveryLimit        // it would be dropped, now or by the next crash, so it is saved if it cannot be rotated
)

func (s *source) riskOfReleasing(m *message.Message) risk {
	if !s.releaseCounts && !s.crashCounted {
		return harmless
	}
	switch deliveries := m.Deliveries(); {
	case deliveries+1 >= s.deliveryLimit():
		return atDeliveryLimit
	case deliveries >= s.deliveryLimit()/2:
		return nearDeliveryLimit
	}
	return harmless
}

// hidesReleased reports whether a delayed retry hides for a while the messages that a walk gives back.
func (s *source) hidesReleased() bool {
	return s.DelayedRetry != nil && s.DelayedRetry.Type != mgmt.DelayFailed
}

// needsGet reports whether a consumer would harm the queue or get nothing from it:
// the last one to leave deletes an auto-delete queue, and only one is served by a single-active one.
func (s *source) needsGet() bool {
	return s.Type == mgmt.Classic && (s.AutoDelete || s.SingleActiveConsumer)
}

// comesLast reports whether the queue delivers m only after every message that it had before m arrived.
func (s *source) comesLast(m *message.Message) bool {
	lowest := m.Priority == 0 && (s.Type == mgmt.Classic || s.nackIsFree && m.HasPriority())
	return !s.hasPriorities || lowest
}

// priorityClass is equal for two messages if neither can go ahead of the other, and zero for the usual ones.
func (s *source) priorityClass(m *message.Message) int {
	switch {
	case !s.hasPriorities:
		return 0
	case s.Type == mgmt.Classic:
		return min(int(m.Priority), s.MaxPriority)
	case s.nackIsFree && m.HasPriority():
		return int(m.Priority) - usualQuorumPriority
	}
	return min(max(int(m.Priority)-usualQuorumPriority, 0), 1)
}

// longestHold is how long a message may safely stay unacknowledged.
func (s *source) longestHold() time.Duration {
	return *cmp.Or(s.ConsumerTimeout, new(defaultConsumerTimeout)) / 2
}
