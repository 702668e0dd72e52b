package broker

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

const (
	// leaderTimeout is how long the broker waits for a quorum queue's count before it answers zero.
	leaderTimeout = 250 * time.Millisecond
	countAttempts = 40
)

// Count gives a queue's ready messages and its consumers as they are now.
func (c *Conn) Count(queue string) (state amqp.Queue, err error) {
	err = c.Request(func(channel *amqp.Channel) error {
		state, err = c.CountOn(channel, queue)
		return err
	})
	return state, Explain(err)
}

// CountOn is Count on an open channel. A busy quorum queue is reported as
// empty, so it asks again when such an answer took long enough to be one.
func (c *Conn) CountOn(channel *amqp.Channel, queue string) (amqp.Queue, error) {
	for range countAttempts {
		asked := time.Now()
		state, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		if err != nil || state.Messages > 0 || state.Consumers > 0 || time.Since(asked) < leaderTimeout+c.socket.roundTrip/2 {
			return state, err
		}
	}
	return amqp.Queue{}, protocol.Errorf(protocol.CodeBrokerUnavailable, "queue %q is too busy to tell its length", queue)
}
