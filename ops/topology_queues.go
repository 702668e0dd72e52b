package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/protocol"
)

// Queues lists those of the request's vhost, or of every vhost that the caller has.
func (t Topology) Queues(ctx context.Context, call Call, request protocol.QueuesRequest) (protocol.QueuesResult, error) {
	all, err := t.Management.Queues(ctx, request.Vhost)
	if err != nil {
		return protocol.QueuesResult{}, err
	}
	sources := deadLetterSources(all)
	matches := narrow(all, call, request.ListingRequest, func(q *mgmt.Listed) (vhost, name string) { return q.Vhost, q.Name })
	shown, paging := page(matches, request.ListingRequest)
	if request.DeadLettersFirst {
		err = t.markDeadLetterQueues(ctx, matches, sources)
		t.recount(ctx, slices.DeleteFunc(slices.Clone(matches), func(q *mgmt.Listed) bool { return !q.ReceivesDeadLetters }))
		// The page is a window on matches, so it follows their new order.
		slices.SortStableFunc(matches, func(a, b *mgmt.Listed) int { return cmp.Compare(deadLetters(b), deadLetters(a)) })
		t.recount(ctx, slices.DeleteFunc(slices.Clone(shown), func(q *mgmt.Listed) bool { return q.ReceivesDeadLetters }))
	} else {
		err = t.markDeadLetterQueues(ctx, shown, sources)
		t.recount(ctx, shown)
	}
	result := protocol.QueuesResult{Queues: make([]protocol.Queue, len(shown)), Paging: paging}
	for i, queue := range shown {
		result.Queues[i] = queue.Queue
	}
	return result, err
}

func deadLetters(queue *mgmt.Listed) int {
	if queue.ReceivesDeadLetters {
		return queue.Messages
	}
	return 0
}

// deadLetterRoute is where a queue sends its dead letters. Without a fixed key, each keeps its own.
type deadLetterRoute struct {
	exchange, key string
	fixedKey      bool
}

// deadLetterSources gives the distinct routes of each vhost.
func deadLetterSources(queues []*mgmt.Listed) map[string]map[deadLetterRoute]bool {
	routes := map[string]map[deadLetterRoute]bool{}
	for _, queue := range queues {
		if queue.DeadLetterExchange == nil {
			continue
		}
		if routes[queue.Vhost] == nil {
			routes[queue.Vhost] = map[deadLetterRoute]bool{}
		}
		key := queue.DeadLetterRoutingKey
		routes[queue.Vhost][deadLetterRoute{*queue.DeadLetterExchange, *cmp.Or(key, new("")), key != nil}] = true
	}
	return routes
}

func (t Topology) markDeadLetterQueues(ctx context.Context, queues []*mgmt.Listed, routes map[string]map[deadLetterRoute]bool) error {
	reached := map[string]map[string]bool{}
	for _, queue := range queues {
		if reached[queue.Vhost] == nil {
			names, err := t.reachedBy(ctx, queue.Vhost, routes[queue.Vhost])
			if err != nil {
				return err
			}
			reached[queue.Vhost] = names
		}
		queue.ReceivesDeadLetters = !t.Names.OwnsQueue(queue.Name) && (reached[queue.Vhost][queue.Name] || origin.IsErrorQueue(queue.Name))
	}
	return nil
}

func (t Topology) reachedBy(ctx context.Context, vhost string, routes map[deadLetterRoute]bool) (map[string]bool, error) {
	router, reached := route.New(t.Management, vhost), map[string]bool{}
	for way := range routes {
		var key *string
		if way.fixedKey {
			key = &way.key
		}
		if way.exchange == "" { // The key is a queue's name, which needs no look-up.
			reached[way.key] = true
			continue
		}
		names, err := router.Reach(ctx, way.exchange, key)
		if err != nil && !errors.Is(err, protocol.CodeExchangeNotFound) {
			return nil, err
		}
		for _, name := range names {
			reached[name] = true
		}
	}
	return reached, nil
}
