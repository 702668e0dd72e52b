package ops

import (
	"context"
	"errors"
	"slices"
	"sort"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// After maxQueueLookups single queues, listing the whole vhost is likely to be cheaper.
const maxQueueLookups = 32

// origins finds the origins of one operation's messages. It is the origin.Topology
// of their vhost, and looks up each queue and exchange when a message first needs it.
type origins struct {
	finder origin.Finder

	ctx        context.Context // the operation's, since a filter asks for an origin without one
	management *mgmt.Client
	vhost      string
	router     *route.Router
	queues     map[string]*origin.DeadLetterRoute // nil for one that does not exist
	whole      bool                               // queues holds the whole vhost
	listed     []origin.Queue                     // sorted by name, once whole is set
	foundIn    *foundIn                           // nil unless the messages are in a trash queue
	// err is the first look-up that failed. No origin can be trusted after it.
	err error
}

func (m *Messages) newOrigins(ctx context.Context, vhost string) *origins {
	management := m.config.Management
	o := &origins{
		ctx: ctx, management: management, vhost: vhost, router: route.New(management, vhost),
		queues: map[string]*origin.DeadLetterRoute{},
	}
	o.finder.Topology = o
	if m.config.Teams != nil {
		o.finder.Teams = m.config.Teams()
	}
	return o
}

// serve has the task's messages ask o for their origins, and ends the task before it acts on a doubtful one.
func (o *origins) serve(task scan.Task) scan.Task {
	where, act := task.Selection.Where, task.Act
	if where != nil {
		task.Selection.Where = func(m *message.Message) (bool, error) {
			o.adopt(m)
			matched, err := where(m)
			if o.err != nil {
				return true, nil // A filter's error would only be counted, so Act reports this one.
			}
			return matched, err
		}
	}
	task.Act = func(ctx context.Context, m *message.Message) (scan.Step, error) {
		if o.err != nil {
			return scan.Step{}, o.err
		}
		o.adopt(m)
		step, err := act(ctx, m)
		if o.err != nil {
			return scan.Step{}, o.err
		}
		return step, err
	}
	return task
}

// foundIn is the queue that trashed messages were taken from, with its own exchange.
type foundIn struct{ queue, exchange string }

// adopt has m ask o for its origin. One in the trash is seen as if it had been rotated in its queue, so that it keeps its origin.
func (o *origins) adopt(m *message.Message) {
	m.Finder = &o.finder
	if o.foundIn != nil {
		m.Queue, m.Exchange = o.foundIn.queue, o.foundIn.exchange
	}
}

func (o *origins) Queue(name string) (origin.DeadLetterRoute, bool) {
	if _, known := o.queues[name]; !known && !o.whole && o.err == nil {
		o.err = o.lookUp(name)
	}
	if found := o.queues[name]; found != nil {
		return *found, true
	}
	return origin.DeadLetterRoute{}, false
}

func (o *origins) lookUp(name string) error {
	if len(o.queues) >= maxQueueLookups {
		return o.listAll()
	}
	queue, err := o.management.Queue(o.ctx, o.vhost, name)
	if errors.Is(err, protocol.CodeQueueNotFound) {
		o.queues[name] = nil
		return nil
	}
	o.queues[name] = &origin.DeadLetterRoute{Exchange: queue.DeadLetterExchange, RoutingKey: queue.DeadLetterRoutingKey}
	return err
}

func (o *origins) listAll() error {
	all, err := o.management.Queues(o.ctx, o.vhost)
	for _, queue := range all {
		o.queues[queue.Name] = &origin.DeadLetterRoute{Exchange: queue.DeadLetterExchange, RoutingKey: queue.DeadLetterRoutingKey}
		o.listed = append(o.listed, origin.Queue{Name: queue.Name, Consumed: queue.Consumers > 0})
	}
	slices.SortFunc(o.listed, func(a, b origin.Queue) int { return strings.Compare(a.Name, b.Name) })
	o.whole = true
	return err
}

func (o *origins) Queues(prefix string) []origin.Queue {
	if !o.whole && o.err == nil {
		o.err = o.listAll()
	}
	from := o.listed[sort.Search(len(o.listed), func(i int) bool { return o.listed[i].Name >= prefix }):]
	return from[:sort.Search(len(from), func(i int) bool { return !strings.HasPrefix(from[i].Name, prefix) })]
}

func (o *origins) Route(exchange, key string, headers amqp.Table) (queues []string, certain bool) {
	if o.err != nil {
		return nil, false
	}
	routed, err := o.router.Route(o.ctx, exchange, key, headers)
	if !errors.Is(err, protocol.CodeExchangeNotFound) {
		o.err = err
	}
	return routed.Queues, routed.Uncertain == ""
}
