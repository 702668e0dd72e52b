package ops

import (
	"cmp"
	"context"
	"math"

	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

const (
	// pageBytes is the size at which an export's page is sent.
	pageBytes = 1 << 20
	// replyBytes leaves room for the counts.
	replyBytes = protocol.MaxReplyBytes - 64<<10
)

// List gives the selected messages, as many as fit in a reply.
func (m *Messages) List(ctx context.Context, call Call, request protocol.ListRequest) (protocol.ListResult, error) {
	if request.Limit == 0 && !request.All {
		request.Limit = max(protocol.DefaultListLimit, len(request.Checksums))
	}
	messages, bytes := []protocol.Message{}, 0
	counts, err := m.read(ctx, call, request.Selection, request.Run, reading, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		op.task.Act = func(ctx context.Context, taken *message.Message) (scan.Step, error) {
			wire := taken.Listed(cmp.Or(request.MaxBody, protocol.DefaultMaxBody), op.bodies)
			if len(messages) == 0 && wire.EncodedSize() > replyBytes {
				wire = taken.Listed(replyBytes/16, op.bodies)
			}
			bytes += wire.EncodedSize()
			if bytes > replyBytes {
				return scan.Step{}, scan.Stop(protocol.StoppedReplySize)
			}
			if err := call.Reserve(ctx, bytes); err != nil {
				return scan.Step{}, err
			}
			messages = append(messages, wire)
			return scan.Step{}, nil
		}
		return op.walk(ctx, op.task)
	})
	return protocol.ListResult{Messages: messages, Counts: counts}, err
}

// Summary counts the selected messages by kind.
func (m *Messages) Summary(ctx context.Context, call Call, request protocol.SummaryRequest) (protocol.SummaryResult, error) {
	var result protocol.SummaryResult
	request.Protocol = protocolForGroups(request.Run, request.GroupBy)
	counts, err := m.read(ctx, call, request.Selection, request.Run, reading, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		summary, err := filter.NewSummary(request.GroupBy, request.MaxGroups, request.Selection, op.bodies)
		if err != nil {
			return protocol.Counts{}, err
		}
		defer func() { result.Summary = summary.Result() }()
		op.task.CountsOnly = true
		op.task.Act = func(_ context.Context, taken *message.Message) (scan.Step, error) {
			summary.Add(taken)
			return scan.Step{}, nil
		}
		return op.walk(ctx, op.task)
	})
	result.Counts = counts
	return result, err
}

// Export sends the selected messages whole, in pages. One that no reply can hold is skipped.
func (m *Messages) Export(ctx context.Context, call Call, request protocol.ScanRequest) (protocol.Counts, error) {
	var page protocol.Page
	bytes := 0
	send := func(ctx context.Context) error {
		full := page
		page, bytes = (protocol.Page{}), 0
		if len(full.Messages) == 0 {
			return nil
		}
		return call.Page(ctx, full)
	}
	return m.read(ctx, call, request.Selection, request.Run, reading, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		op.task.Copies = true
		op.task.Act = func(ctx context.Context, taken *message.Message) (scan.Step, error) {
			wire := taken.Wire(math.MaxInt)
			size := wire.EncodedSize()
			if size > replyBytes {
				return scan.Step{Skip: protocol.SkippedTooLarge}, nil
			}
			if bytes+size > pageBytes {
				if err := send(ctx); err != nil {
					return scan.Step{}, err
				}
			}
			page.Messages, bytes = append(page.Messages, wire), bytes+size
			return scan.Step{}, nil
		}
		counts, err := op.walk(ctx, op.task)
		if err == nil {
			err = send(ctx)
		}
		return stoppedBy(counts, err)
	})
}

// stoppedBy marks counts as cut short by err, if that is set.
func stoppedBy(counts protocol.Counts, err error) (protocol.Counts, error) {
	if err != nil && counts.Begun() {
		counts.Complete, counts.Stopped = false, string(protocol.AsError(err).Code)
	}
	return counts, err
}
