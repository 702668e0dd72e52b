package ship

import (
	"context"
	"strings"
	"time"

	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

// state is what all replicas know of a transport.
type state struct {
	Backlog, InFlight, Shipped, Oversize int
	Now, LastSuccess, FailingSince       millis
	Paused                               bool
	Owner                                string // the token of a live lease
	Problem                              string
	Mail                                 string // the last mail that a replica undertook to send

	// cutOff says that Redis did not answer. The problem and its times are
	// then this replica's own, and the rest is as last seen.
	cutOff bool
}

// millis is Unix time; zero is never.
type millis int64

func (m millis) time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m))
}

func (s *state) failingFor() time.Duration {
	return time.Duration(s.Now-s.FailingSince) * time.Millisecond
}

// owner is the instance that holds the lease, or empty.
func (s *state) owner() string {
	_, instance, _ := strings.Cut(s.Owner, " ")
	return instance
}

func (s *state) describe(name string) protocol.Transport {
	described := protocol.Transport{
		Name: name, State: protocol.TransportRunning, Owner: s.owner(),
		Backlog: s.Backlog, InFlight: s.InFlight, Shipped: s.Shipped, Oversize: s.Oversize,
		LastSuccess: protocol.At(s.LastSuccess.time()), Error: s.Problem, FailingSince: protocol.At(s.FailingSince.time()),
	}
	switch {
	case s.Paused:
		described.State = protocol.TransportPaused
	case s.Problem != "":
		described.State = protocol.TransportFailing
	case s.Owner == "":
		described.State = protocol.TransportWaiting
	}
	return described
}

// look reads the state and keeps it for Stats.
func (t *transport) look(ctx context.Context) *state {
	limited, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	now, err := t.store.look(limited)
	if err != nil {
		now = *t.seen.Load()
		now.Problem, now.Now = err.Error(), millis(time.Now().UnixMilli())
		if !now.cutOff {
			now.cutOff, now.FailingSince = true, now.Now
		}
	}
	if ctx.Err() == nil {
		t.seen.Store(&now)
	}
	return &now
}

// watch keeps Stats fresh and sends the mails, on owners and standbys alike.
func (t *transport) watch(ctx context.Context) {
	alarm := &alarm{transport: t}
	defer alarm.unlock()
	for {
		if now := t.look(ctx); t.service.mailer != nil && ctx.Err() == nil {
			alarm.consider(ctx, now)
		}
		if pause.For(ctx, t.service.beat) != nil {
			return
		}
	}
}
