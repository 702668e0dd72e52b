package broker

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// RegistrationTime is how long a node may keep the name of a new quorum queue only in memory.
// If it crashes in that time, it comes back with the queue empty, whatever it had confirmed.
const RegistrationTime = 3500 * time.Millisecond

// scratchLease is how long the broker keeps a scratch queue that a crash left behind.
const scratchLease = time.Minute

// DeclareSafe declares a durable queue that is about to get the only copies of messages. The queue may exist even after an error.
//
// It spares the caller a wait of RegistrationTime. Declaring another quorum queue makes ra, RabbitMQ's Raft library, write the
// earlier names to disk, as seen on 3.10.8 and 4.2.5. So it declares a scratch queue after this one, and deletes it again.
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
