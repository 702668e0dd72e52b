package link

import (
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/origin"
)

// DeadLettered reports whether a message has a death history. Its user_id then
// proves nothing: dead-lettering keeps that while it changes the address.
func DeadLettered(headers amqp.Table) bool {
	for name := range headers {
		if name == "x-death" || strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-") {
			return true
		}
	}
	return len(origin.Deaths(headers)) > 0
}
