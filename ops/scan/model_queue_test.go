package scan

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/mgmt"
)

// This file models RabbitMQ's queues, after rabbit_fifo and rabbit_amqqueue_process of 3.13, 4.2 and 4.3.

// stored is a message in a modelled queue.
type stored struct {
	amqp.Delivery
	sequence int
	failures int64 // what counts against the delivery limit
	returns  int64
	// formerCount is what a quorum queue shows on the first delivery of a message that was rejected in another.
	formerCount int64
	expires     time.Time
	hidden      time.Time // until when a delayed retry keeps it back
}

// Why a message left a modelled queue without an acknowledgement.
const (
	expired       = "expired"
	pushedOut     = "pushed out"
	overDelivered = "past its delivery limit"
	consumed      = "consumed by another"
)

type modelQueue struct {
	mgmt.Queue
	broker *modelBroker
	// fresh is in order of arrival. A quorum queue keeps what it takes back apart, and delivers that first.
	fresh, returned, delayed []*stored
	turn                     int // of the two high and one normal message that 4.2 delivers in turn
	deadLetterTo             string
	subscribers              []*modelSubscriber
	otherConsumers           int
}

func (q *modelQueue) quorum() bool { return q.Type == mgmt.Quorum }

func (q *modelQueue) ready() int { return len(q.fresh) + len(q.returned) }

func (q *modelQueue) overLimit() bool {
	return q.MaxLength != nil && int64(q.ready()+len(q.delayed)) > *q.MaxLength
}

func (q *modelQueue) enqueue(delivery amqp.Delivery) (accepted bool) {
	if q.RejectsPublish && q.MaxLength != nil && int64(q.ready()+len(q.delayed)) >= *q.MaxLength {
		return false
	}
	q.broker.sequence++
	m := &stored{Delivery: delivery, sequence: q.broker.sequence}
	m.Headers = maps.Clone(m.Headers)
	if q.MessageTTL != nil {
		m.expires = time.Now().Add(*q.MessageTTL)
	}
	if milliseconds, err := strconv.Atoi(m.Expiration); err == nil {
		if own := time.Now().Add(time.Duration(milliseconds) * time.Millisecond); m.expires.IsZero() || own.Before(m.expires) {
			m.expires = own
		}
	}
	q.fresh = append(q.fresh, m)
	q.dropHead()
	return true
}

func (q *modelQueue) dropHead() {
	for !q.RejectsPublish && q.overLimit() && q.ready() > 0 {
		q.broker.lose(q.pop(), pushedOut)
	}
}

// priority is equal for messages that the queue delivers in order of arrival.
func (q *modelQueue) priority(m *stored) int {
	switch b := q.broker; {
	case !q.quorum():
		return min(int(m.Priority), q.MaxPriority)
	case b.AtLeast(4, 3):
		return int(cmp.Or(m.Priority, 4))
	case b.AtLeast(4, 0) && m.Priority > 4:
		return 1
	}
	return 0
}

// head is the list and the position of the message that is next.
func (q *modelQueue) head() (*[]*stored, int) {
	if len(q.returned) > 0 {
		return &q.returned, 0
	}
	sign := 1
	if q.quorum() && !q.broker.AtLeast(4, 3) && q.turn%3 == 2 {
		sign = -1
	}
	best := 0
	for i, m := range q.fresh {
		if sign*q.priority(m) > sign*q.priority(q.fresh[best]) {
			best = i
		}
	}
	return &q.fresh, best
}

func (q *modelQueue) pop() *stored {
	list, i := q.head()
	m := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	q.turn++
	return m
}

// age ends the delays that are over, and expires messages, which a queue does only at its head.
func (q *modelQueue) age() {
	q.delayed = slices.DeleteFunc(q.delayed, func(m *stored) bool {
		over := !time.Now().Before(m.hidden)
		if over {
			q.returned = append(q.returned, m)
		}
		return over
	})
	for q.ready() > 0 {
		list, i := q.head()
		m := (*list)[i]
		if m.expires.IsZero() || time.Now().Before(m.expires) {
			return
		}
		if q.deadLetterTo == "" {
			q.broker.lose(m, expired)
		} else if !q.broker.queues[q.deadLetterTo].enqueue(q.deadLetter(m)) {
			return // At-least-once dead-lettering keeps it, and tries again.
		}
		*list = slices.Delete(*list, i, i+1)
	}
}

func (q *modelQueue) deadLetter(m *stored) amqp.Delivery {
	dead := m.Delivery
	dead.Exchange, dead.Expiration, dead.Headers = q.broker.names().To(q.deadLetterTo), "", maps.Clone(m.Headers)
	dead.Headers["x-death"] = []any{amqp.Table{"queue": q.Name, "reason": "expired", "count": int64(1)}}
	dead.Headers["x-first-death-queue"] = q.Name
	return dead
}

// takeBack returns a delivered message, after a nack or because its channel has closed.
func (q *modelQueue) takeBack(m *stored, nacked bool) {
	if !q.quorum() {
		m.Redelivered = true
		at, _ := slices.BinarySearchFunc(q.fresh, m, func(a, b *stored) int { return a.sequence - b.sequence })
		q.fresh = slices.Insert(q.fresh, at, m)
		q.dropHead()
		return
	}
	failed := !nacked || !q.broker.AtLeast(4, 3)
	m.returns, m.formerCount = m.returns+1, 0
	if failed {
		m.failures++
	}
	switch delay := q.DelayedRetry; {
	case q.DeliveryLimit != nil && m.failures > *q.DeliveryLimit:
		q.broker.lose(m, overDelivered)
	case delay != nil && q.broker.AtLeast(4, 3) && (delay.Type == mgmt.DelayAll || failed == (delay.Type == mgmt.DelayFailed)):
		m.hidden = time.Now().Add(min(delay.Min*time.Duration(max(m.failures, 1)), delay.Max))
		q.delayed = append(q.delayed, m)
	default:
		q.returned = append(q.returned, m)
	}
	q.dropHead()
}

// delivery is m as a consumer gets it.
func (q *modelQueue) delivery(m *stored, tag uint64) amqp.Delivery {
	delivery := m.Delivery
	delivery.DeliveryTag, delivery.Headers = tag, maps.Clone(m.Headers)
	delivery.Redelivered = m.Redelivered || m.returns+m.formerCount > 0
	if count := m.failures + m.formerCount; count > 0 {
		delivery.Headers["x-delivery-count"] = count
	}
	if m.returns > 0 && q.broker.AtLeast(4, 3) {
		delivery.Headers["x-acquired-count"] = m.returns
	}
	return delivery
}

// all is what the queue has, in the order in which a classic queue would deliver it.
func (q *modelQueue) all() []*stored {
	all := slices.Concat(q.returned, q.delayed, q.fresh)
	slices.SortStableFunc(all, func(a, b *stored) int { return q.priority(b) - q.priority(a) })
	return all
}
