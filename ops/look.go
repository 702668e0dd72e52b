package ops

import (
	"cmp"
	"context"

	"github.com/warrener/warrener/ops/body"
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

// Listing gathers a list's reply, from a queue or from a saved reading of one.
type Listing struct {
	Messages []protocol.Message
	// Selection is the request's, with the default limit.
	Selection protocol.Selection

	maxBody, bytes int
}

// NewListing returns the empty reply to a request.
func NewListing(request protocol.ListRequest) *Listing {
	if request.Limit == 0 && !request.All {
		request.Limit = max(protocol.DefaultListLimit, len(request.Checksums))
	}
	return &Listing{Messages: []protocol.Message{}, Selection: request.Selection, maxBody: cmp.Or(request.MaxBody, protocol.DefaultMaxBody)}
}

// Add lists a message, unless the reply has no room for it.
func (l *Listing) Add(m *message.Message, bodies *body.Decoder) (fits bool) {
	wire := m.Listed(l.maxBody, bodies)
	if len(l.Messages) == 0 && wire.EncodedSize() > replyBytes {
		wire = m.Listed(replyBytes/16, bodies)
	}
	l.bytes += wire.EncodedSize()
	if l.bytes > replyBytes {
		return false
	}
	l.Messages = append(l.Messages, wire)
	return true
}

// List gives the selected messages, as many as fit in a reply.
func (m *Messages) List(ctx context.Context, call Call, request protocol.ListRequest) (protocol.ListResult, error) {
	listing := NewListing(request)
	counts, err := m.read(ctx, call, listing.Selection, request.Run, reading, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		op.task.Act = func(ctx context.Context, taken *message.Message) (scan.Step, error) {
			if !listing.Add(taken, op.bodies) {
				return scan.Step{}, scan.Stop(protocol.StoppedReplySize)
			}
			err := call.Reserve(ctx, listing.bytes)
			if err != nil {
				listing.Messages = listing.Messages[:len(listing.Messages)-1]
			}
			return scan.Step{}, err
		}
		return op.walk(ctx, op.task)
	})
	return protocol.ListResult{Messages: listing.Messages, Counts: counts}, err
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
		op.task.Act = func(ctx context.Context, taken *message.Message) (scan.Step, error) {
			summary.Add(taken)
			if call.Each != nil {
				call.Each(ctx, taken)
			}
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
			wire := taken.Exported()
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

// NotFound is the error, if any, for a selection that matched nothing.
func NotFound(selection protocol.Selection) error {
	const hint = "list the queue again: the message may have been moved or consumed"
	switch {
	case selection.First != "":
		return protocol.Errorf(protocol.CodeChecksumMismatch, "the first message in the queue does not have that checksum").WithHint(hint)
	case selection.Checksums != nil:
		return protocol.Errorf(protocol.CodeMessageNotFound, "no selected message in the queue has any of those checksums").WithHint(hint)
	}
	return nil
}

// stoppedBy marks counts as cut short by err, if that is set.
func stoppedBy(counts protocol.Counts, err error) (protocol.Counts, error) {
	if err != nil && counts.Begun() {
		counts.Complete, counts.Stopped = false, string(protocol.AsError(err).Code)
	}
	return counts, err
}
