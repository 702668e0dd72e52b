package reading

import (
	"context"
	"iter"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/protocol"
)

// File is an export, or another tool's dump. It is read once, so it answers one question.
type File struct {
	Setup
	Pieces iter.Seq[*archive.Piece]
}

// List is messages.list on the file.
func (f File) List(ctx context.Context, request protocol.ListRequest) (protocol.ListResult, error) {
	listing, bodies := ops.NewListing(request), f.decoder()
	counts, err := f.ask(ctx, pass{selection: listing.Selection, act: func(m *match) (bool, error) {
		whole, err := m.whole()
		return err == nil && listing.Add(whole, bodies), err
	}})
	return protocol.ListResult{Messages: listing.Messages, Counts: counts}, err
}

// Summary is messages.summary on the file.
func (f File) Summary(ctx context.Context, request protocol.SummaryRequest) (protocol.SummaryResult, error) {
	summary, err := filter.NewSummary(request.GroupBy, request.MaxGroups, request.Selection, f.decoder())
	if err != nil {
		return protocol.SummaryResult{}, err
	}
	counts, err := f.ask(ctx, pass{selection: request.Selection, summary: summary, act: func(m *match) (bool, error) {
		summary.Add(&m.Message)
		return true, nil
	}})
	return protocol.SummaryResult{Summary: summary.Result(), Counts: counts}, err
}

func (f File) ask(ctx context.Context, p pass) (protocol.Counts, error) {
	p.setup = f.Setup
	counts, err := p.run(ctx, func(yield func(stretch) bool) {
		for next := range f.Pieces {
			if !yield(piece{next}) {
				return
			}
		}
	})
	if err == nil && counts.Matched == 0 && counts.Complete {
		err = ops.NotFound(p.selection)
	}
	return counts, err
}

type piece struct{ *archive.Piece }

func (p piece) each(reader *protocol.ExportReader, use func(*protocol.Message, stored)) error {
	return p.Each(reader, func(m *protocol.Message, line []byte) { use(m, stored{line: line}) })
}
