package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	// verifyTimeout is how long the management API gets before the agent counts as not ready.
	verifyTimeout = 10 * time.Second
	// The API is checked this often while it works, and while it does not.
	verifyEvery, reverifyEvery = 5 * time.Second, time.Second
)

var (
	errNoJournal = errors.New("the journal has not been declared; the log says why")
	errSilentAPI = errors.New("the management API does not answer; check WARRENER_MANAGEMENT_URL")
)

// Ready reports whether the agent can do the work of the commands that it is sent.
func (a *Agent) Ready() bool { return a.whyNotReady() == nil }

func (a *Agent) whyNotReady() error {
	return cmp.Or(a.storeTrouble.Get(), a.server.Trouble(), a.managementTrouble.Get())
}

// verifyManagement notes whether the management API works. It fails only if that is another broker's,
// whose settings for a queue would be the wrong ones: then the agent must not run at all.
func (a *Agent) verifyManagement(ctx context.Context) error {
	limited, cancel := context.WithTimeoutCause(ctx, verifyTimeout, errSilentAPI)
	defer cancel()
	err := a.parts.Management.Verify(limited, a.parts.Names)
	if errors.Is(err, mgmt.ErrOtherBroker) {
		return errors.New(withHint(err))
	}
	if err != nil && a.managementTrouble.Get() == nil && ctx.Err() == nil {
		a.parts.Log.Warn("not ready: cannot use the management API", "error", withHint(err))
	}
	a.managementTrouble.Set(err)
	return nil
}

// keepVerifying repeats verifyManagement until ctx ends or that fails.
func (a *Agent) keepVerifying(ctx context.Context) error {
	for {
		wait := verifyEvery
		if a.managementTrouble.Get() != nil {
			wait = reverifyEvery
		}
		if pause.For(ctx, wait) != nil {
			return nil
		}
		if err := a.verifyManagement(ctx); err != nil {
			return err
		}
	}
}

func withHint(err error) string {
	known := protocol.AsError(err)
	if known.Hint == "" {
		return known.Message
	}
	return known.Message + "; " + known.Hint
}
