package reading

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// A stretch is some neighbouring messages, which one goroutine decodes.
type stretch interface {
	// Size is about how many bytes that takes.
	Size() int
	// each calls use with each message, in order. It may leave out what the reader's Parts do not name.
	each(reader *protocol.ExportReader, use func(*protocol.Message, stored)) error
	// Release says that nothing refers to what is stored any more.
	Release()
}

// stored is where the rest of a partly decoded message is.
type stored struct {
	line []byte // nil if the message is whole
	// block and index are set for a message of a Reading.
	block *openBlock
	index int
}

// match is a message that a selection has picked. It has only the parts that the question needs.
type match struct {
	message.Message
	stored
	finder *origin.Finder
}

// whole is the message with all its parts.
func (m *match) whole() (*message.Message, error) {
	if m.line == nil {
		return &m.Message, nil
	}
	saved, err := m.decode()
	whole := &message.Message{}
	whole.Restore(&saved, m.finder)
	return whole, err
}

func (s stored) decode() (saved protocol.Message, err error) {
	_, err = new(protocol.ExportReader).Read(s.line, &saved)
	if err == nil && s.block != nil {
		saved.Body, err = s.block.body(s.index)
	}
	return saved, err
}

// sifted is what a filter made of a stretch.
type sifted struct {
	stretch  stretch
	weight   int64
	done     chan struct{}
	verdicts []verdict // one for each message
	kept     []match   // one for each verdict but passedOver
	hint     string
	err      error
}

type verdict uint8

const (
	passedOver verdict = iota
	matched
	failed
)

// pass puts one question to stretches. Decoding and filtering run on every core, and act sees the matches in order.
type pass struct {
	setup     Setup
	selection protocol.Selection
	// summary, unless nil, is what act adds to, so its expressions too decide what is decoded.
	summary *filter.Summary
	// act may not keep the match. It reports false if it has no room for this one, which ends the selection.
	act func(*match) (fits bool, err error)
}

const (
	maxWorkers = 8
	// maxBytesUnderWay bounds the stretches that have been read and not yet acted on. A larger one goes alone.
	maxBytesUnderWay = 4 << 20
)

var spareMatches = sync.Pool{New: func() any { return new([]match) }}

func (p *pass) run(ctx context.Context, stretches iter.Seq[stretch]) (protocol.Counts, error) {
	picker, err := newPicker(p.selection)
	if err != nil {
		return protocol.Counts{}, err
	}
	filters := make([]*filter.Filter, min(runtime.GOMAXPROCS(0), maxWorkers))
	for i := range filters {
		if filters[i], err = filter.Compile(p.selection, p.setup.decoder()); err != nil {
			return protocol.Counts{}, err
		}
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Once the selection is used up, the rest is only counted.
	filtering, stopFiltering := context.WithCancel(ctx)
	defer stopFiltering()

	room, work, inOrder := semaphore.NewWeighted(maxBytesUnderWay), make(chan *sifted, 4*len(filters)), make(chan *sifted, 4*len(filters))
	running.Go(func() {
		defer close(work)
		defer close(inOrder)
		for next := range stretches {
			s := &sifted{stretch: next, weight: int64(min(next.Size(), maxBytesUnderWay)), done: make(chan struct{})}
			if room.Acquire(ctx, s.weight) != nil {
				return
			}
			select {
			case inOrder <- s:
				work <- s
			case <-ctx.Done():
				return
			}
		}
	})
	for _, content := range filters {
		running.Go(func() { p.sift(filtering, content, work) })
	}
	for s := range inOrder {
		<-s.done
		if err := cmp.Or(cancelled(ctx), s.err); err != nil {
			return protocol.Counts{}, err
		}
		if err := picker.pick(s, p.act); err != nil {
			return protocol.Counts{}, err
		}
		if picker.satisfied() {
			stopFiltering()
		}
		clear(s.kept)
		spareMatches.Put(new(s.kept[:0]))
		s.stretch.Release()
		room.Release(s.weight)
	}
	return picker.result(), cancelled(ctx)
}

func cancelled(ctx context.Context) error {
	if ctx.Err() != nil {
		return protocol.Errorf(protocol.CodeCancelled, "cancelled")
	}
	return nil
}

// sift decodes and filters stretches until there are no more.
func (p *pass) sift(filtering context.Context, content *filter.Filter, work <-chan *sifted) {
	reader, finder := &protocol.ExportReader{Parts: content.Needs(p.summary)}, p.setup.finder()
	byChecksum := p.selection.First != "" || p.selection.Checksums != nil
	var m match
	for s := range work {
		s.kept = *spareMatches.Get().(*[]match)
		counting := filtering.Err() != nil
		if counting {
			reader.Parts = &filter.Needs{}
		}
		err := s.stretch.each(reader, func(saved *protocol.Message, where stored) {
			outcome := passedOver
			if !counting {
				m.Restore(saved, finder)
				m.stored, m.finder = where, finder
				outcome = p.judge(filtering, content, &m)
			}
			s.verdicts = append(s.verdicts, outcome)
			if outcome == passedOver {
				return
			}
			if byChecksum {
				s.err = cmp.Or(s.err, m.learnChecksum())
			}
			s.kept = append(s.kept, m)
		})
		s.hint, s.err = content.Hint(), cmp.Or(s.err, err)
		close(s.done)
	}
}

func (p *pass) judge(ctx context.Context, content *filter.Filter, m *match) verdict {
	if !p.selection.Filters() {
		return matched
	}
	switch matches, err := content.Match(ctx, &m.Message); {
	case err != nil:
		return failed
	case matches:
		return matched
	}
	return passedOver
}

// learnChecksum works the checksum out afresh for a message of a file, which may have been edited, or written
// by a release whose checksums covered less. A Reading has its own from the queue.
func (m *match) learnChecksum() error {
	if m.block != nil {
		return nil
	}
	whole, err := m.whole()
	m.Message, m.line = *whole, nil
	m.Checksum()
	return err
}

// checksums are the message's checksum, and the one that also covers what only AMQP 1.0 carries.
func (m *match) checksums() (plain, exact protocol.Checksum) {
	if m.block != nil {
		return m.block.checksums(m.index)
	}
	return m.Checksum(), m.Identity()
}
