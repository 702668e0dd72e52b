package trash

import (
	"context"
	"crypto/rand"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
)

// CheckLogin refuses a login that may not read source. RabbitMQ lets whoever may read Warrener's queues read every trash queue.
// It tells permissions only to an administrator, so this makes requests that need the permission and change nothing.
func CheckLogin(ctx context.Context, link *destination.Link, source string) error {
	conn, err := link.Conn(ctx)
	if err != nil {
		return err
	}
	// Permissions go by name alone, and the broker gladly removes a binding that does not exist.
	unbind := func(channel *amqp.Channel) error {
		return channel.ExchangeUnbind(link.Names.To(rand.Text()), "", source, false, nil)
	}
	if conn.Request(unbind) == nil {
		return nil
	}
	// That takes a write permission too. This does not, but leaves an error in the broker's log: it
	// checks the permission first and the invalid priority next, and so refuses without a delivery.
	err = conn.WithChannel(func(channel *amqp.Channel) error {
		_, err := channel.Consume(source, "", false, false, false, false, amqp.Table{"x-priority": "warrener only checks the read permission"})
		return err
	})
	if broker.Refused(err, amqp.PreconditionFailed) || broker.Refused(err, amqp.NotFound) || broker.Refused(err, amqp.ResourceLocked) {
		return nil
	}
	return broker.Explain(err)
}
