// Package route works out where RabbitMQ would send a message, without publishing it.
//
// Where it cannot tell, it says so and names everything that the message might
// reach, so that a check which relies on it errs on the safe side.
package route

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Result is where a message goes. Its lists may be shared with other results, and must not be changed.
type Result struct {
	Queues    []string // sorted
	Exchanges []string // sorted; all that it passes through, the first included
	Internal  bool     // the first exchange refuses publishers
	// Uncertain says why the route cannot be told. Queues and Exchanges are then all that it might reach.
	Uncertain string

	byHeaders bool // an exchange on the way looks at the headers
}

// Own names a queue or exchange of the agent's that the message reaches, or is empty.
// It means something only in the agent's vhost.
func (r Result) Own(names protocol.Names) string {
	if i := slices.IndexFunc(r.Exchanges, names.OwnsExchange); i >= 0 {
		return r.Exchanges[i]
	}
	if i := slices.IndexFunc(r.Queues, names.OwnsQueue); i >= 0 {
		return r.Queues[i]
	}
	return ""
}

// Router routes in one vhost. It is for one goroutine.
type Router struct {
	topology topology
}

// New returns a Router that loads exchanges when it first needs them, and again after five seconds.
func New(client *mgmt.Client, vhost string) *Router {
	return &Router{topology{client: client, vhost: vhost}}
}

// message is as much as is known of what is routed.
type message struct {
	keys       []string // nil is any key
	headers    amqp.Table
	anyHeaders bool
	sureOnly   bool // leave out the ways that it only might take
}

// Route follows a message through bindings and alternate exchanges. Its CC and BCC headers add routing keys.
func (r *Router) Route(ctx context.Context, exchange, key string, headers amqp.Table) (Result, error) {
	r.topology.expire()
	keys, way := routingKeys(key, headers), way{exchange, key}
	if result, known := r.topology.routes[way]; known && len(keys) == 1 {
		return result, nil
	}
	result, err := r.walk(ctx, exchange, message{keys: keys, headers: headers})
	if err == nil && len(keys) == 1 && !result.byHeaders && len(r.topology.routes) < maxRoutes {
		r.topology.routes[way] = result
	}
	return result, err
}

// Surely is Route without the ways that a message only might take.
func (r *Router) Surely(ctx context.Context, exchange, key string, headers amqp.Table) (Result, error) {
	return r.walk(ctx, exchange, message{keys: routingKeys(key, headers), headers: headers, sureOnly: true})
}

func routingKeys(key string, headers amqp.Table) []string {
	keys := []string{key}
	for _, name := range [...]string{"CC", "BCC"} {
		copies, _ := headers[name].([]any)
		for _, other := range copies {
			if text, ok := other.(string); ok {
				keys = append(keys, text)
			}
		}
	}
	return keys
}

// Reach names every queue that some message with this key could reach. A nil key is any key.
// It never reloads an exchange, so that a survey of a large vhost ends.
func (r *Router) Reach(ctx context.Context, exchange string, key *string) ([]string, error) {
	m := message{anyHeaders: true}
	if key != nil {
		m.keys = []string{*key}
	}
	result, err := r.walk(ctx, exchange, m)
	return result.Queues, err
}

func (r *Router) walk(ctx context.Context, first string, m message) (Result, error) {
	if first == "" {
		return r.byName(ctx, m.keys)
	}
	var result Result
	seen := map[string]bool{first: true}
	for pending := []string{first}; len(pending) > 0; pending = pending[1:] {
		x, err := r.topology.exchange(ctx, pending[0])
		if err != nil {
			return Result{}, err
		}
		if x == nil && pending[0] == first {
			return Result{}, mgmt.NoExchange(r.topology.vhost, first)
		} else if x == nil {
			continue
		}
		result.Internal = result.Internal || x.Name == first && x.Internal
		result.Exchanges = append(result.Exchanges, x.Name)
		result.byHeaders = result.byHeaders || x.Type == amqp.ExchangeHeaders
		sure, possible := x.match(m)
		// Any matching binding keeps a message from the alternate, even one that leads to no queue.
		alternate := len(sure) == 0 && x.AlternateExchange != ""
		if len(possible) > 0 || !x.builtIn() {
			result.Uncertain = cmp.Or(result.Uncertain, x.doubt())
			if m.sureOnly {
				possible, alternate = nil, false
			}
		}
		follow := func(exchange string) {
			if !seen[exchange] {
				seen[exchange] = true
				pending = append(pending, exchange)
			}
		}
		for _, binding := range slices.Concat(sure, possible) {
			if binding.DestinationType == "queue" {
				result.Queues = append(result.Queues, binding.Destination)
			} else {
				follow(binding.Destination)
			}
		}
		if alternate {
			follow(x.AlternateExchange)
		}
	}
	slices.Sort(result.Exchanges)
	result.Queues = sortedSet(result.Queues)
	return result, nil
}

// byName is the default exchange.
func (r *Router) byName(ctx context.Context, keys []string) (Result, error) {
	var queues []string
	for _, key := range keys {
		exists, err := r.topology.hasQueue(ctx, key)
		if err != nil {
			return Result{}, err
		}
		if exists {
			queues = append(queues, key)
		}
	}
	return Result{Queues: sortedSet(queues), Exchanges: []string{""}}, nil
}

func (x *exchange) doubt() string {
	if x.builtIn() {
		return fmt.Sprintf("exchange %q has a binding on a header whose type the management API does not show exactly", x.Name)
	}
	return fmt.Sprintf("exchange %q has the type %s, which a plugin routes", x.Name, x.Type)
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
