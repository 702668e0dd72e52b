package origin

import (
	"cmp"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// fanoutInfix is what protocol.Names.To puts between the agent's name and the queue's.
const fanoutInfix = ".to."

// PublishedTo is the exchange that a message came through before any rotation or requeue.
func PublishedTo(delivery *amqp.Delivery) string {
	if original, ok := delivery.Headers[protocol.HeaderOriginalExchange].(string); ok {
		return original
	}
	return delivery.Exchange
}

// trueExchange sees through an agent's copy: exchange is what brought the
// message to the queue where it failed.
//
// x-warrener-original-exchange answers that only if it is older than the
// failure. The first copy made after it puts the dead-letter exchange there.
func trueExchange(exchange, queue string, delivery *amqp.Delivery, source string) string {
	original, remembered := delivery.Headers[protocol.HeaderOriginalExchange].(string)
	agent, detoured := detour(exchange, queue)
	if !remembered || !detoured {
		return exchange
	}
	copier, copied := detour(delivery.Exchange, source)
	older := requeued(delivery) || !copied && !moved(delivery)
	if agent != "" {
		// Another name than the copier's belongs to a user's exchange, like orders.to.billing.
		older = copier == "" || copier == agent
	}
	if older {
		return original
	}
	return exchange
}

// detour reports whether exchange is a way that an agent takes to queue: the
// default exchange, or the fanout of the agent whose name it returns.
func detour(exchange, queue string) (agent protocol.Names, ok bool) {
	for end := len(exchange); end > 0; {
		end = strings.LastIndex(exchange[:end], fanoutInfix)
		if agent := protocol.Names(exchange[:max(end, 0)]); agent != "" && agent.To(queue) == exchange {
			return agent, true
		}
	}
	return "", exchange == ""
}

func requeued(delivery *amqp.Delivery) bool {
	return has(delivery.Headers, protocol.HeaderRequeueCount)
}

func moved(delivery *amqp.Delivery) bool { return has(delivery.Headers, protocol.HeaderMoveCount) }

// movedUnrecorded reports whether a move may have brought the message here without a record of where it was found.
func (e evidence) movedUnrecorded() bool { return !e.parked && moved(e.Delivery) }

// rerouted reports whether such a move may have sent the message through an exchange, and with a key, of the caller's choice.
func (e evidence) rerouted() bool {
	_, detoured := detour(e.Exchange, e.source)
	return e.movedUnrecorded() && !detoured
}

// rekeyed reports whether such a move may have replaced the routing key, as one to a queue does with the queue's name.
func (e evidence) rekeyed() bool {
	return e.rerouted() || e.movedUnrecorded() && e.RoutingKey == e.source
}

// queueBefore names the queue whose failures go to an exchange and a queue called the same plus suffix.
func (e evidence) queueBefore(suffix string) string {
	if queue, ok := strings.CutSuffix(e.arrival.exchange, suffix); ok {
		return name(queue)
	}
	if queue, ok := strings.CutSuffix(e.arrival.queue, suffix); ok && !e.movedUnrecorded() {
		return queue
	}
	return ""
}

// seeThroughRequeue corrects a route that a framework recorded for a requeued
// copy. That came through the agent's detour, which also gives the queue away.
func (f *failure) seeThroughRequeue(delivery *amqp.Delivery, source string) {
	if !requeued(delivery) || !has(delivery.Headers, protocol.HeaderOriginalExchange) {
		return
	}
	_, queue, viaFanout := strings.Cut(f.exchange, fanoutInfix)
	if f.exchange == "" {
		queue = name(f.key)
	} else if !viaFanout {
		return
	}
	f.queue = cmp.Or(f.queue, queue)
	f.exchange = trueExchange(f.exchange, f.queue, delivery, source)
}
