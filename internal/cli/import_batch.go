package cli

import (
	"errors"
	"iter"
	"sync"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/protocol"
)

// A batch stays well under a command's limits on messages and bytes, and within that on values.
const (
	batchMessages = 2000
	batchBytes    = 4_000_000
	batchValues   = protocol.MaxCommandValues - 100 // the rest is for the other parameters
)

// A batch is the messages of one command, or else the one that could not be read.
type batch []archive.Saved

func batches(input iter.Seq[archive.Saved]) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		var b batch
		bytes, values := 0, 0
		for saved := range input {
			saved.Message = toPublish(saved.Message)
			more := saved.Message.Values()
			if len(b) > 0 && (len(b) == batchMessages || bytes+saved.Size > batchBytes || values+more > batchValues || saved.Err != nil) {
				if !yield(b) {
					return
				}
				b, bytes, values = nil, 0, 0
			}
			b, bytes, values = append(b, saved), bytes+saved.Size, values+more
			if saved.Err != nil {
				break
			}
		}
		if len(b) > 0 {
			yield(b)
		}
	}
}

func (b batch) messages() []protocol.Message {
	messages := make([]protocol.Message, len(b))
	for i := range b {
		messages[i] = b[i].Message
	}
	return messages
}

func (b batch) bytes() (sum int) {
	for i := range b {
		sum += b[i].Size
	}
	return sum
}

// halver sends batches to a broker whose max_message_size, which it does not tell, may be less than a batch.
type halver struct {
	publish func(batch) (protocol.Counts, error)
	limit   int // half the bytes of the last batch that was refused, or 0
}

// send stops at the first failure, and gives the part of b that met it with that part's counts.
func (h *halver) send(b batch) (failed batch, counts protocol.Counts, err error) {
	if len(b) == 1 || h.limit == 0 || b.bytes() <= h.limit {
		counts, err = h.publish(b)
		if len(b) == 1 || counts.Begun() || !errors.Is(err, protocol.CodeTooLarge) {
			return b, counts, err
		}
		h.limit = b.bytes() / 2
	}
	failed, counts, err = h.send(b[:len(b)/2])
	if err != nil {
		return failed, counts, err
	}
	return h.send(b[len(b)/2:])
}

// toPublish leaves out what only describes a message, and would fill a command.
func toPublish(m protocol.Message) protocol.Message {
	bare := protocol.Message{Exchange: m.Exchange, RoutingKey: m.RoutingKey, Properties: m.Properties, Headers: m.Headers, Body: m.Body}
	if m.AMQP10 != nil {
		bare.AMQP10 = &protocol.AMQP10{Sections: m.AMQP10.Sections}
	}
	return bare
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
