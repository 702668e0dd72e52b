package capacity

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Spare is the room that a queue has for copies that take the place of its own messages.
type Spare struct {
	// Shortage says why the queue cannot be rotated from end to end, and is empty if it can.
	Shortage string

	queue string
	bytes int64 // by which the queue may grow
}

// ForRotation finds a queue's Spare, before any of its messages is held.
func ForRotation(ctx context.Context, queue *mgmt.Queue, conn func(context.Context) (*broker.Conn, error), management *mgmt.Client) (*Spare, error) {
	spare, g := &Spare{queue: queue.Name, bytes: math.MaxInt64}, NewGauge(queue, conn, management)
	full := false
	var err error
	if queue.MaxLength != nil {
		full, err = g.Reached(ctx, *queue.MaxLength, func() {})
	}
	if err == nil && queue.MaxLengthBytes != nil && queue.Type == mgmt.Quorum {
		var free int64
		free, err = g.FreeBytes(ctx)
		full = full || free <= 0
		if g.weighsHeaders {
			spare.bytes = free
		}
	}
	if full {
		spare.Shortage = fmt.Sprintf("%q is at its length limit", queue.Name)
	}
	if errors.Is(err, protocol.CodeDestinationFull) {
		err = nil
	}
	return spare, err
}

// Take makes room for one copy. It fails with destination_full if the copy's headers could push a message out.
func (s *Spare) Take(m *broker.Message) error {
	s.bytes -= int64(m.MetadataSize())
	if s.bytes < 0 {
		return protocol.Errorf(protocol.CodeDestinationFull, "%q is too near its limit in bytes to take a message back", s.queue)
	}
	return nil
}
