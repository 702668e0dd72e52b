package destination

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// RabbitMQ tells its permissions only to an administrator, so trying is the one way to learn them.
// A rehearsal makes requests that need the same permissions as publishing does, but change nothing.

// alarmPoll is how often a rehearsal that gets no answer looks whether an alarm is the reason.
const alarmPoll = 100 * time.Millisecond

var errAlarm = protocol.Errorf(protocol.CodeBrokerUnavailable, "a memory or disk alarm in RabbitMQ would block publishing a message").
	WithHint("clear the alarm; rabbitmq-diagnostics alarms names it")

// RehearseQueue fails if the login could not publish to queue, or an alarm would block that.
// With anyKey it also tries what ExchangeTo needs for other keys than the queue's name.
func (l *Link) RehearseQueue(ctx context.Context, queue string, anyKey bool) error {
	absent := l.Names.To(rand.Text())
	return l.rehearse(ctx, func(channel *amqp.Channel) error {
		if anyKey {
			if err := rehearseBinding(channel, queue, absent); err != nil {
				return err
			}
		}
		return rehearsePublish(channel, "", absent)
	})
}

// RehearseExchange is RehearseQueue for an exchange. key is nil if it differs by message.
func (s *Set) RehearseExchange(ctx context.Context, exchange string, key *string) error {
	tried := ""
	if key != nil {
		tried = *key
	}
	routed, err := s.route(ctx, exchange, tried, nil)
	if err != nil || routed.Uncertain != "" {
		return err // A plugin's exchange may keep a message as it routes it, rolled back or not.
	}
	return s.rehearse(ctx, func(channel *amqp.Channel) error {
		err := rehearsePublish(channel, exchange, tried)
		if key == nil && broker.Refused(err, amqp.AccessRefused) && strings.Contains(err.Error(), "access to topic") {
			return nil // That says nothing of the messages' keys.
		}
		return err
	})
}

func (l *Link) rehearse(ctx context.Context, try func(*amqp.Channel) error) error {
	conn, err := l.Conn(ctx)
	if err != nil {
		return err
	}
	answered := make(chan error, 1)
	go func() { answered <- conn.WithChannel(try) }()
	for !conn.Blocked() {
		select {
		case err := <-answered:
			return broker.Explain(err)
		case <-time.After(alarmPoll):
		}
	}
	conn.Abort()
	return errAlarm
}

// rehearseBinding relies on the broker checking permissions first, and then gladly removing what does not exist.
func rehearseBinding(channel *amqp.Channel, queue, absent string) error {
	if err := channel.ExchangeDelete(absent, true, false); err != nil {
		return err
	}
	if err := channel.QueueUnbind(queue, "", absent, nil); err != nil {
		return err
	}
	return channel.ExchangeUnbind(absent, "", absent, false, nil)
}

// rehearsePublish rolls its message back, so that it reaches no queue and stays out of the broker's count of unroutable ones.
func rehearsePublish(channel *amqp.Channel, exchange, key string) error {
	closes := channel.NotifyClose(make(chan *amqp.Error, 1))
	if err := channel.Tx(); err != nil {
		return err
	}
	if channel.Publish(exchange, key, false, false, amqp.Publishing{}) == nil && channel.TxRollback() == nil {
		return nil
	}
	if refusal := <-closes; refusal != nil {
		return refusal
	}
	return amqp.ErrClosed
}
