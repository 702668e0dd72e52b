package scan

import (
	"context"
	"errors"
	"maps"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/capacity"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// backlogPatience is short, because the statistics only help to size a window.
const backlogPatience = 250 * time.Millisecond

// clientsPatience is how long a deep walk waits for the list of connections.
const clientsPatience = 2 * time.Second

// permissionAge is how long a passed check of permissions stands for later walks.
const permissionAge = time.Minute

var errUnpublishable = errors.New("its headers or its size are past the broker's limits")

// vhost is the home of a queue on a real broker.
type vhost struct {
	link *destination.Link
	// permitted has the queues for which checkRotation has passed, and when.
	permitted *lru.Cache[[2]string, time.Time]
	histories *lru.Cache[[2]string, history]
}

func (v vhost) names() protocol.Names { return v.link.Names }

func (v vhost) address(ctx context.Context, queue, key string, publishing amqp.Publishing) (*broker.Message, error) {
	if _, err := v.link.Conn(ctx); err != nil {
		return nil, err
	}
	exchange, err := v.link.ExchangeTo(ctx, queue, key)
	if err != nil {
		return nil, err
	}
	out := message.Copy(publishing)
	v.link.Disarm(&out)
	addressed := &broker.Message{Exchange: exchange, Key: key, Publishing: amqp.Publishing(out)}
	if v.link.Check(addressed) != nil {
		return nil, errUnpublishable
	}
	return addressed, nil
}

func (v vhost) checkRotation(ctx context.Context, queue string) error {
	key := [2]string{v.link.Vhost, queue}
	if checked, found := v.permitted.Get(key); found && time.Since(checked) < permissionAge {
		return nil
	}
	err := v.link.RehearseQueue(ctx, queue, true)
	if err == nil {
		v.permitted.Add(key, time.Now())
	}
	return err
}

func (v vhost) spare(ctx context.Context, queue *mgmt.Queue) (*capacity.Spare, error) {
	return capacity.ForRotation(ctx, queue, v.link.Conn, v.link.Management)
}

func (v vhost) settings(ctx context.Context, queue string) (mgmt.Queue, error) {
	return v.link.Management.Queue(ctx, v.link.Vhost, queue)
}

func (v vhost) backlog(ctx context.Context, queue string) mgmt.Backlog {
	ctx, cancel := context.WithTimeout(ctx, backlogPatience)
	defer cancel()
	backlog, err := v.link.Management.Backlog(ctx, v.link.Vhost, queue)
	backlog.Off = backlog.Off || err != nil
	return backlog
}

func (v vhost) recall(queue string) history {
	past, _ := v.histories.Get([2]string{v.link.Vhost, queue})
	return past
}

func (v vhost) remember(queue string, past history) {
	v.histories.Add([2]string{v.link.Vhost, queue}, past)
}

func (v vhost) hasAMQP10Clients(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, clientsPatience)
	defer cancel()
	has, _ := v.link.Management.HasAMQP10Clients(ctx, v.link.Vhost) // No answer is no evidence.
	return has
}

func (v vhost) declare(ctx context.Context, queue string, arguments amqp.Table, deadLetterTo string) error {
	if deadLetterTo != "" {
		// No queue has an empty name, so this gives the exchange that takes any key there.
		exchange, err := v.link.ExchangeTo(ctx, deadLetterTo, "")
		if err != nil {
			return err
		}
		arguments = maps.Clone(arguments)
		arguments["x-dead-letter-exchange"] = exchange
	}
	return v.request(ctx, func(channel *amqp.Channel) error { return broker.DeclareSafe(channel, v.link.Names, queue, arguments) })
}

func (v vhost) remove(ctx context.Context, queue string) error {
	return v.request(ctx, func(channel *amqp.Channel) error {
		_, err := channel.QueueDelete(queue, false, false, false)
		return err
	})
}

func (v vhost) request(ctx context.Context, do func(*amqp.Channel) error) error {
	conn, err := v.link.Conn(ctx)
	if err != nil {
		return err
	}
	return broker.Explain(conn.Request(do))
}
