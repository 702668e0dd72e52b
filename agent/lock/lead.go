package lock

import (
	"context"
	"errors"
	"time"

	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

// vacancyInterval is how often a replica asks whether the one that leads has gone.
const vacancyInterval = time.Second

// Lead waits until no other replica has the lock for purpose, and takes it. held ends with ctx, or if the lock is lost.
func (l *Locks) Lead(ctx context.Context, purpose string) (held context.Context, unlock func(), err error) {
	name := l.names.Lock(purpose)
	for {
		// The management API is asked first, because RabbitMQ logs an error for each declaration that it refuses.
		taken, err := l.management.QueueExists(ctx, l.homeVhost, name)
		if err != nil {
			return nil, nil, err
		}
		if !taken {
			held, unlock, err = l.take(ctx, l.homeVhost, name, errOtherReplica, false)
			if !errors.Is(err, protocol.CodeQueueBusy) {
				return held, unlock, err
			}
		}
		if err := pause.For(ctx, vacancyInterval); err != nil {
			return nil, nil, err
		}
	}
}
