package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/protocol"
)

const deadLettersCheck = "dead letters"

// survey is where the dead letters of one vhost go.
type survey struct {
	conn       *broker.Conn
	names      protocol.Names
	management *mgmt.Client
	router     *route.Router

	queues        map[string]*mgmt.DefinedQueue
	exchangeTypes map[string]string
	bindingsInto  map[string][]protocol.Binding   // by queue
	sources       map[string][]*mgmt.DefinedQueue // by the queue that gets their dead letters
	loopsBack     map[string]bool                 // the queue's dead letters reach only itself, where RabbitMQ drops them
	deadEnds      []Finding
}

func (s *Site) survey(ctx context.Context, conn *broker.Conn) (*survey, error) {
	vhost := conn.Config.Vhost
	queues, err := s.management.DefinedQueues(ctx, vhost)
	if err != nil {
		return nil, err
	}
	exchanges, err := s.management.Exchanges(ctx, vhost)
	if err != nil {
		return nil, err
	}
	bindings, err := s.management.AllBindings(ctx, vhost)
	if err != nil {
		return nil, err
	}
	v := &survey{
		conn: conn, names: s.names, management: s.management, router: route.New(s.management, vhost),
		queues: map[string]*mgmt.DefinedQueue{}, exchangeTypes: map[string]string{}, loopsBack: map[string]bool{},
		bindingsInto: map[string][]protocol.Binding{}, sources: map[string][]*mgmt.DefinedQueue{},
	}
	for _, queue := range queues {
		if queue.Trash == nil { // What is in the trash is meant to expire.
			v.queues[queue.Name] = queue
		}
	}
	for _, exchange := range exchanges {
		v.exchangeTypes[exchange.Name] = exchange.Type
	}
	for _, binding := range bindings {
		if binding.DestinationType == "queue" && binding.Source != "" && binding.Source != s.names.To(binding.Destination) {
			v.bindingsInto[binding.Destination] = append(v.bindingsInto[binding.Destination], binding)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.queues)) {
		if err := v.follow(ctx, v.queues[name]); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// keysOf gives the routing keys that a queue's dead letters are sure to have. open means that they may have others too.
func (v *survey) keysOf(source *mgmt.DefinedQueue) (keys []string, open bool) {
	if source.DeadLetterRoutingKey != nil {
		return []string{*source.DeadLetterRoutingKey}, false
	}
	// A dead letter keeps the key with which it came. Without a binding, only the default exchange leads to the queue.
	if len(v.bindingsInto[source.Name]) == 0 {
		return []string{source.Name}, false
	}
	for _, binding := range v.bindingsInto[source.Name] {
		kind := v.exchangeTypes[binding.Source]
		if kind == amqp.ExchangeDirect || kind == amqp.ExchangeTopic && !strings.ContainsAny(binding.RoutingKey, "*#") {
			keys = append(keys, binding.RoutingKey)
		} else {
			open = true
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), open
}

// follow notes the queues that get a queue's dead letters, and the ways that lead to none.
func (v *survey) follow(ctx context.Context, source *mgmt.DefinedQueue) error {
	if source.DeadLetterExchange == nil || source.Type == mgmt.Stream || !source.PoliciesKnown {
		return nil
	}
	exchange := *source.DeadLetterExchange
	reached := map[string]bool{}
	leadsSomewhere := func(key *string) (bool, error) {
		queues, err := v.router.Reach(ctx, exchange, key)
		for _, queue := range queues {
			reached[queue] = true
		}
		if errors.Is(err, protocol.CodeExchangeNotFound) {
			return false, nil
		}
		return len(queues) > 0, err
	}

	keys, open := v.keysOf(source)
	end := deadEnd{source: source, exchange: exchange}
	for _, key := range keys {
		leads, err := leadsSomewhere(&key)
		if err != nil {
			return err
		}
		if !leads {
			end.keys = append(end.keys, key)
		}
	}
	if open && exchange != "" {
		leads, err := leadsSomewhere(nil)
		if err != nil {
			return err
		}
		end.everyKey = !leads
	}
	if end.everyKey || end.keys != nil {
		v.deadEnds = append(v.deadEnds, v.explainDeadEnd(end))
	}
	v.loopsBack[source.Name] = len(reached) == 1 && reached[source.Name]
	delete(reached, source.Name)
	for queue := range reached {
		v.sources[queue] = append(v.sources[queue], source)
	}
	return nil
}

// deadLetterQueues are the queues in which failed messages come to rest. One that has a dead-letter
// exchange of its own, such as a retry queue, passes on whatever a limit takes from it.
func (v *survey) deadLetterQueues() []string {
	var names []string
	for name, queue := range v.queues {
		getsFailures := v.sources[name] != nil || origin.IsErrorQueue(name)
		passesOn := queue.DeadLetterExchange != nil && !v.loopsBack[name]
		if getsFailures && !passesOn && !queue.Exclusive && !v.names.OwnsQueue(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// atMostOnceSources are the queues whose dead letters are lost if this one does not take them.
func (v *survey) atMostOnceSources(queue *mgmt.DefinedQueue) (names []string) {
	for _, source := range v.sources[queue.Name] {
		if !source.KeepsDeadLetters {
			names = append(names, source.Name)
		}
	}
	return names
}

// checkStream knows that before RabbitMQ 3.12 a stream ignores a message which comes with no publisher to confirm it to, as a dead letter does.
func (v *survey) checkStream(stream *mgmt.DefinedQueue) []Finding {
	losers := v.atMostOnceSources(stream)
	if losers == nil || v.conn.AtLeast(3, 12) {
		return nil
	}
	return []Finding{{
		Check: deadLettersCheck, Level: Warning, Queue: stream.Name,
		Message: fmt.Sprintf("stream %q never gets the dead letters of %s: RabbitMQ before 3.12 drops them on their way into a stream", stream.Name, someOf(losers)),
		Mend:    "dead-letter to a classic or a quorum queue, or upgrade RabbitMQ",
	}}
}

// isFedByDelay reports whether a queue is an application's work queue, to which delay queues pass what has waited.
// A dead-letter queue can be declared in just the same way, but has no consumer.
func (v *survey) isFedByDelay(queue *mgmt.DefinedQueue) bool {
	withoutTTL := func(source *mgmt.DefinedQueue) bool { return source.MessageTTL == nil }
	if origin.IsErrorQueue(queue.Name) || slices.ContainsFunc(v.sources[queue.Name], withoutTTL) {
		return false
	}
	state, counted := v.count(queue)
	return counted && state.Consumers > 0
}

// count leaves alone a queue that expires when unused, since counting it would put that off.
func (v *survey) count(queue *mgmt.DefinedQueue) (state amqp.Queue, counted bool) {
	if queue.Expires != nil {
		return amqp.Queue{}, false
	}
	state, err := v.conn.Count(queue.Name)
	return state, err == nil
}

func (v *survey) findings(ctx context.Context) []Finding {
	findings, resting := slices.Clone(v.deadEnds), v.deadLetterQueues()
	for _, name := range resting {
		queue := v.queues[name]
		if queue.Type == mgmt.Stream {
			findings = append(findings, v.checkStream(queue)...)
		}
		if queue.Type == mgmt.Stream || !queue.PoliciesKnown {
			continue
		}
		limits := append(droppingLimits(queue), v.rejectingLimits(ctx, queue)...)
		if limits != nil && !v.isFedByDelay(queue) {
			findings = append(findings, v.explainLimits(queue, limits))
		}
	}
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(v.queues)) {
		if !v.queues[name].PoliciesKnown && !v.names.OwnsQueue(name) {
			unknown = append(unknown, name)
		}
	}
	if unknown != nil {
		findings = append(findings, Finding{
			Check: deadLettersCheck, Level: Warning,
			Message: fmt.Sprintf("it cannot be told which policies apply to %s, so those queues were not checked", someOf(unknown)),
			Mend:    "give policies that match the same queue different priorities",
		})
	}
	if len(findings) == 0 {
		return []Finding{passed(deadLettersCheck, "no set-up that loses them was found in vhost %q", v.conn.Config.Vhost)}
	}
	return findings
}
