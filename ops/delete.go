package ops

import (
	"context"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// Delete removes the selected messages.
func (m *Messages) Delete(ctx context.Context, call Call, request protocol.DeleteRequest) (protocol.Counts, error) {
	if err := request.Require(); err != nil {
		return protocol.Counts{}, err
	}
	return m.read(ctx, call, request.Selection, request.Run, reading, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		if err := op.willChange(true); err != nil {
			return protocol.Counts{}, err
		}
		// A purge is far faster than a walk, but cannot name the messages that it takes.
		if !request.Narrows() && !request.DryRun && call.Plan == nil {
			return scan.Purge(ctx, op.Link, op.task)
		}
		op.task.Act = func(context.Context, *message.Message) (scan.Step, error) {
			return scan.Step{Remove: op.task.Removes}, nil
		}
		return op.walk(ctx, op.task)
	})
}
