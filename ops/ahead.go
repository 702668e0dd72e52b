package ops

import (
	"context"
	"sync"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
)

// maxLookups is how many queues an operation asks about before it needs them.
const maxLookups = 16

// ahead starts load now, so that it overlaps other waits for the broker, and returns a way to await its result.
func ahead[T any](load func() (T, error)) func() (T, error) {
	result := sync.OnceValues(load)
	go func() { _, _ = result() }()
	return result
}

// lookup is a question about a queue's settings that may still be open.
type lookup struct {
	asked  time.Time
	answer func() (mgmt.Queue, error)
}

// expect starts to read what publishing to queue with that key will need. It changes nothing.
func (o *outlet) expect(ctx context.Context, queue, key string) {
	if key != queue && !o.rehearsing {
		o.shortcut(ctx, queue)
	}
	if _, begun := o.lookups[queue]; !begun {
		o.lookups[queue] = lookup{time.Now(), ahead(func() (mgmt.Queue, error) { return o.config.Management.Queue(ctx, o.call.Vhost, queue) })}
	}
}

// lookUp reads a queue's settings, or takes those that were asked for a moment ago.
func (o *outlet) lookUp(ctx context.Context, queue string) (mgmt.Queue, error) {
	early, begun := o.lookups[queue]
	if delete(o.lookups, queue); begun && time.Since(early.asked) < time.Second {
		return early.answer()
	}
	return o.config.Management.Queue(ctx, o.call.Vhost, queue)
}
