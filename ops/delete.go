package ops

import (
	"context"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// Delete removes the selected messages, each once it is safe in the trash. A permanent delete keeps nothing.
func (m *Messages) Delete(ctx context.Context, call Call, request protocol.DeleteRequest) (protocol.Counts, error) {
	if err := request.Require(); err != nil {
		return protocol.Counts{}, err
	}
	conns := forwarding
	if request.Permanent {
		conns = reading
	}
	return m.read(ctx, call, request.Selection, request.Run, conns, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		if err := op.willChange(true); err != nil {
			return protocol.Counts{}, err
		}
		op.task.Act = func(context.Context, *message.Message) (scan.Step, error) {
			return scan.Step{Remove: op.task.Removes}, nil
		}
		return op.discarding(ctx, request.Permanent, func(ctx context.Context) (protocol.Counts, error) {
			// A purge is far faster than a walk, but cannot name the messages that it takes.
			if request.Permanent && !request.Narrows() && !request.DryRun && call.Plan == nil {
				return scan.Purge(ctx, op.Link, op.task)
			}
			return op.walk(ctx, op.task)
		})
	})
}
