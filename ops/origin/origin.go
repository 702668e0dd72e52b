// Package origin reads where a message failed, and resets it for another attempt.
//
// Everything it reads was written by some publisher: a header of any type or
// content gives a wrong or missing origin at worst, never a panic.
package origin

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// Plan says where a message goes for another attempt.
type Plan struct {
	// Origin is nil if nothing in the message says where it failed.
	Origin *protocol.Origin
	// Routed means that the origin's exchange and routing key are recorded facts.
	// If the origin then has no queue, the bindings have to name exactly one.
	Routed bool
	// Skip is why the message cannot be reset safely, wherever it is sent.
	Skip string
}

// Find returns where a message read from source failed, or nil.
func Find(delivery *amqp.Delivery, source string) *protocol.Origin {
	return lastFailure(delivery, source).Origin
}

// Retry resets out, a copy of the delivery with a header map of its own, for
// another attempt. It does so even if the message has no origin.
func Retry(delivery *amqp.Delivery, source string, out *amqp.Publishing) Plan {
	plan := lastFailure(delivery, source)
	remove(out.Headers, deathHeaders...)
	if plan.Origin != nil {
		// Also when empty, or a rotation after the next death would fill it in.
		out.Headers[protocol.HeaderOriginalExchange] = plan.Origin.Exchange
	}
	return plan
}

// OnlyStringHeaders reports whether the message's consumer fails on a header of any other type.
func OnlyStringHeaders(delivery *amqp.Delivery) bool {
	return has(delivery.Headers, "_watermill_message_uuid")
}
