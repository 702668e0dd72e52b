// Package scan walks a queue once and settles every message it takes.
//
// A message leaves its queue only after its action has succeeded. For a move,
// that means the broker confirmed the copy and did not return it. Every other
// message is kept: held and then released, or rotated to the back of its queue.
package scan

import (
	"context"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Task is one walk over a queue whose lock the caller holds.
type Task struct {
	Source    mgmt.Queue
	Selection Selection
	// Mark is the x-warrener-job of this walk's copies, by which it knows them when they come back.
	Mark string
	// Act says what to do with a match. With a Pace it may be asked twice about one message.
	Act func(context.Context, *message.Message) (Step, error)
	// Removes says that Act means to remove every match, so that little room is needed to hold messages.
	Removes  bool
	Rotation Rotation
	// Heavy says that the queue may refuse a rotation for its size in bytes.
	Heavy bool
	// Force reads a queue that is in quarantine.
	Force bool
	// Depth, if above zero, ends the walk after that many messages.
	Depth int
	// MaxCopies, if above zero, ends the walk once that many copies are sent.
	MaxCopies int

	Outlet   Outlet
	Lookout  *Lookout              // may be nil
	Pace     Pace                  // may be nil
	Progress func(protocol.Counts) // may be nil
}

// Rotation says when kept messages are rotated to stay within the hold budget.
// One that is short of deliveries is rotated in any case.
type Rotation int

// Once a walk has rotated for the budget it finishes the lap, which keeps the order.
const (
	RotateNever     Rotation = iota // stop when the budget is spent
	RotateWhenSpent                 // hold until then
	RotateInOrder                   // like that, but also from the first message that is short of deliveries
	RotateIfDeep                    // hold nothing if the queue is deeper than the budget
)

// Step is what to do with one match. The zero Step keeps it.
type Step struct {
	// Remove takes the message out of the queue, after Copy is confirmed if there is one.
	Remove bool
	Copy   *broker.Message
	// Queues are where Copy goes, or in a dry run would go.
	Queues []string
	// Skip is the reason why the match stays in the queue.
	Skip string
	// IfReturned is the reason to skip with if Copy is unroutable. Without one, that ends the walk.
	IfReturned string
}

// Stop is an error of Act that ends the walk as incomplete but not as failed.
type Stop string

func (s Stop) Error() string { return string(s) }

// Outlet is the publishing side of a walk.
type Outlet interface {
	// Conn is a connection that consumes nothing, since an alarm blocks one that publishes.
	Conn(context.Context) (*broker.Conn, error)
	// Rotated returns the copy that takes m's place at the back of its queue, without a mark.
	Rotated(context.Context, *message.Message) (*broker.Message, error)
}

// Pace decides when a copy may be sent.
type Pace interface {
	// Delay is how long to wait before asking again, or zero to send now.
	// settle waits until every copy sent so far has its outcome.
	Delay(ctx context.Context, step Step, settle func()) (time.Duration, error)
	Sent(Step)
	// Ahead is about how many copies can go out in the next moments, or zero if Delay never waits.
	Ahead() int
}
