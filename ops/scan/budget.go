package scan

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/warrener/warrener/protocol"
)

// budgetWait is how long a walk waits for others to make room.
const budgetWait = 10 * time.Second

// amount is a number of messages and the bytes that their bodies and headers take.
type amount struct{ messages, bytes int64 }

func (a amount) plus(b amount) amount  { return amount{a.messages + b.messages, a.bytes + b.bytes} }
func (a amount) minus(b amount) amount { return amount{a.messages - b.messages, a.bytes - b.bytes} }

// budget bounds what is unacknowledged, since each such message costs the broker memory.
type budget struct {
	each            amount // for one walk; all together get twice that
	messages, bytes *semaphore.Weighted

	heldMessages, heldBytes atomic.Int64
}

func newBudget(each amount) *budget {
	return &budget{each: each, messages: semaphore.NewWeighted(2 * each.messages), bytes: semaphore.NewWeighted(2 * each.bytes)}
}

// share is one walk's part of the budget.
type share struct {
	budget   *budget
	reserved amount
	reported amount
}

// reserve waits for room for that many messages, and for bytes in proportion.
func (b *budget) reserve(ctx context.Context, messages int) (*share, error) {
	want := amount{messages: min(int64(messages), b.each.messages)}
	want.bytes = int64(float64(b.each.bytes) * float64(want.messages) / float64(b.each.messages))
	waiting, cancel := context.WithTimeoutCause(ctx, budgetWait,
		protocol.Errorf(protocol.CodeOverloaded, "other operations are holding all the messages that the agent may hold").
			WithHint("try again when they are done, or raise WARRENER_HOLD_MESSAGES and WARRENER_HOLD_BYTES"))
	defer cancel()
	if b.messages.Acquire(waiting, want.messages) != nil {
		return nil, context.Cause(waiting)
	}
	if b.bytes.Acquire(waiting, want.bytes) != nil {
		b.messages.Release(want.messages)
		return nil, context.Cause(waiting)
	}
	return &share{budget: b, reserved: want}, nil
}

// grow enlarges the share towards want, if no one else has or awaits the room, and returns the share.
func (s *share) grow(want amount) amount {
	extend := func(pool *semaphore.Weighted, reserved *int64, want, most int64) {
		if more := min(want, most) - *reserved; more > 0 && pool.TryAcquire(more) {
			*reserved += more
		}
	}
	extend(s.budget.messages, &s.reserved.messages, want.messages, s.budget.each.messages)
	extend(s.budget.bytes, &s.reserved.bytes, want.bytes, s.budget.each.bytes)
	return s.reserved
}

// report updates the gauges with what the walk has unacknowledged.
func (s *share) report(held amount) {
	change := held.minus(s.reported)
	s.budget.heldMessages.Add(change.messages)
	s.budget.heldBytes.Add(change.bytes)
	s.reported = held
}

func (s *share) release() {
	s.report(amount{})
	s.budget.messages.Release(s.reserved.messages)
	s.budget.bytes.Release(s.reserved.bytes)
	s.reserved = amount{}
}
