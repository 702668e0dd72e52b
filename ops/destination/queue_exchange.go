package destination

import (
	"context"
	"errors"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// bindingsTimeout is short, so that a rotation goes on while the management API is away.
const bindingsTimeout = 3 * time.Second

// ExchangeTo returns an exchange that takes key to queue and nowhere else. That is the default
// exchange if the key is the queue's name, and otherwise the queue's own, which it declares.
func (l *Link) ExchangeTo(ctx context.Context, queue, key string) (string, error) {
	if key == queue {
		return "", nil
	}
	exchange := l.Names.To(queue)
	refusal, known := l.declared[queue]
	if !known || errors.Is(refusal, protocol.CodeBrokerUnavailable) {
		refusal = l.declareQueueExchange(ctx, exchange, queue)
		l.declared[queue] = refusal
	}
	return exchange, refusal
}

func (l *Link) declareQueueExchange(ctx context.Context, exchange, queue string) error {
	asking, cancel := context.WithTimeout(ctx, bindingsTimeout)
	defer cancel()
	bindings, _ := l.Management.Bindings(asking, l.Vhost, exchange) // Only a clear answer counts against the exchange.
	if slices.ContainsFunc(bindings, func(b protocol.Binding) bool { return b.DestinationType != "queue" || b.Destination != queue }) {
		return protocol.Errorf(protocol.CodeUnsupportedQueue, "exchange %q is bound to more than queue %q", exchange, queue).
			WithHint("remove its other bindings")
	}
	conn, err := l.Conn(ctx)
	if err != nil {
		return err
	}
	bind := func(noWait bool) error {
		return conn.Request(func(channel *amqp.Channel) error {
			if err := channel.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, true, false, noWait, nil); err != nil {
				return err
			}
			return channel.QueueBind(queue, "", exchange, false, nil)
		})
	}
	// Not waiting for the declaration saves a round trip. But if the broker refuses it, the library
	// may report only a closed channel, and the reason has to be asked for.
	err = bind(true)
	if errors.Is(err, amqp.ErrClosed) {
		err = bind(false)
	}
	if broker.Refused(err, amqp.PreconditionFailed) {
		return protocol.Errorf(protocol.CodeUnsupportedQueue, "exchange %q exists but is no durable, auto-delete fanout exchange", exchange)
	}
	return broker.Explain(err)
}
