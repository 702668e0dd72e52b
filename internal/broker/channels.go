package broker

import amqp "github.com/rabbitmq/amqp091-go"

// maxRequests is how many may be under way on one connection, if the broker allows twice as many channels.
const maxRequests = 16

// WithChannel runs do on a channel of its own, because any refusal closes a channel.
func (c *Conn) WithChannel(do func(*amqp.Channel) error) error {
	channel, err := c.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	return do(channel)
}

// Request is WithChannel for calls that leave a channel as it was, such as
// declarations. The channel stays open, which spares the next two round trips.
func (c *Conn) Request(do func(*amqp.Channel) error) error {
	c.requests <- struct{}{}
	defer func() { <-c.requests }()
	channel, err := c.plainChannel()
	if err != nil {
		return err
	}
	defer c.keepSpare(channel)
	return do(channel)
}

// TakeChannel returns a channel that the caller must close, and opens the next while it is in use.
func (c *Conn) TakeChannel() (*amqp.Channel, error) {
	channel, err := c.plainChannel()
	if err == nil {
		go c.openSpare()
	}
	return channel, err
}

// openSpare leaves a failure for whoever needs the channel to meet.
func (c *Conn) openSpare() { _ = c.Request(func(*amqp.Channel) error { return nil }) }

func (c *Conn) plainChannel() (*amqp.Channel, error) {
	select {
	case channel := <-c.spare:
		if !channel.IsClosed() {
			return channel, nil
		}
	default:
	}
	return c.Channel()
}

func (c *Conn) keepSpare(channel *amqp.Channel) {
	if channel.IsClosed() {
		return
	}
	select {
	case c.spare <- channel:
	default:
		_ = channel.Close()
	}
}
