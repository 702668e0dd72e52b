package scan

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

func (c *connection) readyAMQP10() error {
	if c.receivers != nil && c.receivers.Err() == nil {
		return nil
	}
	c.closeAMQP10()
	// A kept connection may have died unnoticed, which must not pass for a broker that refuses the protocol.
	for renewed := false; ; renewed = true {
		conn, err := c.AMQP10(c.ctx)
		if err != nil {
			return err
		}
		c.receivers, err = conn.Receivers()
		if err == nil || renewed || !conn.IsClosed() {
			return err
		}
	}
}

func (c *connection) closeAMQP10() {
	if c.receivers != nil {
		c.receivers.Throttle(nil)
		c.receivers.Close()
		c.receivers = nil
	}
}

func (c *connection) subscribeAMQP10(to subscription, inbox *inbox) (subscriber, error) {
	if err := c.readyAMQP10(); err != nil {
		return nil, err
	}
	receiver, err := c.receivers.Attach(to.queue, to.streamOffset)
	if errors.Is(err, amqp10.ErrTooManyReceivers) {
		err = Stop(protocol.StoppedHoldBudget)
	}
	if err != nil {
		return nil, err
	}
	receiving, stop := context.WithCancel(context.Background())
	l := &link{Receiver: receiver, conn: c, queue: to.queue, stopReceiving: stop}
	l.Throttle(inbox.throttle)
	l.Ask(to.prefetch)
	go l.receive(receiving, inbox, to.streamOffset != "")
	return l, nil
}

// link is a subscriber over AMQP 1.0.
type link struct {
	*amqp10.Receiver
	conn          *connection
	queue         string
	stopReceiving func()
	detached      bool
}

func (l *link) receive(ctx context.Context, inbox *inbox, fromStream bool) {
	defer inbox.close()
	for encoded, tag := l.Receive(ctx); tag != 0; encoded, tag = l.Receive(ctx) {
		decoded := amqp10.Decode(encoded, l.conn)
		decoded.View.DeliveryTag = tag
		if fromStream && decoded.View.DeliveryMode == 0 {
			decoded.View.DeliveryMode = amqp.Transient // That is how it shows over 0-9-1.
		}
		inbox.add(message.ReceivedAMQP10(decoded, l.queue))
	}
}

// count cannot come behind the deliveries, being on the other connection. cancel does.
func (l *link) count() (amqp.Queue, error) { return l.conn.Count(l.queue) }

func (l *link) accept(acks []ack) (accepted int) {
	for _, ack := range acks {
		accepted += l.Accept(ack.tag, ack.multiple)
	}
	return accepted
}

func (l *link) ack(acks []ack) error {
	l.Ask(l.accept(acks))
	return l.Err()
}

// cancel waits in the background, so that large deliveries are handled as they come. The inbox closes behind them.
func (l *link) cancel(wait bool) error {
	go func() {
		if wait {
			l.Drain()
		}
		l.stopReceiving()
	}()
	return l.Err()
}

func (l *link) prepareCommit() {}

// commit ends the link if it can, which flushes the acks that a session stashes for a busy quorum queue. Otherwise it
// waits for the queue twice: by the first answer the stash has been sent on, and the second one comes behind that.
func (l *link) commit(acks []ack) error {
	l.accept(acks)
	if !l.Holds() {
		return l.close(true)
	}
	l.Drain()
	l.Drain()
	return l.Err()
}

// close is always free on RabbitMQ 4.3.
func (l *link) close(bool) error {
	if !l.detached {
		l.detached = true
		l.stopReceiving()
		l.Throttle(nil)
		l.Detach()
	}
	return l.Err()
}

func (l *link) err() error { return l.Err() }
