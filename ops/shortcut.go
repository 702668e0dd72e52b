package ops

import (
	"context"
	"errors"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// bindingsTimeout is short because a rotation must not fail with the management API.
const bindingsTimeout = 3 * time.Second

// shortcut is a queue's own fanout exchange, which reaches it with any routing key.
type shortcut struct {
	exchange string
	bindings func() ([]protocol.Binding, error)
	declared bool
	refusal  error
}

// shortcut starts to ask about the queue's exchange, unless it has already.
func (o *outlet) shortcut(ctx context.Context, queue string) *shortcut {
	s := o.shortcuts[queue]
	if s == nil {
		s = &shortcut{exchange: o.config.Names.To(queue)}
		s.bindings = ahead(func() ([]protocol.Binding, error) {
			asking, cancel := context.WithTimeout(ctx, bindingsTimeout)
			defer cancel()
			return o.config.Management.Bindings(asking, o.call.Vhost, s.exchange)
		})
		o.shortcuts[queue] = s
	}
	return s
}

// exchangeTo returns an exchange that takes key to queue and nowhere else.
func (o *outlet) exchangeTo(ctx context.Context, queue, key string) (string, error) {
	if key == queue {
		return "", nil
	}
	s := o.shortcut(ctx, queue)
	if !s.declared {
		s.refusal = o.declare(ctx, s, queue)
		s.declared = !errors.Is(s.refusal, protocol.CodeBrokerUnavailable)
	}
	return s.exchange, s.refusal
}

func (o *outlet) declare(ctx context.Context, s *shortcut, queue string) error {
	bindings, _ := s.bindings() // only a clear answer counts against the exchange
	if slices.ContainsFunc(bindings, func(b protocol.Binding) bool { return b.DestinationType != "queue" || b.Destination != queue }) {
		return protocol.Errorf(protocol.CodeUnsupportedQueue, "exchange %q is bound to more than queue %q", s.exchange, queue).
			WithHint("remove its other bindings")
	}
	conn, err := o.Conn(ctx)
	if err != nil {
		return err
	}
	bind := func(noWait bool) error {
		return conn.Request(func(channel *amqp.Channel) error {
			if err := channel.ExchangeDeclare(s.exchange, amqp.ExchangeFanout, true, true, false, noWait, nil); err != nil {
				return err
			}
			return channel.QueueBind(queue, "", s.exchange, false, nil)
		})
	}
	// A refusal that closes the channel between the two calls is not reported, and has to be asked for.
	if err = bind(true); errors.Is(err, amqp.ErrClosed) {
		err = bind(false)
	}
	if broker.Refused(err, amqp.PreconditionFailed) {
		return protocol.Errorf(protocol.CodeUnsupportedQueue, "exchange %q exists but is no durable, auto-delete fanout exchange", s.exchange)
	}
	return broker.Explain(err)
}
