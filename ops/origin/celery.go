package origin

import (
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// celery has no error queue: its workers reject, and the broker dead-letters.
type celery struct{}

const celeryDeadline = "expires"

func (celery) name() string { return "celery" }

func (celery) recognises(e evidence) bool {
	headers := e.Headers
	return has(headers, "task") && has(headers, "id") && has(headers, "retries")
}

func (celery) failure(evidence) *failure { return nil }

func (celery) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	out.Headers["retries"] = int32(0)
	return expiry(celeryDeadline, moment(out.Headers[celeryDeadline], time.RFC3339, zonelessTime))
}

// isCeleryDelayQueue knows the queues that a task passes through while it waits for its ETA.
func isCeleryDelayQueue(queue string) bool {
	return strings.HasSuffix(strings.TrimRight(queue, "0123456789"), "celery_delayed_")
}
