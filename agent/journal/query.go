package journal

import (
	"context"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
)

const (
	// syncTimeout ends the wait for the newest entries; an answer is then a little stale.
	syncTimeout = 2 * time.Second
	// lookupPrefetch is also how far reading on is cheaper than starting anew.
	lookupPrefetch = 64
)

// Sync waits until the index has what any replica recorded before the call.
// It writes nothing, so no amount of asking pushes jobs out of the stream.
func (j *Journal) Sync(ctx context.Context) error {
	if err := j.index.AwaitCaughtUp(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	for tip := j.tip(ctx); ; {
		j.mutex.Lock()
		if j.advanced == nil {
			j.advanced = make(chan struct{})
		}
		next, advanced := j.next, j.advanced
		j.mutex.Unlock()
		if next > tip {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return nil
		}
	}
}

// onChannel runs do on a channel of its own. The caller waits neither for that to open nor for it to close.
func onChannel(ctx context.Context, on *link.Link, do func(*amqp.Channel) error) error {
	conn, err := on.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.AbortAfter(ctx, silence)()
	channel, err := conn.TakeChannel()
	if err == nil {
		err = do(channel)
		go channel.Close()
	}
	return broker.Explain(err)
}

// Read returns the entries at these offsets, but for those that the stream has dropped.
func (j *Journal) Read(ctx context.Context, offsets []int64) (map[int64]*jobs.Entry, error) {
	found := map[int64]*jobs.Entry{}
	for len(offsets) > 0 {
		err := onChannel(ctx, j.lookups, func(channel *amqp.Channel) error {
			entries, err := openCursor(channel, j.stream, offsets[0], lookupPrefetch)
			if err != nil {
				return err
			}
			for {
				d, err := entries.next(ctx)
				if err != nil {
					return err
				}
				offset := offsetOf(d)
				passed, wanted := slices.BinarySearch(offsets, offset)
				if wanted {
					found[offset] = parse(d, j.dialer.User())
					passed++
				}
				offsets = offsets[passed:]
				if len(offsets) == 0 || offsets[0]-offset > lookupPrefetch {
					return nil
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
