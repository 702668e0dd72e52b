package link

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/warrener/warrener/internal/pause"
)

const (
	// maxRedial is how late the agent may be in noticing that the broker is back.
	maxRedial = 3 * time.Second
	// maxRetry keeps a waiter close behind whatever it waits for.
	maxRetry = 250 * time.Millisecond
)

func growing(limit time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: limit}
}

// Keep runs session again and again, with back-off, until ctx ends. A session
// calls up once it is working. If it then lasts, or ends without an error, the back-off starts anew.
func Keep(ctx context.Context, log *slog.Logger, what string, session func(ctx context.Context, up func()) error) {
	pauses := growing(maxRedial)
	for {
		var upSince time.Time
		err := session(ctx, func() { upSince = time.Now() })
		if ctx.Err() != nil {
			return
		}
		if err == nil || !upSince.IsZero() && time.Since(upSince) > maxRetry {
			pauses.Reset()
		}
		wait := pauses.NextBackOff()
		if err != nil {
			log.Warn("connection failed", "purpose", what, "error", err, "retry_in", wait.Round(time.Millisecond).String())
		}
		if pause.For(ctx, wait) != nil {
			return
		}
	}
}

// Poll calls try, with short pauses, until it is done, fails, or ctx ends.
func Poll(ctx context.Context, try func() (done bool, err error)) error {
	for pauses := growing(maxRetry); ; {
		if done, err := try(); done || err != nil {
			return err
		}
		if err := pause.For(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
}
