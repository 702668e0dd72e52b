package mgmt

import (
	"cmp"
	"math"
	"time"
)

// defaultDeliveryLimit applies to quorum queues from RabbitMQ 4.0 on.
const defaultDeliveryLimit = 20

// layers are the three places that a queue's settings come from.
type layers struct {
	arguments, policy, operator table
}

func (l layers) numbers(key string) []*int64 {
	return []*int64{field[int64](l.arguments, "x-"+key), field[int64](l.policy, key), field[int64](l.operator, key)}
}

// lowest is how the broker combines numbers.
func lowest(numbers []*int64) *int64 {
	var low *int64
	for _, number := range numbers {
		if number != nil && (low == nil || *number < *low) {
			low = number
		}
	}
	return low
}

func (l layers) argumentFirst(key string) *string {
	return cmp.Or(field[string](l.arguments, "x-"+key), l.fromPolicies(key))
}

func (l layers) fromPolicies(key string) *string {
	return cmp.Or(field[string](l.operator, key), field[string](l.policy, key))
}

func (l layers) duration(key string) *time.Duration {
	return asDuration(lowest(l.numbers(key)))
}

func asDuration(milliseconds *int64) *time.Duration {
	if milliseconds == nil {
		return nil
	}
	return new(time.Duration(min(*milliseconds, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond)
}

func (l layers) deliveryLimit(major int) *int64 {
	limits := l.numbers("delivery-limit")
	limit := lowest(limits)
	switch {
	case limit == nil && major >= 4:
		return new(int64(defaultDeliveryLimit))
	case limit == nil || *limit >= 0:
		return limit
	case major < 4:
		return new(int64(0)) // 3.x drops the message on its first return.
	}
	// On 4.x a negative limit means none, and yields to any other.
	for i, other := range limits {
		if other != nil && *other < 0 {
			limits[i] = nil
		}
	}
	return lowest(limits)
}

func (l layers) rejectsPublish(queueType string) bool {
	if queueType == Quorum {
		// Here a policy beats the argument, and reject-publish-dlx falls back to drop-head.
		return *cmp.Or(l.fromPolicies("overflow"), l.argumentFirst("overflow"), new("")) == "reject-publish"
	}
	overflow := *cmp.Or(l.argumentFirst("overflow"), new(""))
	return overflow == "reject-publish" || overflow == "reject-publish-dlx"
}

func (l layers) delayedRetry() *DelayedRetry {
	kind := *cmp.Or(l.fromPolicies("delayed-retry-type"), l.argumentFirst("delayed-retry-type"), new(""))
	// Of the two policies the longer minimum wins, and of that and the argument the shorter.
	minimums := l.numbers("delayed-retry-min")
	argument, policy, operator := minimums[0], minimums[1], minimums[2]
	if policy == nil || operator != nil && *operator > *policy {
		policy = operator
	}
	least := asDuration(lowest([]*int64{argument, policy}))
	if kind != DelayAll && kind != DelayFailed && kind != DelayReturned || least == nil || *least <= 0 {
		return nil
	}
	most := l.duration("delayed-retry-max")
	if most == nil || *most <= 0 {
		most = least
	}
	return &DelayedRetry{Type: kind, Min: *least, Max: *most}
}

// effective applies a queue's policies to its arguments.
func (r *queueRecord) effective(policy, operator table, major int) Queue {
	l := layers{r.Arguments, policy, operator}
	q := Queue{
		Vhost: r.Vhost, Name: r.Name, Type: r.Type, Durable: r.Durable, AutoDelete: r.AutoDelete, Exclusive: r.Exclusive,
		SingleActiveConsumer: *cmp.Or(field[bool](r.Arguments, "x-single-active-consumer"), new(false)),
		MaxPriority:          *cmp.Or(field[int](r.Arguments, "x-max-priority"), new(0)),
		MaxLength:            lowest(l.numbers("max-length")),
		MaxLengthBytes:       lowest(l.numbers("max-length-bytes")),
		MessageTTL:           l.duration("message-ttl"),
		Expires:              l.duration("expires"),
		ConsumerTimeout:      l.duration("consumer-timeout"),
		RejectsPublish:       l.rejectsPublish(r.Type),
		DeadLetterExchange:   l.argumentFirst("dead-letter-exchange"),
		DeadLetterRoutingKey: l.argumentFirst("dead-letter-routing-key"),
	}
	if q.Trash = r.trash(); q.Trash != nil {
		q.DeadLetterExchange, q.DeadLetterRoutingKey = nil, nil
	}
	if r.Type == Quorum {
		q.DeliveryLimit = l.deliveryLimit(major)
		if major >= 4 {
			q.DelayedRetry = l.delayedRetry()
		}
	}
	return q
}
