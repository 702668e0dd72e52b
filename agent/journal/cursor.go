package journal

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
)

const (
	offsetHeader = "x-stream-offset"
	consumerTag  = "journal"
	// ackDelay is far under any consumer timeout.
	ackDelay = time.Second
)

// cursor reads a stream in order. Its acknowledgements remove nothing; they ask for more.
type cursor struct {
	channel     *amqp.Channel
	deliveries  <-chan amqp.Delivery
	closes      chan *amqp.Error
	batch       uint64
	read, acked uint64 // delivery tags
	ackDue      <-chan time.Time
}

// openCursor reads from an offset, or the oldest that the stream still has; or from "last", its newest chunk, or "next".
func openCursor[Offset int64 | string](channel *amqp.Channel, stream string, from Offset, prefetch int) (*cursor, error) {
	c := &cursor{channel: channel, closes: channel.NotifyClose(make(chan *amqp.Error, 1)), batch: uint64(prefetch / 4)}
	err := channel.Qos(prefetch, 0, false)
	if err == nil {
		c.deliveries, err = consume(channel, stream, from)
	}
	return c, broker.Explain(err)
}

func consume[Offset int64 | string](channel *amqp.Channel, stream string, from Offset) (<-chan amqp.Delivery, error) {
	return channel.Consume(stream, consumerTag, false, false, false, false, amqp.Table{offsetHeader: from})
}

func (c *cursor) next(ctx context.Context) (*amqp.Delivery, error) {
	for {
		select {
		case d, open := <-c.deliveries:
			if !open {
				return nil, link.WhyEnded(c.channel, c.closes)
			}
			c.read = d.DeliveryTag
			if c.read-c.acked >= c.batch {
				c.ack()
			} else if c.ackDue == nil {
				c.ackDue = time.After(ackDelay)
			}
			return &d, nil
		case <-c.ackDue:
			c.ack()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *cursor) ack() {
	_ = c.channel.Ack(c.read, true) // a failure closes deliveries
	c.acked, c.ackDue = c.read, nil
}

func offsetOf(d *amqp.Delivery) int64 {
	offset, _ := d.Headers[offsetHeader].(int64)
	return offset
}
