package lock

import (
	"context"
	"log/slog"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// HoldPresence shows other replicas that instance is alive, until ctx ends, by holding a lock named after it.
func (l *Locks) HoldPresence(ctx context.Context, instance string, log *slog.Logger) {
	stale := protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ has not yet dropped this agent's earlier connection")
	link.Keep(ctx, log, "locks", func(ctx context.Context, up func()) error {
		held, unlock, err := l.take(ctx, l.homeVhost, l.presence(instance), stale, true)
		if err != nil {
			return err
		}
		defer unlock()
		up()
		<-held.Done()
		return broker.Explain(amqp.ErrClosed)
	})
}

// IsPresent reports whether another replica is connected to the broker.
func (l *Locks) IsPresent(ctx context.Context, instance string) (bool, error) {
	err := l.onConnection(ctx, l.homeVhost, func(conn *broker.Conn) error {
		return conn.Request(func(channel *amqp.Channel) error {
			_, err := channel.QueueDeclarePassive(l.presence(instance), false, false, true, false, nil)
			return err
		})
	})
	switch {
	case err == nil || broker.Refused(err, amqp.ResourceLocked):
		return true, nil
	case broker.Refused(err, amqp.NotFound):
		return false, nil
	}
	return false, broker.Explain(err)
}

func (l *Locks) presence(instance string) string { return l.names.Lock("agent\x00" + instance) }
