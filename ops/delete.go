package ops

import (
	"context"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// Delete removes the selected messages.
func (m *Messages) Delete(ctx context.Context, call Call, request protocol.ScanRequest) (protocol.Counts, error) {
	if err := request.Require(); err != nil {
		return protocol.Counts{}, err
	}
	return m.read(ctx, call, request.Selection, request.Run, reading, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		if err := op.willChange(true); err != nil {
			return protocol.Counts{}, err
		}
		if !request.Narrows() {
			return op.scanner.Purge(ctx, op.task)
		}
		op.task.Act = func(context.Context, *message.Message) (scan.Step, error) {
			return scan.Step{Remove: op.task.Removes}, nil
		}
		return op.walk(ctx, op.task)
	})
}
