package ops

import (
	"context"
	"errors"

	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/protocol"
)

// Locker keeps two operations off one queue.
type Locker interface {
	destination.Locker
	// LockSource is Lock for a queue that is about to be read. It is forbidden to a login that may only read.
	LockSource(ctx context.Context, vhost, queue string) (held context.Context, unlock func(), err error)
	// Watch lets such a login look while nobody has the lock. An error from finish means that somebody took it meanwhile.
	Watch(ctx context.Context, vhost, queue string) (held context.Context, finish func() error, err error)
}

// turn is an operation's time with its source queue.
type turn struct {
	// ctx ends if the turn is lost.
	ctx context.Context
	// readOnly is set if the login could not lock the queue. It is then the refusal of every change, a rotation too.
	readOnly error
	// end must be called once the messages are settled. If it fails, what was read cannot be trusted.
	end func() error
}

func (m *Messages) takeTurn(ctx context.Context, call Call) (turn, error) {
	held, unlock, refusal := m.config.Locks.LockSource(ctx, call.Vhost, call.Target)
	if errors.Is(refusal, protocol.CodeForbidden) {
		held, finish, err := m.config.Locks.Watch(ctx, call.Vhost, call.Target)
		return turn{ctx: held, readOnly: refusal, end: finish}, err
	}
	end := func() error {
		unlock()
		return nil
	}
	return turn{ctx: held, end: end}, refusal
}
