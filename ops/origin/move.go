package origin

import (
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

var moveHeaders = []string{
	protocol.HeaderMovedFrom, protocol.HeaderMovedAt, protocol.HeaderMovedExchange, protocol.HeaderMovedKey, protocol.HeaderMovedTo,
}

// maxMovedTo bounds the destinations that a record names. A message in any other is taken to have travelled on.
const maxMovedTo = 16

// RecordMove writes into out, the headers of a copy that is going to those queues, where the delivery was found.
// A message that is moved on from its parking place keeps the record of the first move.
func RecordMove(delivery *amqp.Delivery, source string, to []string, out amqp.Table) {
	found, parked := arrivalOf(delivery, source)
	if len(to) == 1 && found == (arrival{queue: to[0], key: to[0]}) { // it arrives again just as it did then
		remove(out, moveHeaders...)
		return
	}
	out[protocol.HeaderMovedTo] = strings.Join(to[:min(len(to), maxMovedTo)], "\n") // no queue's name has a line break
	if parked {
		return
	}
	out[protocol.HeaderMovedFrom], out[protocol.HeaderMovedKey] = found.queue, found.key
	out[protocol.HeaderMovedAt] = time.Now().UTC().Format(time.RFC3339)
	delete(out, protocol.HeaderMovedExchange)
	if found.exchange != "" {
		out[protocol.HeaderMovedExchange] = found.exchange
	}
}

// arrivalOf takes a move's record only while the message lies where the move put it. One that
// was moved to a work queue and has failed again carries a record that is out of date.
func arrivalOf(delivery *amqp.Delivery, source string) (found arrival, parked bool) {
	headers := delivery.Headers
	if to := text(headers[protocol.HeaderMovedTo]); to != "" && slices.Contains(strings.SplitN(to, "\n", maxMovedTo), source) {
		found.queue = name(headers[protocol.HeaderMovedFrom])
		found.exchange, found.key, parked = route(text(headers[protocol.HeaderMovedExchange]), headers[protocol.HeaderMovedKey])
		if parked && found.queue != "" {
			return found, true
		}
	}
	found = arrival{queue: source, exchange: delivery.Exchange, key: delivery.RoutingKey}
	if _, detoured := detour(delivery.Exchange, source); detoured {
		found.exchange = PublishedTo(delivery)
	}
	return found, false
}

// beforeMove is the home of a parked message that records no failure: the queue that it was taken from.
func (e evidence) beforeMove(errorText string) failure {
	return failure{
		queue: e.arrival.queue, exchange: e.arrival.exchange, key: e.arrival.key, routed: true,
		reason: protocol.ReasonMoved, error: errorText, time: moment(e.Headers[protocol.HeaderMovedAt], time.RFC3339),
	}
}
