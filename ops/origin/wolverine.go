package origin

import (
	"cmp"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// wolverine rejects a failed message, or republishes it with the exception in headers.
type wolverine struct{}

const wolverineDeadline = "deliver-by"

func (wolverine) name() string { return "wolverine" }

func (w wolverine) recognises(delivery *amqp.Delivery, _ string) bool {
	return has(delivery.Headers, "wolverine-protocol-version") || w.stamped(delivery.Headers)
}

func (wolverine) stamped(headers amqp.Table) bool {
	return has(headers, "exception-type") && has(headers, "failed-at")
}

func (w wolverine) failure(delivery *amqp.Delivery, _ string) *failure {
	headers := delivery.Headers
	if !w.stamped(headers) {
		return nil
	}
	f := &failure{
		queue: addressedQueue(headers["original-destination"]),
		error: cmp.Or(text(headers["exception-message"]), text(headers["exception-type"])),
		count: count(headers["attempts"]),
	}
	if milliseconds, ok := WholeNumber(headers["failed-at"]); ok {
		f.time = time.UnixMilli(milliseconds)
	}
	return f
}

func (wolverine) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	remove(out.Headers, "exception-type", "exception-message", "exception-stack", "failed-at",
		"original-destination", "failure-group", "failure-title", "attempts")
	return expiry(wolverineDeadline, wireTime(out.Headers[wolverineDeadline]))
}
