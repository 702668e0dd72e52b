package ops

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

// address is a way to publish that has been checked: the caller may use it, and
// it leads to queues that exist, keep what they get and are not the agent's own.
type address struct {
	exchange, key string
	queues        []string // behind a plugin's exchange, all that it might reach
	mayDeadLetter bool
}

func (a *address) carrying(out message.Copy) *broker.Message {
	return &broker.Message{Exchange: a.exchange, Key: a.key, Publishing: amqp.Publishing(out)}
}

func mayDeadLetter(queue *mgmt.Queue) bool {
	return queue.DeadLetterExchange != nil || !queue.PoliciesKnown
}

// toQueue is the way to reach only queue, with that routing key.
func (o *outlet) toQueue(ctx context.Context, queue, key string) (*address, error) {
	if err := o.call.Rights.MayPublish(o.call.Vhost, "", queue); err != nil {
		return nil, err
	}
	o.expect(ctx, queue, key)
	d, err := o.destination(ctx, queue)
	if err != nil {
		return nil, err
	}
	if d.Type == mgmt.Stream && o.source != nil {
		return nil, errIntoStream(queue)
	}
	to := &address{key: key, queues: d.alone, mayDeadLetter: mayDeadLetter(&d.Queue)}
	if !o.rehearsing {
		to.exchange, err = o.exchangeTo(ctx, queue, key)
	}
	return to, err
}

func errIntoStream(name string) error {
	return protocol.Errorf(protocol.CodeUnsupportedQueue, "%q is a stream, which does not keep every header", name).
		WithHint("use a classic or quorum queue as the destination")
}

// toExchange is the way through an exchange, for a message with that key and those headers.
func (o *outlet) toExchange(ctx context.Context, exchange, key string, headers amqp.Table) (*address, error) {
	if err := o.call.Rights.MayPublish(o.call.Vhost, exchange, key); err != nil {
		return nil, err
	}
	routed, err := o.route(ctx, exchange, key, headers)
	if err != nil {
		return nil, err
	}
	if len(routed.Queues) == 0 {
		return nil, protocol.Errorf(protocol.CodeUnroutable, "exchange %q routes the key %q to no queue", exchange, key).
			WithHint("bindings.list shows its bindings, and routes.explain where a message would go")
	}
	to := &address{exchange: exchange, key: key, queues: routed.Queues}
	streams := 0
	for _, queue := range routed.Queues {
		d, err := o.destination(ctx, queue)
		if errors.Is(err, protocol.CodeQueueNotFound) && len(routed.Queues) > 1 {
			continue // a sibling that has just gone
		} else if err != nil {
			return nil, err
		}
		if to.mayDeadLetter = to.mayDeadLetter || mayDeadLetter(&d.Queue); d.Type == mgmt.Stream {
			streams++
		}
	}
	if streams == len(routed.Queues) && o.source != nil {
		return nil, errIntoStream(routed.Queues[0])
	}
	return to, nil
}

// checkExchange refuses an exchange that no message could go through. key is nil if it differs by message.
func (o *outlet) checkExchange(ctx context.Context, exchange string, key *string) error {
	if key == nil {
		if err := o.call.Rights.MayWrite(o.call.Vhost, exchange); err != nil {
			return err
		}
		key = new("")
	} else if err := o.call.Rights.MayPublish(o.call.Vhost, exchange, *key); err != nil {
		return err
	}
	_, err := o.route(ctx, exchange, *key, nil)
	return err
}

func (o *outlet) route(ctx context.Context, exchange, key string, headers amqp.Table) (route.Result, error) {
	if err := protocol.CheckName("the exchange", exchange); err != nil {
		return route.Result{}, err
	}
	routed, err := o.router.Route(ctx, exchange, key, headers)
	switch {
	case err != nil:
	case o.call.Vhost == o.config.Vhost && routed.Own(o.config.Names) != "":
		err = protocol.Errorf(protocol.CodeForbidden, "exchange %q leads to the agent's own %q", exchange, routed.Own(o.config.Names))
	case routed.Internal:
		err = protocol.Errorf(protocol.CodeForbidden, "exchange %q is internal: RabbitMQ lets no client publish to it", exchange)
	}
	return routed, err
}
