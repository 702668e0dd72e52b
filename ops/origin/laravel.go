package origin

import (
	"maps"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/tidwall/gjson"
)

// laravel, with the driver vladimir-yuldashev/laravel-queue-rabbitmq, counts attempts in a table and rejects a failed job.
type laravel struct{}

const laravelRecord = "laravel"

func (laravel) name() string { return "laravel" }

func (laravel) recognises(e evidence) bool { return subtable(e.Headers, laravelRecord) != nil }

func (laravel) failure(evidence) *failure { return nil }

// reset refuses a job whose retryUntil has passed, since the worker would fail it without running it.
func (laravel) reset(delivery *amqp.Delivery, out *amqp.Publishing) refusal {
	record := maps.Clone(subtable(delivery.Headers, laravelRecord))
	record["attempts"] = int32(0)
	out.Headers[laravelRecord] = record
	if until := gjson.GetBytes(delivery.Body, "retryUntil").Int(); until > 0 {
		return expiry(DeadlineInBody, time.Unix(until, 0))
	}
	return refusal{}
}
