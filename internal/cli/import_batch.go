package cli

import (
	"iter"
	"slices"
	"sync"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/protocol"
)

// A batch stays well under a command's limits on messages and bytes, and within that on values.
const (
	batchMessages = 2000
	batchBytes    = 1_800_000
	batchValues   = protocol.MaxCommandValues - 100 // the rest is for the other parameters
)

// entries reads the whole input, from its start each time.
type entries = iter.Seq2[archive.Entry, error]

// batch is the messages of one command, or else the entry that could not be read.
type batch struct {
	messages []protocol.Message
	places   []archive.Place
	losses   []archive.Loss // each once
	bytes    int
	values   int
	err      error
}

func (b *batch) add(entry archive.Entry, m protocol.Message, loss archive.Loss) {
	b.messages, b.places, b.bytes = append(b.messages, m), append(b.places, entry.Place), b.bytes+entry.Size
	b.values += m.Values()
	b.losses = withLosses(b.losses, loss)
}

func withLosses(known []archive.Loss, more ...archive.Loss) []archive.Loss {
	for _, loss := range more {
		if loss != "" && !slices.Contains(known, loss) {
			known = append(known, loss)
		}
	}
	return known
}

func (f *importFlags) batches(input entries) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		var b batch
		for entry, err := range input {
			if err == nil && f.startsAfter(entry.Place) {
				continue
			}
			var m protocol.Message
			var loss archive.Loss
			if err == nil {
				m, loss, err = entry.Decode()
			}
			if len(b.places) > 0 && (err != nil || len(b.places) == batchMessages || b.bytes+entry.Size > batchBytes || b.values+m.Values() > batchValues) {
				if !yield(b) {
					return
				}
				b = batch{}
			}
			if err != nil {
				yield(batch{places: []archive.Place{entry.Place}, err: err})
				return
			}
			b.add(entry, m, loss)
		}
		if len(b.places) > 0 {
			yield(b)
		}
	}
}

func (f *importFlags) startsAfter(place archive.Place) bool {
	return place.Number < f.FromMessage || place.Line > 0 && place.Line < f.FromLine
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
