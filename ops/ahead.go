package ops

import (
	"context"
	"sync"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
)

const (
	// maxLookups is how many queues an operation asks about before it needs them.
	maxLookups = 16
	// lookupAge is how long after such a question its answer still counts.
	lookupAge = 500 * time.Millisecond
)

// ahead starts load now, so that it overlaps other waits for the broker, and returns a way to await its result.
func ahead[T any](load func() (T, error)) func() (T, error) {
	result := sync.OnceValues(load)
	go func() { _, _ = result() }()
	return result
}

// lookup is a question about a queue's settings that was asked before its answer was needed.
type lookup struct {
	asked  time.Time
	answer func() (mgmt.Queue, error)
	again  func() (mgmt.Queue, error)
}

func askAhead(ctx context.Context, management *mgmt.Client, vhost, queue string) lookup {
	ask := func() (mgmt.Queue, error) { return management.Queue(ctx, vhost, queue) }
	return lookup{time.Now(), ahead(ask), ask}
}

func (l lookup) stale() bool { return time.Since(l.asked) > lookupAge }

func (l lookup) settings() (mgmt.Queue, error) {
	if l.stale() {
		return l.again()
	}
	return l.answer()
}

// prepareSource reads the source's settings and dials while the caller waits for its lock.
func (m *Messages) prepareSource(ctx context.Context, call Call, conns int) (prepared func() (mgmt.Queue, error)) {
	source := askAhead(ctx, m.config.Management, call.Vhost, call.Target)
	var dialling sync.WaitGroup
	dialling.Go(func() { m.config.Pool.Warm(ctx, call.Vhost, conns) })
	return func() (mgmt.Queue, error) {
		settings, err := source.settings()
		if err == nil {
			dialling.Wait()
		}
		return settings, err
	}
}

// expect starts to read what publishing to queue with that key will need. It changes nothing.
func (o *outlet) expect(ctx context.Context, queue, key string) {
	if _, begun := o.lookups[queue]; begun || o.destinations[queue] != nil || o.checkName(queue) != nil {
		return
	}
	o.lookups[queue] = askAhead(ctx, o.config.Management, o.call.Vhost, queue)
	if key != queue && !o.rehearsing {
		o.shortcut(ctx, queue)
	}
}

// lookUp reads a queue's settings, unless expect has.
func (o *outlet) lookUp(ctx context.Context, queue string) (mgmt.Queue, error) {
	if early, begun := o.lookups[queue]; begun {
		delete(o.lookups, queue)
		return early.settings()
	}
	return o.config.Management.Queue(ctx, o.call.Vhost, queue)
}
