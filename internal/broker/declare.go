package broker

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// scratchLease is when the broker removes a scratch queue that a crash left behind.
const scratchLease = time.Minute

// DeclareSafe declares a durable queue that is about to get the only copies of messages.
//
// A node keeps the name of a new quorum queue in memory for up to three seconds. If it crashes in that time, it comes back
// with the queue empty, whatever it had confirmed. But it writes those names to disk before it looks one up, which it does
// for each further quorum queue. So a scratch queue is declared after this one, and deleted again.
func DeclareSafe(channel *amqp.Channel, names protocol.Names, queue string, arguments amqp.Table) error {
	_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
	if err != nil || arguments[amqp.QueueTypeArg] != amqp.QueueTypeQuorum {
		return err
	}
	scratch := names.Scratch(queue)
	_, err = channel.QueueDeclare(scratch, true, false, false, false,
		amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, amqp.QueueTTLArg: scratchLease.Milliseconds()})
	if err == nil {
		_, err = channel.QueueDelete(scratch, false, false, false)
	}
	return err
}
