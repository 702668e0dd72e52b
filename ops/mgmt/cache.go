package mgmt

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const cacheEntries = 1024

// cache keeps answers for a short time. Those who ask at once share one load. Failures are not kept.
type cache[K comparable, V any] struct {
	ttl     time.Duration
	load    func(context.Context, K) (V, error)
	mu      sync.Mutex
	entries *simplelru.LRU[K, *entry[V]]
}

type entry[V any] struct {
	done    chan struct{}
	expires time.Time
	value   V
	err     error
}

func newCache[K comparable, V any](ttl time.Duration, load func(context.Context, K) (V, error)) *cache[K, V] {
	entries, _ := simplelru.NewLRU[K, *entry[V]](cacheEntries, nil) // Only a size below 1 fails.
	return &cache[K, V]{ttl: ttl, load: load, entries: entries}
}

func (c *cache[K, V]) get(ctx context.Context, key K) (V, error) {
	c.mu.Lock()
	e, ok := c.entries.Get(key)
	if !ok || e.stale() {
		e = &entry[V]{done: make(chan struct{}), expires: time.Now().Add(c.ttl)}
		c.entries.Add(key, e)
		go func() {
			// The load outlives the first to ask, as others may be waiting. The client's time-out ends it.
			e.value, e.err = c.load(context.WithoutCancel(ctx), key)
			close(e.done)
		}()
	}
	c.mu.Unlock()
	select {
	case <-e.done:
		return e.value, e.err
	case <-ctx.Done():
		return *new(V), context.Cause(ctx)
	}
}

func (e *entry[V]) stale() bool {
	select {
	case <-e.done:
		return e.err != nil || time.Now().After(e.expires)
	default:
		return false
	}
}
