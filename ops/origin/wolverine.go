package origin

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// wolverine rejects a failed message, or republishes it with the exception in headers.
type wolverine struct{}

func (wolverine) name() string { return "wolverine" }

func (w wolverine) recognises(e evidence) bool {
	return has(e.Headers, "wolverine-protocol-version") || w.stamped(e.Headers)
}

func (wolverine) stamped(headers amqp.Table) bool {
	return has(headers, "exception-type") && has(headers, "failed-at")
}

func (w wolverine) failure(e evidence) *failure {
	headers := e.Headers
	if !w.stamped(headers) {
		return nil
	}
	f := &failure{
		queue: wolverineQueue(headers["original-destination"]),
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
	return refusal{}
}

// wolverineQueue reads SCHEME://queue/NAME. The scheme is rabbitmq or the name of one of the application's
// brokers, and another word than queue makes it the address of an exchange.
func wolverineQueue(value any) string {
	address, err := url.Parse(text(value))
	if err != nil || address.Host != "queue" {
		return ""
	}
	return name(strings.TrimPrefix(address.Path, "/"))
}
