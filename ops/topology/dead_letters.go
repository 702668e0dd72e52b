package topology

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/protocol"
)

const (
	surveysAtOnce = 8
	// Past maxSurveys dead-letter exchanges they share a router, which comes to read the whole vhost in one go.
	maxSurveys = 64
)

// deadLetterRoute is where a queue sends its dead letters. Without a fixed key, each keeps its own.
type deadLetterRoute struct {
	exchange, key string
	fixedKey      bool
	from          sourceKind
}

// sourceKind is what suggests that the queue at the start of a route only makes messages wait.
type sourceKind struct{ namedAsWait, unconsumed, hasTTL bool }

// feedsWork reports whether target gets work from such a queue, and not failures. That closes a retry loop.
func (k sourceKind) feedsWork(target *mgmt.Listed) bool {
	passesFailuresOn := target.DeadLetterExchange != nil && !target.HasMessageTTL
	return k.namedAsWait || k.unconsumed && (target.Consumers > 0 || k.hasTTL && passesFailuresOn)
}

// reach is one way in which dead letters come to a queue.
type reach struct {
	queue string
	from  sourceKind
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
		from := sourceKind{unconsumed: queue.Consumers == 0, hasTTL: queue.HasMessageTTL}
		from.namedAsWait = from.unconsumed && origin.IsWaitQueue(queue.Name)
		routes[queue.Vhost][deadLetterRoute{*queue.DeadLetterExchange, *cmp.Or(key, new("")), key != nil, from}] = true
	}
	return routes
}

func (t Reader) markDeadLetterQueues(ctx context.Context, queues []*mgmt.Listed, routes map[string]map[deadLetterRoute]bool) error {
	type queueID struct{ vhost, name string }
	var mutex sync.Mutex
	reached, surveyed := map[queueID][]sourceKind{}, map[string]bool{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(surveysAtOnce)
	for _, queue := range queues {
		if surveyed[queue.Vhost] {
			continue
		}
		surveyed[queue.Vhost] = true
		for _, ways := range surveys(routes[queue.Vhost]) {
			group.Go(func() error {
				found, err := t.reachedBy(ctx, queue.Vhost, ways)
				mutex.Lock()
				defer mutex.Unlock()
				for way := range found {
					id := queueID{queue.Vhost, way.queue}
					reached[id] = append(reached[id], way.from)
				}
				return err
			})
		}
	}
	err := group.Wait()
	for _, queue := range queues {
		getsFailures := slices.ContainsFunc(reached[queueID{queue.Vhost, queue.Name}], func(from sourceKind) bool { return !from.feedsWork(queue) })
		queue.ReceivesDeadLetters = !t.Names.OwnsQueue(queue.Name) && !t.Names.IsTrash(queue.Name) && (getsFailures || origin.IsErrorQueue(queue.Name))
	}
	return err
}

// surveys divides a vhost's routes among routers, since each looks up one exchange after another.
func surveys(routes map[deadLetterRoute]bool) [][]deadLetterRoute {
	byExchange := map[string][]deadLetterRoute{}
	for way := range routes {
		byExchange[way.exchange] = append(byExchange[way.exchange], way)
	}
	if len(byExchange) > maxSurveys {
		return [][]deadLetterRoute{slices.Collect(maps.Keys(routes))}
	}
	return slices.Collect(maps.Values(byExchange))
}

func (t Reader) reachedBy(ctx context.Context, vhost string, routes []deadLetterRoute) (map[reach]bool, error) {
	router, reached := route.New(t.Management, vhost), map[reach]bool{}
	for _, way := range routes {
		var key *string
		if way.fixedKey {
			key = &way.key
		}
		if way.exchange == "" { // The key is a queue's name, which needs no look-up.
			reached[reach{way.key, way.from}] = true
			continue
		}
		names, err := router.Reach(ctx, way.exchange, key)
		if err != nil && !errors.Is(err, protocol.CodeExchangeNotFound) {
			return nil, err
		}
		for _, name := range names {
			reached[reach{name, way.from}] = true
		}
	}
	return reached, nil
}
