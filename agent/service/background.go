package service

import (
	"context"
	"regexp"

	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// errNoLongerWanted is a cancellation and no interruption, since nobody has to see to the rest.
var errNoLongerWanted = protocol.Errorf(protocol.CodeCancelled, "the work was stopped, because its rule was paused or its replica no longer runs the rules").
	WithHint("what was done stays done")

// offersForce matches the start of a hint that offers force before it names the mend.
var offersForce = regexp.MustCompile("^add `force` [^;,]*[;,] (or )?")

// Reading is a summary whose caller sees each message too.
type Reading struct {
	Caller, Vhost, Queue string
	// Background is that of a Request.
	Background bool
	// Rotate reads past the hold budget, as a job.
	Rotate bool
	// GroupBy may be nil, for the summary's default.
	GroupBy []string
	// Each must keep no reference to the message.
	Each func(context.Context, *message.Message)
}

// Read carries out a Reading for a part of the agent itself, which may read any queue.
func (s *Service) Read(ctx context.Context, reading Reading) (result protocol.SummaryResult, err error) {
	body, err := protocol.JSON.Marshal(protocol.SummaryRequest{
		Scope: protocol.Scope{Vhost: reading.Vhost}, Run: protocol.Run{Rotate: reading.Rotate},
		GroupBy: reading.GroupBy, MaxGroups: protocol.MaxGroups,
	})
	if err != nil {
		return result, err
	}
	outcome := s.Call(ctx, Request{
		Method: protocol.MessagesSummary.Name, Target: reading.Queue, Caller: reading.Caller, Role: protocol.RoleOperator,
		Body: body, Codec: protocol.JSON, Background: reading.Background, each: reading.Each,
	})
	if summary, ok := outcome.Result.(*protocol.SummaryResult); ok {
		result = *summary
	}
	if outcome.Err != nil {
		return result, outcome.Err
	}
	return result, nil
}

// Call is Do for a part of the agent itself that wants only the outcome. Such a caller has no force, so its error offers none.
func (s *Service) Call(ctx context.Context, request Request) Outcome {
	var sink finalReply
	s.Do(ctx, request, &sink)
	if sink.outcome.Err != nil && sink.outcome.Err.Forceable {
		refusal := *sink.outcome.Err
		refusal.Hint, refusal.Forceable = offersForce.ReplaceAllString(refusal.Hint, ""), false
		sink.outcome.Err = &refusal
	}
	return sink.outcome
}

// finalReply is a Sink that keeps the outcome.
type finalReply struct{ outcome Outcome }

func (*finalReply) Progress(protocol.Counts)                  {}
func (*finalReply) Page(context.Context, protocol.Page) error { return nil }
func (f *finalReply) Reply(outcome Outcome)                   { f.outcome = outcome }

// inBackground makes work end when a person wants one of its locks, or when its caller goes.
func (c *Command) inBackground(work context.Context) (background context.Context, done func()) {
	background, stop := lock.Background(work)
	detach := context.AfterFunc(c.callerPresent, func() { stop(errNoLongerWanted) })
	return background, func() {
		detach()
		stop(nil)
	}
}

// look begins again whenever background work has crossed it, unless its caller already has a page.
func (c *Command) look(ctx context.Context) Outcome {
	paged := false
	c.call.Page = func(ctx context.Context, page protocol.Page) error {
		paged = true
		return c.sink.Page(ctx, page)
	}
	for {
		outcome := c.handle(ctx, c.report)
		if outcome.Err != lock.ErrCrossed || paged {
			return outcome
		}
	}
}
