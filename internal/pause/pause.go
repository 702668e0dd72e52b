// Package pause is a sleep that a context can end.
package pause

import (
	"context"
	"time"
)

// For waits for d, or returns the cause of ctx if that ends first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
