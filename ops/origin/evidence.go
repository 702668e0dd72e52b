package origin

import (
	amqp "github.com/rabbitmq/amqp091-go"
)

// Topology is a vhost's queues and bindings. Its methods run for many messages, so they must remember their answers.
type Topology interface {
	// Queue reports whether a queue exists, and where it sends its dead letters.
	Queue(name string) (route DeadLetterRoute, exists bool)
	// Queues lists those whose names begin with prefix, sorted by name.
	Queues(prefix string) []Queue
	// Route names the queues that a message reaches. If that is not certain, it names all that it might.
	Route(exchange, key string, headers amqp.Table) (queues []string, certain bool)
}

// Queue is one of a vhost's queues.
type Queue struct {
	Name     string
	Consumed bool
}

// DeadLetterRoute is a queue's dead-letter settings. Nil is not set.
type DeadLetterRoute struct{ Exchange, RoutingKey *string }

// evidence is all that there is to go by for one message.
type evidence struct {
	*amqp.Delivery
	source   string // the queue that it was read from
	arrival  arrival
	parked   bool // a move brought it to source, and recorded the arrival
	teams    []Team
	topology Topology // may be nil
}

// arrival is how a message came to the queue where it was found. A message that
// a move has parked was found in the queue that it was moved from.
type arrival struct{ queue, exchange, key string }

// cameBy reports whether the message was published with that exchange and key.
func (a arrival) cameBy(exchange, key string) bool { return a.exchange == exchange && a.key == key }

func (f *Finder) examine(delivery *amqp.Delivery, source string) evidence {
	e := evidence{Delivery: delivery, source: source}
	if record := lastMove(delivery.Headers); record.leadsTo(source) {
		e.arrival, e.parked = record.found, true
	} else {
		e.arrival = arrivalIn(delivery, source)
	}
	if f != nil {
		e.teams, e.topology = f.Teams, f.Topology
	}
	return e
}

// hasQueue and lacksQueue are both false without a topology.
func (e evidence) hasQueue(queue string) bool {
	if e.topology == nil || queue == "" {
		return false
	}
	_, exists := e.topology.Queue(queue)
	return exists
}

func (e evidence) lacksQueue(queue string) bool { return e.topology != nil && !e.hasQueue(queue) }

// reached is the queues that a message with that key might reach through exchange. The caller must not change it.
func (e evidence) reached(exchange, key string) []string {
	if e.topology == nil {
		return nil
	}
	queues, _ := e.topology.Route(exchange, key, e.Headers)
	return queues
}

// routeAfter is the exchange and key with which the broker sent the message on after that death.
func (e evidence) routeAfter(d death) (exchange, key string, known bool) {
	if e.topology == nil {
		return "", "", false
	}
	route, _ := e.topology.Queue(d.queue)
	switch {
	case route.Exchange == nil:
		return "", "", false
	case route.RoutingKey != nil:
		return *route.Exchange, *route.RoutingKey, true
	case d.routed:
		return *route.Exchange, d.key, true
	}
	return *route.Exchange, e.arrival.key, true
}

// cameStraightFrom reports whether the message arrived by the route that the broker sends it on after that death.
func (e evidence) cameStraightFrom(d death) bool {
	exchange, key, known := e.routeAfter(d)
	return known && e.arrival.cameBy(exchange, key)
}
