package cli

import (
	"iter"
	"os"
	"sync"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/protocol"
)

// A batch stays under a command's limits on bytes and on values, of which a line holds at most one for every two bytes.
const (
	batchMessages = 2000
	batchBytes    = 1_800_000
)

// batch is the messages of one command, or else the line that could not be read.
type batch struct {
	messages []protocol.Message
	numbers  []int // of the lines
	bytes    int
	err      error
}

func (f *importFlags) batches(file *os.File) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		var b batch
		for line, err := range archive.Entries(file) {
			if err == nil && line.Line < f.FromLine {
				continue
			}
			var m protocol.Message
			if err == nil {
				m, err = line.Message()
			}
			if len(b.numbers) > 0 && (err != nil || len(b.numbers) == batchMessages || b.bytes+line.Size() > batchBytes) {
				if !yield(b) {
					return
				}
				b = batch{}
			}
			if err != nil {
				yield(batch{numbers: []int{line.Line}, err: err})
				return
			}
			b.messages, b.numbers, b.bytes = append(b.messages, m), append(b.numbers, line.Line), b.bytes+line.Size()
		}
		if len(b.numbers) > 0 {
			yield(b)
		}
	}
}

// readAhead works out each value on another goroutine while the one before it is in use.
func readAhead[Value any](values iter.Seq[Value]) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		ready, stop := make(chan Value), make(chan struct{})
		var producer sync.WaitGroup
		defer producer.Wait()
		defer close(stop)
		producer.Go(func() {
			defer close(ready)
			for value := range values {
				select {
				case ready <- value:
				case <-stop:
					return
				}
			}
		})
		for value := range ready {
			if !yield(value) {
				return
			}
		}
	}
}
