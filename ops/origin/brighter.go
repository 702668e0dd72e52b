package origin

import amqp "github.com/rabbitmq/amqp091-go"

// brighter counts attempts in a header, and rejects a message that has had them all.
type brighter struct{}

const brighterAttempts = "HandledCount"

func (brighter) name() string { return "brighter" }

func (brighter) recognises(e evidence) bool { return has(e.Headers, brighterAttempts) }

func (brighter) failure(evidence) *failure { return nil }

func (brighter) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	out.Headers[brighterAttempts] = int32(0)
	return refusal{}
}
