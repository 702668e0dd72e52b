package origin

import (
	"encoding/json"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// watermill's poison middleware records a topic, which its configuration maps to a queue, an exchange or a key.
type watermill struct{}

const (
	watermillTopic    = "topic_poisoned"
	watermillError    = "reason_poisoned"
	watermillRequeues = "_watermill_requeuer_retries"
)

func (watermill) name() string { return "watermill" }

func (watermill) recognises(e evidence) bool {
	return OnlyStringHeaders(e.Delivery)
}

// failure takes the configuration from the way that the message came to the poison queue.
func (watermill) failure(e evidence) *failure {
	headers := e.Headers
	if !has(headers, watermillTopic) {
		return nil
	}
	f := &failure{error: text(headers[watermillError]), count: count(headers[watermillRequeues]) + 1}
	topic, exchange := name(headers[watermillTopic]), e.arrival.exchange
	agent, _ := detour(exchange, e.arrival.queue)
	switch {
	case topic == "", agent != "", has(headers, "x-death"), e.rerouted():
		// It has come another way since.
	case exchange == "":
		f.queue, f.key, f.routed = topic, topic, true
	case e.rekeyed():
		// The key would tell the next two apart.
	case e.arrival.key == "": // a fanout exchange for each topic
		f.exchange, f.routed = topic, true
	default:
		f.exchange, f.key, f.routed = route(exchange, topic)
	}
	return f
}

func (watermill) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	remove(out.Headers, watermillTopic, watermillError, watermillRequeues, "handler_poisoned", "subscriber_poisoned")
	KeepStrings(out.Headers)
	return refusal{}
}

// OnlyStringHeaders reports whether the message's consumer fails on a header of any other type.
func OnlyStringHeaders(delivery *amqp.Delivery) bool {
	return has(delivery.Headers, "_watermill_message_uuid") || has(delivery.Headers, watermillTopic)
}

// KeepStrings rewrites every header that is not a string as JSON text. The
// death history goes where the broker ignores it and a Finder still reads it.
func KeepStrings(headers amqp.Table) {
	if deaths := appendTables(nil, headers); deaths != nil {
		headers[protocol.HeaderOriginalDeath] = deaths
	}
	delete(headers, "x-death")
	for header, value := range headers {
		s, ok := asText(value)
		if !ok {
			encoded, err := json.Marshal(value)
			s = string(encoded)
			if err != nil {
				s = fmt.Sprint(value) // a time past the year 9999
			}
		}
		headers[header] = s
	}
}
