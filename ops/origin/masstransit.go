package origin

import (
	"cmp"
	"maps"
	"net/url"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// massTransit moves a faulted message to <queue>_error, and one that no consumer took to <queue>_skipped.
type massTransit struct{}

func (massTransit) name() string { return "masstransit" }

func (massTransit) recognises(e evidence) bool {
	return has(e.Headers, "MT-Reason") || has(e.Headers, "MT-Fault-InputAddress")
}

func (massTransit) failure(e evidence) *failure {
	headers := e.Headers
	reason := text(headers["MT-Reason"])
	if reason == "dead-letter" { // any fault headers are from an earlier trip
		return &failure{queue: e.queueBefore("_skipped"), reason: "skipped"}
	}
	return &failure{
		queue: cmp.Or(addressedQueue(headers["MT-Fault-InputAddress"]), e.queueBefore("_error")),
		error: cmp.Or(text(headers["MT-Fault-Message"]), text(headers["MT-Fault-ExceptionType"])),
		time:  moment(headers["MT-Fault-Timestamp"], time.RFC3339, zonelessTime),
		count: count(headers["MT-Fault-RetryCount"]) + 1,
	}
}

func (massTransit) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	remove(out.Headers, "MT-Reason", "MT-Redelivery-Count")
	maps.DeleteFunc(out.Headers, func(header string, _ any) bool {
		bySender := header == "MT-Fault-Address" || header == "MT-Host-Info"
		return !bySender && (strings.HasPrefix(header, "MT-Fault-") || strings.HasPrefix(header, "MT-Host-"))
	})
	return refusal{}
}

// addressedQueue is the last segment of a rabbitmq:// or rabbitmqs:// address, or empty.
func addressedQueue(value any) string {
	address, err := url.Parse(text(value))
	if err != nil || !strings.HasPrefix(address.Scheme, "rabbitmq") {
		return ""
	}
	return name(address.Path[strings.LastIndexByte(address.Path, '/')+1:])
}
