package topology

import (
	"context"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
)

// Limits on the fresh counts of one listing: each costs a round trip, and each vhost a connection.
const (
	maxRecounts      = 100
	maxRecountVhosts = 8
	recountTimeout   = 3 * time.Second
	// A channel answers one count at a time, and costs as much as several to open and close.
	recountsPerChannel = 10
)

// recount asks the first queues themselves for their counts, since the management API's are late.
// A queue that cannot be asked keeps those.
func (t Reader) recount(ctx context.Context, queues []*mgmt.Listed) {
	byVhost, left := map[string][]*mgmt.Listed{}, maxRecounts
	for _, queue := range queues {
		if left > 0 && queue.Countable && (byVhost[queue.Vhost] != nil || len(byVhost) < maxRecountVhosts) {
			byVhost[queue.Vhost] = append(byVhost[queue.Vhost], queue)
			queue.Countable = false // once is enough for a listing
			left--
		}
	}
	ctx, cancel := context.WithTimeout(ctx, recountTimeout)
	defer cancel()
	var vhosts sync.WaitGroup
	for vhost, queues := range byVhost {
		vhosts.Go(func() { _ = t.recountIn(ctx, vhost, queues) })
	}
	vhosts.Wait()
}

func (t Reader) recountIn(ctx context.Context, vhost string, queues []*mgmt.Listed) error {
	conn, err := t.Pool.Get(ctx, vhost)
	if err != nil {
		return err
	}
	defer t.Pool.Put(conn)
	defer conn.AbortAfter(ctx, 0)()
	var channels errgroup.Group
	for share := range slices.Chunk(queues, recountsPerChannel) {
		channels.Go(func() error {
			return conn.Request(func(channel *amqp.Channel) error { return recountOn(conn, channel, share) })
		})
	}
	return channels.Wait()
}

func recountOn(conn *broker.Conn, channel *amqp.Channel, queues []*mgmt.Listed) error {
	for _, queue := range queues {
		state, err := conn.CountOn(channel, queue.Name)
		if err != nil {
			return err
		}
		queue.Consumers = state.Consumers
		if queue.Type == mgmt.Classic {
			continue // Its depth came from the queue already.
		}
		// The count leaves out what consumers hold. With none left, that has gone back into it.
		queue.Messages = state.Messages
		if state.Consumers > 0 {
			queue.Messages += queue.Unacknowledged
		}
	}
	return nil
}
