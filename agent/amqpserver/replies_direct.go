package amqpserver

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
)

const maxKnownAddresses = 4096

// trials sends the first reply to each direct reply-to address. A made-up one
// makes RabbitMQ 3.x close the connection, so these go one at a time on their own.
type trials struct {
	link *link.Link
	turn *semaphore.Weighted

	mutex sync.Mutex
	known map[string]bool
}

func (t *trials) passed(address string) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.known[address]
}

func (t *trials) send(ctx context.Context, m broker.Message) (broker.Outcome, error) {
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return broker.Unknown, err
	}
	defer t.turn.Release(1)
	conn, err := t.link.Conn(ctx)
	if err != nil {
		return broker.Unknown, err
	}
	if _, err := t.link.Publish(ctx, m); err != nil {
		if conn.Unreadable() {
			return broker.Returned, nil
		}
		return broker.Unknown, err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.known) >= maxKnownAddresses {
		clear(t.known)
	}
	t.known[m.Key] = true
	return broker.Confirmed, nil
}
