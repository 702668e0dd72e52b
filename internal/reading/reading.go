// Package reading answers questions about a queue's messages with no broker: from an export file,
// or from a private copy that the console has taken. Filters, summaries and lists are those of package ops.
package reading

import (
	"context"
	"iter"
	"os"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/warrener/warrener/protocol"
)

// Reading is a queue's messages as an export gave them. They are in a temporary file that no other user can open,
// and that goes with the process however that ends. In memory there are a few bits for each. It is safe for concurrent use.
type Reading struct {
	Setup

	mutex   sync.RWMutex
	file    *os.File // nil once closed
	blocks  []block
	writer  blockWriter
	present positions // all but the forgotten

	selections *lru.Cache[string, *selected]
	summaries  *lru.Cache[string, protocol.Summary]
}

// remembered is how many selections, and how many summaries, a reading keeps the answers for.
const remembered = 16

var errClosed = protocol.Errorf(protocol.CodeCancelled, "this reading has been discarded").WithHint("read the queue again")

// New returns an empty reading.
func New(setup Setup) (*Reading, error) {
	file, err := privateFile()
	if err != nil {
		return nil, diskError(err)
	}
	r := &Reading{Setup: setup, file: file}
	r.selections, _ = lru.New[string, *selected](remembered) // only a size below 1 is an error
	r.summaries, _ = lru.New[string, protocol.Summary](remembered)
	return r, nil
}

// Add appends a page of an export.
func (r *Reading) Add(page protocol.Page) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.file == nil {
		return errClosed
	}
	r.dropAnswers()
	for i, m := range page.Messages {
		if err := r.writer.add(m); err != nil {
			r.writer = blockWriter{}
			return err
		}
		if r.writer.size() < blockBytes && i < len(page.Messages)-1 {
			continue
		}
		if err := r.closeBlock(); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reading) closeBlock() error {
	var last block
	if len(r.blocks) > 0 {
		last = r.blocks[len(r.blocks)-1]
	}
	next, err := r.writer.flush(r.file, last)
	if err != nil || next.listing+next.bodies > 2*blockBytes {
		r.writer = blockWriter{} // lets go of a large message's memory
	}
	if err != nil {
		return err
	}
	r.blocks = append(r.blocks, next)
	for i := range next.count {
		r.present.add(next.first + i)
	}
	return nil
}

func (r *Reading) dropAnswers() {
	r.selections.Purge()
	r.summaries.Purge()
}

// Len is how many messages the reading has.
func (r *Reading) Len() int {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	return r.present.count()
}

// Close waits for the questions under way, and frees the disk.
func (r *Reading) Close() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.file == nil {
		return nil
	}
	file := r.file
	r.file, r.blocks, r.present, r.writer = nil, nil, nil, blockWriter{}
	r.dropAnswers()
	return file.Close()
}

// Forget drops one message for each checksum, as a job that removed them all did from the queue.
// If the reading lacks any of them, it changes nothing and reports false.
func (r *Reading) Forget(ctx context.Context, checksums []string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var removed positions
	_, err := r.run(ctx, r.present, pass{selection: protocol.Selection{Checksums: checksums}, act: func(m *match) (bool, error) {
		removed.add(m.position())
		return true, nil
	}})
	if err != nil || removed.count() != len(checksums) {
		return false
	}
	r.present.remove(removed)
	r.dropAnswers()
	return true
}

func (m *match) position() int { return m.block.first + m.index }

// run makes a pass over some of the messages. The caller holds the mutex.
func (r *Reading) run(ctx context.Context, only positions, p pass) (protocol.Counts, error) {
	if r.file == nil {
		return protocol.Counts{}, errClosed
	}
	p.setup = r.Setup
	return p.run(ctx, blocksOf(r.file, r.blocks, only))
}

// blocksOf gives the blocks that have any of those messages.
func blocksOf(file *os.File, blocks []block, only positions) iter.Seq[stretch] {
	return func(yield func(stretch) bool) {
		next := -1
		for _, b := range blocks {
			if next < b.first {
				next = only.next(b.first)
			}
			if next < b.first+b.count && !yield(&openBlock{block: b, file: file, only: only}) {
				return
			}
		}
	}
}
