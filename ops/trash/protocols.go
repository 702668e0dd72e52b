package trash

import (
	"context"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/protocol"
)

// A sample could miss the one AMQP 1.0 message deep in a trash queue, and a queue's arguments cannot change once
// that message turns up. So a second binding from the queue's own exchange, with the protocol as its key, tells of it.

func (b *Bin) markAMQP10(ctx context.Context) error {
	conn, err := b.link.Conn(ctx)
	if err != nil {
		return err
	}
	err = conn.Request(func(channel *amqp.Channel) error {
		return channel.QueueBind(b.Name, protocol.ProtocolAMQP10, b.exchange, false, nil)
	})
	b.hasAMQP10 = err == nil
	return broker.Explain(err)
}

// Protocol is the one that shows every message of a trash queue whole, or empty if its exchange has been removed.
func Protocol(ctx context.Context, place destination.Place, queue string) string {
	bindings, _ := place.Management.Bindings(ctx, place.Vhost, place.Names.To(queue))
	switch {
	case len(bindings) == 0:
		return ""
	case slices.ContainsFunc(bindings, func(b protocol.Binding) bool { return b.RoutingKey == protocol.ProtocolAMQP10 }):
		return protocol.ProtocolAMQP10
	}
	return protocol.ProtocolAMQP091
}
