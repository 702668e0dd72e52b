package reading

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

// Question asks for one page of a selection's matches, and for an account of them all.
type Question struct {
	Selection     protocol.Selection
	Offset, Count int
	// MaxBody, GroupBy and MaxGroups have the defaults that they have in a list and a summary.
	MaxBody   int
	GroupBy   []string
	MaxGroups int
}

// Answer shares its Summary and Histogram with later answers, so those must not be changed.
type Answer struct {
	// Messages are as a list gives them, and also have Requeue.
	Messages                     []protocol.Message
	Total, Matched, FilterErrors int
	Hint                         string
	// Summary's groups have a Where that leaves out the question's own selection.
	Summary   protocol.Summary
	Histogram Histogram
}

// selected is what a selection matched.
type selected struct {
	matches   positions
	counts    protocol.Counts
	histogram Histogram
}

// Ask makes at most one pass over the messages. For another page of the same question it makes none.
func (r *Reading) Ask(ctx context.Context, q Question) (Answer, error) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	found, summary, err := r.account(ctx, q)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{
		Total: r.present.count(), Matched: found.counts.Matched, FilterErrors: found.counts.FilterErrors, Hint: found.counts.Hint,
		Summary: summary, Histogram: found.histogram,
	}
	answer.Messages, err = r.list(ctx, found.matches.page(q.Offset, q.Count), protocol.Selection{}, cmp.Or(q.MaxBody, protocol.DefaultMaxBody))
	return answer, err
}

func (r *Reading) account(ctx context.Context, q Question) (*selected, protocol.Summary, error) {
	content, err := filter.Compile(q.Selection, nil)
	if err != nil {
		return nil, protocol.Summary{}, err
	}
	groups, err := filter.NewSummary(q.GroupBy, q.MaxGroups, protocol.Selection{}, r.decoder())
	if err != nil {
		return nil, protocol.Summary{}, err
	}
	selectionKey := fmt.Sprintf("%#v", q.Selection)
	if content.Needs(groups).Now {
		selectionKey += time.Now().Truncate(time.Minute).String() // paging stays steady for a while, and the answer fresh enough
	}
	summaryKey := fmt.Sprintf("%s %q %d", selectionKey, q.GroupBy, q.MaxGroups)
	found, known := r.selections.Get(selectionKey)
	summary, summarised := r.summaries.Get(summaryKey)
	switch {
	case known && summarised:
		return found, summary, nil
	case known:
		_, err = r.run(ctx, found.matches, pass{summary: groups, act: func(m *match) (bool, error) {
			groups.Add(&m.Message)
			return true, nil
		}})
	default:
		found, err = r.choose(ctx, q.Selection, groups)
	}
	if err != nil {
		return nil, protocol.Summary{}, err
	}
	summary = groups.Result()
	r.selections.Add(selectionKey, found)
	r.summaries.Add(summaryKey, summary)
	return found, summary, nil
}

func (r *Reading) choose(ctx context.Context, selection protocol.Selection, groups *filter.Summary) (found *selected, err error) {
	var times timeline
	found = &selected{}
	found.counts, err = r.run(ctx, r.present, pass{selection: selection, summary: groups, act: func(m *match) (bool, error) {
		found.matches.add(m.position())
		times.add(m.FailedAt())
		groups.Add(&m.Message)
		return true, nil
	}})
	found.histogram = times.histogram()
	return found, err
}

func (r *Reading) list(ctx context.Context, only positions, selection protocol.Selection, maxBody int) (listed []protocol.Message, err error) {
	bodies := r.decoder()
	_, err = r.run(ctx, only, pass{selection: selection, act: withWhole(func(whole *message.Message) error {
		m := whole.Listed(maxBody, bodies)
		m.Requeue = cmp.Or(whole.Obstacle(), protocol.RequeueOK)
		listed = append(listed, m)
		return nil
	})})
	return listed, err
}

func withWhole(use func(*message.Message) error) func(*match) (bool, error) {
	return func(m *match) (bool, error) {
		whole, err := m.whole()
		if err != nil {
			return false, err
		}
		return true, use(whole)
	}
}

// Message gives the first message with that checksum, with all of its body and of its decoded text.
func (r *Reading) Message(ctx context.Context, checksum string) (protocol.Message, error) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	listed, err := r.list(ctx, r.present, protocol.Selection{Checksums: []string{checksum}}, math.MaxInt)
	if err != nil || len(listed) == 0 {
		return protocol.Message{}, cmp.Or[error](err, protocol.Errorf(protocol.CodeMessageNotFound, "this reading of the queue has no such message"))
	}
	return listed[0], nil
}

// Checksums names each match, in order, by the checksum that tells it from every message which differs from it.
func (r *Reading) Checksums(ctx context.Context, selection protocol.Selection) (checksums []string, err error) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	_, err = r.run(ctx, r.present, pass{selection: selection, act: func(m *match) (bool, error) {
		if len(checksums) == plan.MaxMessages {
			return false, protocol.Errorf(protocol.CodeTooLarge, "more than %d messages are selected", plan.MaxMessages).WithHint("narrow the selection")
		}
		_, exact := m.checksums()
		checksums = append(checksums, exact.String())
		return true, nil
	}})
	return checksums, err
}

// Export writes the matches as an export file, and counts them. A slow writer holds nothing else up, and fails if the reading is closed meanwhile.
func (r *Reading) Export(ctx context.Context, selection protocol.Selection, to io.Writer) (int, error) {
	r.mutex.RLock()
	file, blocks, present := r.file, r.blocks, slices.Clone(r.present)
	r.mutex.RUnlock()
	if file == nil {
		return 0, errClosed
	}
	buffered := bufio.NewWriterSize(to, 64<<10)
	p := pass{setup: r.Setup, selection: selection, act: withWhole(func(m *message.Message) error {
		err := archive.Write(buffered, m.Exported())
		_, failed := buffered.Write(nil) // gives an earlier write's error
		return cmp.Or(err, failed)
	})}
	counts, err := p.run(ctx, blocksOf(file, blocks, present))
	if err != nil {
		return 0, err
	}
	return counts.Matched, buffered.Flush()
}
