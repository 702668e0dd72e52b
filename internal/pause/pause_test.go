package pause_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrener/warrener/internal/pause"
)

func TestAPauseLastsItsTimeOrEndsWithTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, cause := time.Now(), errors.New("stopped")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, cause)
		defer cancel()

		if err := pause.For(ctx, time.Second); err != nil || time.Since(start) != time.Second {
			t.Errorf("a second's pause gave %v after %v", err, time.Since(start))
		}
		if err := pause.For(ctx, time.Hour); !errors.Is(err, cause) || time.Since(start) != time.Minute {
			t.Errorf("a pause past the context's end gave %v after %v", err, time.Since(start))
		}
	})
}
