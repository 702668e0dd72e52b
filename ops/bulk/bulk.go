// Package bulk bounds the memory that large results take.
//
// Any command may gather a small result. To gather more it needs one of a few
// places, and keeps that until its reply has left. No command needs a second
// place, so two never wait for each other.
package bulk

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/warrener/warrener/protocol"
)

const (
	// Small is the most bytes that need no place.
	Small = 256 << 10
	// patience is how long a command waits for a place.
	patience = 10 * time.Second
)

var errNoPlace = protocol.Errorf(protocol.CodeOverloaded, "the agent has too many large replies in hand").
	WithHint("send the command again in a moment, or ask for less")

// Places are given out in order of arrival.
type Places struct{ free *semaphore.Weighted }

// NewPlaces returns that many places.
func NewPlaces(count int64) Places { return Places{semaphore.NewWeighted(count)} }

// Ticket is one command's claim to a place.
type Ticket struct {
	places Places

	mutex   sync.Mutex
	settled bool // it has a place, or is past needing one
	held    bool
}

// Ticket takes no place yet.
func (p Places) Ticket() *Ticket { return &Ticket{places: p} }

type ticketKey struct{}

// Attach returns a context under which Need uses the ticket.
func (t *Ticket) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, ticketKey{}, t)
}

// Release gives the place back, if the ticket has one. It never takes another.
func (t *Ticket) Release() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.held {
		t.places.free.Release(1)
	}
	t.settled, t.held = true, false
}

// Need waits until the command of ctx may hold that many bytes, or fails with overloaded.
// Under a context without a ticket it does nothing.
func Need(ctx context.Context, bytes int) error {
	t, attached := ctx.Value(ticketKey{}).(*Ticket)
	if bytes <= Small || !attached {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errNoPlace)
	defer cancel()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.settled {
		return nil
	}
	if t.places.free.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	t.settled, t.held = true, true
	return nil
}
