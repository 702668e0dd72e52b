package jobs

import (
	"context"
	"sync"
)

// CatchingUp tells whether the reader of a store has all that the store held at the start.
type CatchingUp struct {
	done chan struct{}
	once sync.Once
}

// NewCatchingUp returns one that has not caught up.
func NewCatchingUp() *CatchingUp { return &CatchingUp{done: make(chan struct{})} }

// MarkCaughtUp may be called more than once.
func (c *CatchingUp) MarkCaughtUp() { c.once.Do(func() { close(c.done) }) }

// CaughtUp reports whether MarkCaughtUp has been called.
func (c *CatchingUp) CaughtUp() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// AwaitCaughtUp waits until CaughtUp is true.
func (c *CatchingUp) AwaitCaughtUp(ctx context.Context) error {
	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
