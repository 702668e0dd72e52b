package scan

import (
	"context"
	"crypto/rand"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// permissionAge is how long a passed check of permissions stands for later walks.
	permissionAge = time.Minute
	// alarmPoll is how often a check that gets no answer looks whether an alarm is the reason.
	alarmPoll = 100 * time.Millisecond
)

var errAlarm = protocol.Errorf(protocol.CodeBrokerUnavailable, "a memory or disk alarm in RabbitMQ would block rotating a message").
	WithHint("clear the alarm; rabbitmq-diagnostics alarms names it")

// checkRotation makes requests that need the same permissions as a rotation, but change nothing.
// RabbitMQ tells its permissions only to an administrator, so trying is the one way to learn them.
func (v vhost) checkRotation(ctx context.Context, queue string) error {
	key := [2]string{v.link.Vhost, queue}
	if checked, found := v.permitted.Get(key); found && time.Since(checked) < permissionAge {
		return nil
	}
	conn, err := v.link.Conn(ctx)
	if err != nil {
		return err
	}
	answered := make(chan error, 1)
	go func() {
		answered <- conn.WithChannel(func(channel *amqp.Channel) error { return rehearseRotation(channel, v.names(), queue) })
	}()
	for !conn.Blocked() {
		select {
		case err := <-answered:
			if err == nil {
				v.permitted.Add(key, time.Now())
			}
			return broker.Explain(err)
		case <-time.After(alarmPoll):
		}
	}
	conn.Abort()
	return errAlarm
}

func rehearseRotation(channel *amqp.Channel, names protocol.Names, queue string) error {
	// The broker checks permissions first, and then gladly removes what does not exist.
	absent := names.To(rand.Text())
	if err := channel.ExchangeDelete(absent, true, false); err != nil {
		return err
	}
	if err := channel.QueueUnbind(queue, "", absent, nil); err != nil {
		return err
	}
	if err := channel.ExchangeUnbind(absent, "", absent, false, nil); err != nil {
		return err
	}
	// A transaction that is rolled back keeps the message out of the broker's count of unroutable ones.
	closes := channel.NotifyClose(make(chan *amqp.Error, 1))
	if err := channel.Tx(); err != nil {
		return err
	}
	if channel.Publish("", absent, false, false, amqp.Publishing{}) == nil && channel.TxRollback() == nil {
		return nil
	}
	if refusal := <-closes; refusal != nil {
		return refusal
	}
	return amqp.ErrClosed
}
