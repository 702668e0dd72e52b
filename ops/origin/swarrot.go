package origin

import amqp "github.com/rabbitmq/amqp091-go"

// swarrot's retry processor counts attempts in a header, and lets the last failure be rejected.
type swarrot struct{}

const swarrotAttempts = "swarrot_retry_attempts"

func (swarrot) name() string { return "swarrot" }

func (swarrot) recognises(e evidence) bool { return has(e.Headers, swarrotAttempts) }

func (swarrot) failure(evidence) *failure { return nil }

func (swarrot) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	delete(out.Headers, swarrotAttempts)
	return refusal{}
}
