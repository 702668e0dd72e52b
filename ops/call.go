// Package ops does what commands ask for. It knows nothing of replies or metrics.
//
// Each method returns its result even with an error, so that a caller learns
// what was done before the failure. An operation whose context ends settles
// what it holds and returns the context's cause.
package ops

import (
	"context"

	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

// Call is what an operation knows of its command, beside the parameters.
type Call struct {
	Vhost  string
	Target string
	// ID marks the operation's copies. For a job it is the job's id.
	ID     string
	Rights Rights
	// Method and Caller are what the trash records of the command.
	Method, Caller string
	// Earlier is set for a command whose target is a job.
	Earlier Earlier
	// Draft, if set, is filled by a dry run with the messages that it would act on.
	Draft *plan.Plan
	// Plan, if set, takes the place of the selection: the operation acts on these messages and no others.
	Plan *plan.Plan
	// Progress, if set, gets the counts so far a few times a second. It must not block.
	Progress func(protocol.Counts)
	// Reserve waits until the command may hold a result of that many bytes, or fails with overloaded.
	Reserve func(ctx context.Context, bytes int) error
	// Each, if set, is shown each message that a summary counts.
	Each func(context.Context, *message.Message)
	// Page sends one page of an export, and blocks while the caller is behind.
	Page func(context.Context, protocol.Page) error
}

// Rights are the caller's permissions that only come into question while an
// operation runs. The agent has checked the method and its target before.
type Rights interface {
	destination.Rights
	SeesVhost(vhost string) bool
	SeesQueue(vhost, queue string) bool
	// MayChange refuses a queue out of which the caller may not take messages.
	MayChange(vhost, queue string) error
	// OnBroker gives the caller's rights on a broker of the configuration file.
	OnBroker(name string) destination.Rights
}
