package scan

import (
	"cmp"
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/protocol"
)

const (
	consumerTag = broker.ConsumerTag
	// spareChannels are kept free of subscribers.
	spareChannels = 4
	// readerGrace is longer than the publishing side's, so that what that did confirm can still be acknowledged.
	readerGrace = destination.SettleGrace + 3*time.Second
)

// amqp091 is the wire of AMQP 0-9-1. Each of its connections can have an AMQP 1.0 companion.
type amqp091 struct{ link *destination.Link }

func (w amqp091) publisher(ctx context.Context, elsewhere *destination.Link) (publisher, error) {
	conn, err := cmp.Or(elsewhere, w.link).Conn(ctx)
	if err != nil {
		return nil, err
	}
	publisher, err := broker.NewPublisher[*entry](conn)
	if elsewhere != nil {
		publisher.AssumeNoSize()
	}
	return publisher, err
}

func (w amqp091) reader(ctx context.Context) (reader, error) { return w.borrow(ctx) }

// borrow lends a connection that is cut if it is still in use a while after ctx has ended.
func (w amqp091) borrow(ctx context.Context) (*connection, error) {
	conn, err := w.link.Pool.Get(ctx, w.link.Vhost)
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn, ctx: ctx, pool: w.link.Pool, stopWatch: conn.AbortAfter(ctx, readerGrace)}, nil
}

// connection is a reader.
type connection struct {
	*broker.Conn
	ctx       context.Context
	receivers *amqp10.Receivers // nil until they are needed
	pool      *broker.Pool
	stopWatch func()
}

func (c *connection) close() {
	c.closeAMQP10()
	c.stopWatch()
	c.Throttle(nil)
	c.pool.Put(c.Conn)
}

func (c *connection) maxSubscribers() int { return max(int(c.Config.ChannelMax)-spareChannels, 2) }

func (c *connection) subscribe(to subscription, inbox *inbox) (subscriber, error) {
	if to.overAMQP10 {
		return c.subscribeAMQP10(to, inbox)
	}
	opened, err := c.TakeChannel()
	if err != nil {
		return nil, err
	}
	ch := &channel{Channel: opened, conn: c.Conn, queue: to.queue, inbox: inbox, closes: opened.NotifyClose(make(chan *amqp.Error, 1))}
	c.Throttle(inbox.throttle)
	if to.noConsumer {
		go ch.fetch(to.prefetch)
		return ch, nil
	}
	return ch, ch.consume(to)
}

// channel is a subscriber.
type channel struct {
	*amqp.Channel
	conn          *broker.Conn
	queue         string
	inbox         *inbox
	transactional bool

	closes  chan *amqp.Error
	failure error // what closes has given
}

func (c *channel) consume(to subscription) error {
	var arguments amqp.Table
	if to.streamOffset != "" {
		arguments = amqp.Table{"x-stream-offset": to.streamOffset}
	}
	if err := c.Qos(to.prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := c.Consume(c.queue, consumerTag, false, false, false, false, arguments)
	if err != nil {
		return err
	}
	go func() {
		defer c.inbox.close()
		for delivery := range deliveries {
			c.inbox.put(delivery)
		}
	}()
	return nil
}

func (c *channel) fetch(count int) {
	defer c.inbox.close()
	for range count {
		delivery, found, err := c.Get(c.queue, false)
		if err != nil || !found {
			return
		}
		c.inbox.put(delivery)
	}
}

func (c *channel) count() (amqp.Queue, error) { return c.conn.CountOn(c.Channel, c.queue) }

func (c *channel) ack(acks []ack) error {
	return c.conn.Batch(func() error {
		for _, ack := range acks {
			if err := c.Ack(ack.tag, ack.multiple); err != nil {
				return err
			}
		}
		return nil
	})
}

// cancel with wait also flushes the acks that a channel stashes for a busy quorum queue.
// Without wait, the library drops any delivery that is still under way.
func (c *channel) cancel(wait bool) error {
	c.conn.Throttle(nil) // The answer may be behind deliveries.
	defer c.conn.Throttle(c.inbox.throttle)
	return c.Cancel(consumerTag, !wait)
}

func (c *channel) prepareCommit() {
	if !c.transactional {
		c.transactional = true
		_ = c.Tx() // A refusal closes the channel, which the next call meets.
	}
}

// commit uses a transaction, which makes one command of the acks.
// Sent singly to a quorum queue, most would be stashed and then lost on close.
func (c *channel) commit(acks []ack) error {
	c.prepareCommit()
	if err := c.ack(acks); err != nil {
		return err
	}
	return c.TxCommit()
}

// close ignores errors, because a channel that fails gives its messages back too.
func (c *channel) close(free bool) error {
	c.conn.Throttle(nil)
	const everyDelivery = 0
	if free && c.Nack(everyDelivery, true, true) == nil && c.transactional {
		_ = c.TxCommit()
	}
	_ = c.Close()
	return nil
}

func (c *channel) err() error {
	if c.failure == nil && c.IsClosed() {
		c.failure = amqp.ErrClosed
		if cause := <-c.closes; cause != nil {
			c.failure = cause
		}
	}
	return c.failure
}

// purge empties a queue. If the connection fails meanwhile, all that the queue held is in doubt.
func (c *connection) purge(queue string, progress func(protocol.Counts)) (protocol.Counts, error) {
	state, err := c.Count(queue)
	if err != nil {
		return protocol.Counts{}, err
	}
	counts := protocol.NewCounts()
	counts.Total = state.Messages
	if progress != nil {
		progress(counts)
	}
	err = broker.Explain(c.Request(func(channel *amqp.Channel) (err error) {
		counts.Removed, err = channel.QueuePurge(queue, false)
		return err
	}))
	switch {
	case err == nil:
		counts.Complete = true
		if state, err := c.Count(queue); err == nil {
			counts.Remaining = &state.Messages
		}
	case protocol.AsError(err).Code == protocol.CodeBrokerUnavailable:
		counts.InDoubt, counts.Stopped = state.Messages, string(protocol.CodeBrokerUnavailable)
	default:
		return protocol.Counts{}, err
	}
	counts.Scanned = counts.Removed + counts.InDoubt
	counts.Total, counts.Matched = counts.Scanned, counts.Scanned
	return counts, err
}
