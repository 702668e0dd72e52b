package destination

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/protocol"
)

// Address is a way to publish that has been checked: the caller may use it, and
// it leads to queues that exist, keep what they get and are not the agent's own.
type Address struct {
	Exchange, Key string
	Queues        []string // Behind a plugin's exchange, these are all that a message might reach.
	MayDeadLetter bool
}

// Carrying addresses a copy.
func (a *Address) Carrying(out message.Copy) *broker.Message {
	return &broker.Message{Exchange: a.Exchange, Key: a.Key, Publishing: amqp.Publishing(out)}
}

// ToQueue is the way to reach only queue, with that routing key.
func (s *Set) ToQueue(ctx context.Context, queue, key string) (*Address, error) {
	if err := s.use.Rights.MayPublish(s.Vhost, "", queue); err != nil {
		return nil, err
	}
	q, err := s.queue(ctx, queue)
	if err != nil {
		return nil, err
	}
	if q.Type == mgmt.Stream && s.use.Forwards {
		return nil, errIntoStream(queue)
	}
	to := &Address{Key: key, Queues: q.alone, MayDeadLetter: q.MayDeadLetter()}
	if !s.use.DryRun {
		to.Exchange, err = s.ExchangeTo(ctx, queue, key)
	}
	return to, err
}

func errIntoStream(name string) error {
	return protocol.Errorf(protocol.CodeUnsupportedQueue, "%q is a stream, which does not keep every header", name).
		WithHint("use a classic or quorum queue as the destination")
}

// ToExchange is the way through an exchange, for a message with that key and those headers.
func (s *Set) ToExchange(ctx context.Context, exchange, key string, headers amqp.Table) (*Address, error) {
	if err := s.use.Rights.MayPublish(s.Vhost, exchange, key); err != nil {
		return nil, err
	}
	routed, err := s.route(ctx, exchange, key, headers)
	if err != nil {
		return nil, err
	}
	if len(routed.Queues) == 0 {
		return nil, protocol.Errorf(protocol.CodeUnroutable, "exchange %q routes the key %q to no queue", exchange, key).
			WithHint("`bindings.list` shows its bindings, and `routes.explain` where a message would go")
	}
	if err := s.use.Rights.MayPublish(s.Vhost, exchange, key, routed.Queues...); err != nil {
		return nil, err
	}
	to := &Address{Exchange: exchange, Key: key, Queues: routed.Queues}
	streams := 0
	for _, queue := range routed.Queues {
		q, err := s.queue(ctx, queue)
		if errors.Is(err, protocol.CodeQueueNotFound) && len(routed.Queues) > 1 {
			continue // a sibling that has just gone
		} else if err != nil {
			return nil, err
		}
		to.MayDeadLetter = to.MayDeadLetter || q.MayDeadLetter()
		if q.Type == mgmt.Stream {
			streams++
		}
	}
	if streams == len(routed.Queues) && s.use.Forwards {
		return nil, errIntoStream(routed.Queues[0])
	}
	return to, nil
}

// CheckExchange refuses an exchange that no message could go through. key is nil if it differs by message.
func (s *Set) CheckExchange(ctx context.Context, exchange string, key *string) error {
	if key == nil {
		if err := s.use.Rights.MayWrite(s.Vhost, exchange); err != nil {
			return err
		}
		key = new("")
	} else if err := s.use.Rights.MayPublish(s.Vhost, exchange, *key); err != nil {
		return err
	}
	_, err := s.route(ctx, exchange, *key, nil)
	return err
}

func (s *Set) route(ctx context.Context, exchange, key string, headers amqp.Table) (route.Result, error) {
	if err := protocol.CheckName("the exchange", exchange); err != nil {
		return route.Result{}, err
	}
	routed, err := s.Router.Route(ctx, exchange, key, headers)
	switch {
	case err != nil:
	case s.Control && routed.Own(s.Names) != "":
		err = protocol.Errorf(protocol.CodeForbidden, "exchange %q leads to the agent's own %q", exchange, routed.Own(s.Names))
	case routed.Internal:
		err = protocol.Errorf(protocol.CodeForbidden, "exchange %q is internal: RabbitMQ lets no client publish to it", exchange)
	}
	return routed, err
}

// KeepingDeadLetterRoute is the way for m to the queue that direct leads to. It is direct, unless the queue's
// dead-letter exchange would drop a message with that key, and not with one that m has had.
func (s *Set) KeepingDeadLetterRoute(ctx context.Context, direct *Address, m *message.Message) (*Address, error) {
	q := s.queues[direct.Key]
	if q.DeadLetterExchange == nil || q.DeadLetterRoutingKey != nil {
		return direct, nil
	}
	keys := []string{direct.Key, m.RoutingKey}
	if m.Origin() != nil {
		keys = append(keys, m.Origin().RoutingKey)
	}
	for _, key := range keys {
		routed, err := s.Router.Route(ctx, *q.DeadLetterExchange, key, m.Headers)
		switch {
		case errors.Is(err, protocol.CodeExchangeNotFound) || len(routed.Queues) > 0 && key == direct.Key:
			return direct, nil
		case err != nil:
			return nil, err
		case len(routed.Queues) > 0:
			return s.ToQueue(ctx, direct.Key, key)
		}
	}
	return direct, nil
}
