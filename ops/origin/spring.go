package origin

import (
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// spring's RepublishMessageRecoverer records the exchange and routing key, but not the queue.
// Spring Cloud Stream writes the same headers.
type spring struct{}

const (
	springExchange = "x-original-exchange"
	springKey      = "x-original-routingKey"
	springError    = "x-exception-message"
	springRetries  = "retry-count"
)

func (spring) name() string { return "spring" }

func (spring) recognises(e evidence) bool {
	headers := e.Headers
	return has(headers, springKey) || has(headers, "__TypeId__") && has(headers, springRetries)
}

func (spring) failure(e evidence) *failure {
	headers := e.Headers
	if !has(headers, springKey) {
		return nil
	}
	f := &failure{error: text(headers[springError]), count: count(headers[springRetries]) + 1}
	f.exchange, f.key, f.routed = route(headers[springExchange], headers[springKey])
	if f.routed {
		f.seeThroughRequeue(e.Delivery, e.source)
	}
	if f.routed && f.queue == "" && f.exchange != "" {
		f.queue = consumerGroupQueue(e, f.exchange, f.key)
	}
	return f
}

// consumerGroupQueue tells the groups of a Spring Cloud Stream destination apart. The binder sends a failure on with its
// queue's name as the key, unless configured otherwise, to <queue>.dlq. Either name counts if the route does lead there.
func consumerGroupQueue(e evidence, exchange, key string) string {
	reached := e.reached(exchange, key)
	for _, queue := range [...]string{e.arrival.key, strings.TrimSuffix(e.arrival.queue, ".dlq")} {
		if queue != e.arrival.queue && queue != e.source && slices.Contains(reached, queue) {
			return queue
		}
	}
	return ""
}

func (spring) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	remove(out.Headers, springExchange, springKey, springError, "x-exception-stacktrace", springRetries)
	return refusal{}
}
