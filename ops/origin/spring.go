package origin

import amqp "github.com/rabbitmq/amqp091-go"

// spring's RepublishMessageRecoverer records the exchange and routing key, but not the queue.
type spring struct{}

const (
	springExchange = "x-original-exchange"
	springKey      = "x-original-routingKey"
	springError    = "x-exception-message"
	springRetries  = "retry-count"
)

func (spring) name() string { return "spring" }

func (spring) recognises(delivery *amqp.Delivery, _ string) bool {
	headers := delivery.Headers
	return has(headers, springKey) || has(headers, "__TypeId__") && has(headers, springRetries)
}

func (spring) failure(delivery *amqp.Delivery, source string) *failure {
	headers := delivery.Headers
	if !has(headers, springKey) {
		return nil
	}
	f := &failure{error: text(headers[springError]), count: count(headers[springRetries]) + 1}
	if f.exchange, f.key, f.routed = route(headers[springExchange], headers[springKey]); f.routed {
		f.seeThroughRequeue(delivery, source)
	}
	return f
}

func (spring) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	remove(out.Headers, springExchange, springKey, springError, "x-exception-stacktrace", springRetries)
	return refusal{}
}
