package broker

import (
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
)

// ConsumerTag is that of each consumer with which Warrener reads a user's queue.
const ConsumerTag = "warrener"

// DeclareMarker declares a queue that matters only because it exists, such as a lock. It holds no message, no other
// connection can declare it, and it goes when c ends. notes are arguments that the broker ignores, and the management API shows.
func (c *Conn) DeclareMarker(name string, notes amqp.Table) error {
	arguments := amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic, amqp.QueueMaxLenArg: int64(0)}
	maps.Copy(arguments, notes)
	return c.Request(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(name, false, false, true, false, arguments)
		return err
	})
}

// DeleteMarker removes a marker at once. The broker removes that of a closed connection a moment later.
func (c *Conn) DeleteMarker(name string) error {
	return c.Request(func(channel *amqp.Channel) error {
		_, err := channel.QueueDelete(name, false, false, false)
		return err
	})
}
