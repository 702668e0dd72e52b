// Package scan walks a queue once and settles every message it takes.
//
// A message leaves its queue only after its action has succeeded. For a move,
// that means the broker confirmed the copy and did not return it. Every other
// message is kept, in one of four ways:
//
//   - held: left unacknowledged, and released to its place when the walk ends;
//   - rotated: published to the back of its queue, and then acknowledged;
//   - set aside: kept in another queue until the walk ends, where a rotated copy would jump the queue;
//   - saved: put in another queue for good, where it can be neither released nor rotated.
package scan

import (
	"context"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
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
	// Acted, if set, is told of each match whose Step has been carried out: for a copy, once that is confirmed.
	Acted func(*message.Message)
	// To, if set, is the other vhost or broker where each Step's Copy goes. All else is published in the source's vhost.
	To *destination.Link
	// BackupQueue is where each Step's Backup goes. It is only named in errors.
	BackupQueue string

	// Changes says that the user asked for a change. Without it the walk is a look, which must be free.
	Changes bool
	// Removes says that Act means to remove every match, so that little room is needed to hold messages.
	Removes bool
	// Copies says that Act makes a copy of each match, or would in a real run, so that a match must be seen whole.
	Copies bool
	// CountsOnly says that Act uses no part of a message that only AMQP 1.0 shows.
	CountsOnly bool
	// Protocol says what the queue's messages were published with. Anything but the two protocols leaves that to the evidence.
	Protocol string
	// Force accepts a cost for which the walk would be refused.
	Force bool
	// ReadOnly, if set, says why the walk may publish nothing.
	ReadOnly error
	Rotation Rotation
	// Depth, if above zero, ends the walk after that many messages.
	Depth int

	Pace     Pace                  // may be nil
	Progress func(protocol.Counts) // may be nil
}

// Rotation says when kept messages are rotated to stay within the hold budget.
// One that is near its queue's delivery limit is rotated in any case.
type Rotation int

// Once a walk has rotated for the budget it goes on to the end of the queue, which keeps the order.
const (
	RotateNever     Rotation = iota // stop when the budget is spent
	RotateWhenSpent                 // hold until then
	RotateInOrder                   // like that, but also from the first message that is near the delivery limit
	RotateIfDeep                    // hold nothing if the queue is deeper than the budget
)

// Step is what to do with one match. The zero Step keeps it.
type Step struct {
	// Remove takes the message out of the queue, after Copy and Backup are confirmed if it has them.
	Remove bool
	Copy   *broker.Message
	// Backup keeps a removed message in the source's vhost, and does not count as published.
	// It is sent once Copy is confirmed, so that a message which has to stay leaves no backup.
	Backup *broker.Message
	// Queues are where Copy goes, or in a dry run would go.
	Queues []string
	// Skip is the reason why the match stays in the queue. It does not count against the selection's limit.
	Skip string
	// IfReturned is the reason to skip with if Copy is unroutable. Without one, that ends the walk.
	IfReturned string
}

// Stop is an error of Act that ends the walk as incomplete but not as failed.
type Stop string

func (s Stop) Error() string { return string(s) }

// Pace decides when a copy may be sent to its queues.
type Pace interface {
	// Delay is how long to wait before asking again, or zero to send now.
	// settle waits until every copy sent so far has its outcome.
	Delay(ctx context.Context, m *broker.Message, queues []string, settle func()) (time.Duration, error)
	Sent(m *broker.Message, queues []string)
	// Ahead is about how many copies can go out in the next moments, or zero if Delay never waits.
	Ahead() int
}
