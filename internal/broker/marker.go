package broker

import amqp "github.com/rabbitmq/amqp091-go"

// DeclareMarker declares a queue that matters only because it exists, such as a lock. It holds
// no message, no other connection can declare it, and it goes when the channel's connection ends.
func DeclareMarker(channel *amqp.Channel, name string) error {
	_, err := channel.QueueDeclare(name, false, false, true, false,
		amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic, amqp.QueueMaxLenArg: int64(0)})
	return err
}

// DeleteMarker removes a marker at once. The broker removes that of a closed connection a moment later.
func (c *Conn) DeleteMarker(name string) error {
	return c.Request(func(channel *amqp.Channel) error {
		_, err := channel.QueueDelete(name, false, false, false)
		return err
	})
}
