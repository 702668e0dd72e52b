// Package origin reads where a message failed.
package origin

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// Deaths is a message's death history, newest first: x-death, then what an
// earlier copy hid from the broker. It is nil if the message has neither header.
func Deaths(headers amqp.Table) []any {
	var deaths []any
	for _, name := range [...]string{"x-death", protocol.HeaderOriginalDeath} {
		value, present := headers[name]
		if entries, ok := value.([]any); ok {
			deaths = append(deaths, entries...)
		} else if present {
			deaths = append(deaths, value)
		}
	}
	return deaths
}

// Find returns where a message read from source failed, or nil.
func Find(delivery *amqp.Delivery, _ string) *protocol.Origin {
	for _, entry := range Deaths(delivery.Headers) {
		if death, ok := entry.(amqp.Table); ok {
			queue, _ := death["queue"].(string)
			reason, _ := death["reason"].(string)
			return &protocol.Origin{Queue: queue, Reason: reason, Convention: "x-death"}
		}
	}
	return nil
}
