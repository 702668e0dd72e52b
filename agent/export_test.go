package agent

import (
	"context"

	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/protocol"
)

// MaxWork is how many commands one caller may have at work.
const MaxWork = maxWork

func (a *Agent) Handles(spec *protocol.Spec) bool { return a.handlers[spec].run != nil }

// BreakDelete gives messages.delete a handler that panics.
func (a *Agent) BreakDelete() {
	a.handlers[protocol.MessagesDelete.Spec] = bind(protocol.MessagesDelete,
		func(context.Context, ops.Call, protocol.ScanRequest) (protocol.Counts, error) { panic("broken") })
}
