package agent

import (
	"context"

	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/bulk"
	"github.com/warrener/warrener/protocol"
)

// MaxWork is how many commands one caller may have at work.
const MaxWork = maxWork

// FillLargeReplies takes every place for a large reply in the lane of spec, until release is called.
func (a *Agent) FillLargeReplies(ctx context.Context, spec *protocol.Spec) (release func()) {
	var tickets [maxLargeReplies]*bulk.Ticket
	for i := range tickets {
		tickets[i] = a.admission.laneOf(spec).large.Ticket()
		_ = bulk.Need(tickets[i].Attach(ctx), bulk.Small+1)
	}
	return func() {
		for _, ticket := range tickets {
			ticket.Release()
		}
	}
}

func (a *Agent) Handles(spec *protocol.Spec) bool { return a.handlers[spec].run != nil }

// BreakDelete gives messages.delete a handler that panics.
func (a *Agent) BreakDelete() {
	a.handlers[protocol.MessagesDelete.Spec] = bind(protocol.MessagesDelete,
		func(context.Context, ops.Call, protocol.ScanRequest) (protocol.Counts, error) { panic("broken") })
}
