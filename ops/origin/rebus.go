package origin

import amqp "github.com/rabbitmq/amqp091-go"

// rebus moves failures of every endpoint to one queue.
type rebus struct{}

const (
	rebusQueue = "rbs2-source-queue"
	rebusError = "rbs2-error-details"
	// rebusDeliveries, once past the maximum, fails a message before its handler runs.
	rebusDeliveries = "rbs2-delivery-count"
)

func (rebus) name() string { return "rebus" }

func (rebus) recognises(e evidence) bool {
	return has(e.Headers, rebusQueue) || has(e.Headers, "rbs2-msg-id")
}

func (rebus) failure(e evidence) *failure {
	headers := e.Headers
	if !has(headers, rebusQueue) {
		return nil
	}
	return &failure{queue: name(headers[rebusQueue]), error: text(headers[rebusError]), count: count(headers[rebusDeliveries])}
}

// reset includes the defer count, by which second-level retries decide to give up.
func (rebus) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	remove(out.Headers, rebusQueue, rebusError, rebusDeliveries, "rbs2-defer-count")
	return refusal{}
}
