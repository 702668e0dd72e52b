package origin

import (
	"cmp"

	amqp "github.com/rabbitmq/amqp091-go"
)

// nServiceBus moves failures of every endpoint to one queue.
type nServiceBus struct{}

const nServiceBusQueue = "NServiceBus.FailedQ"

func (nServiceBus) name() string { return "nservicebus" }

func (nServiceBus) recognises(e evidence) bool {
	return has(e.Headers, nServiceBusQueue) || has(e.Headers, "NServiceBus.MessageId")
}

func (nServiceBus) failure(e evidence) *failure {
	headers := e.Headers
	if !has(headers, nServiceBusQueue) {
		return nil
	}
	return &failure{
		queue: name(headers[nServiceBusQueue]),
		error: cmp.Or(text(headers["NServiceBus.ExceptionInfo.Message"]), text(headers["NServiceBus.ExceptionInfo.ExceptionType"])),
		time:  wireTime(headers["NServiceBus.TimeOfFailure"]),
		count: count(headers["NServiceBus.Retries"]) + 1,
	}
}

// reset removes what ServiceControl removes for its own retries.
func (nServiceBus) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	removePrefixed(out.Headers, nServiceBusQueue, "NServiceBus.Retries", "NServiceBus.TimeOfFailure",
		"NServiceBus.ExceptionInfo.", "NServiceBus.Timeout.Expire", "ServiceControl.EditOf")
	return refusal{}
}
