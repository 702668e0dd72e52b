package origin

import (
	"cmp"
	"maps"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// massTransit moves a faulted message to <queue>_error, and one that no consumer took to <queue>_skipped.
type massTransit struct{}

func (massTransit) name() string { return "masstransit" }

func (massTransit) recognises(delivery *amqp.Delivery, _ string) bool {
	return has(delivery.Headers, "MT-Reason") || has(delivery.Headers, "MT-Fault-InputAddress")
}

func (massTransit) failure(delivery *amqp.Delivery, source string) *failure {
	headers := delivery.Headers
	reason := text(headers["MT-Reason"])
	if reason == "dead-letter" { // any fault headers are from an earlier trip
		return &failure{queue: queueBefore("_skipped", delivery, source), reason: "skipped"}
	}
	return &failure{
		queue: cmp.Or(addressedQueue(headers["MT-Fault-InputAddress"]), queueBefore("_error", delivery, source)),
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
