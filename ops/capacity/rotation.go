package capacity

import (
	"context"
	"errors"
	"math"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// rotationBytes is about what the headers of a rotation add to a message.
const rotationBytes = 256

// Spare is the room that a queue has for copies that take the place of its own messages.
type Spare struct {
	// Shortage says why the queue cannot be rotated from end to end, and is empty if it can.
	Shortage string

	queue string
	bytes int64 // by which the queue may grow, or MaxInt64 if its headers weigh nothing
}

// ForRotation finds a queue's Spare, before any of its messages is held. It does no I/O for a queue without a length limit.
// It waits for statistics where bytes matter: for a queue that rejects by bytes, and from RabbitMQ 4.3 for a quorum queue.
func ForRotation(ctx context.Context, queue *mgmt.Queue, conn func(context.Context) (*broker.Conn, error), management *mgmt.Client) (*Spare, error) {
	spare, settings := &Spare{queue: queue.Name, bytes: math.MaxInt64}, *queue
	g := NewGauge(&settings, conn, management)
	if !g.Limited() {
		return spare, nil
	}
	connection, err := conn(ctx)
	if err != nil {
		return nil, err
	}
	g.from43 = connection.AtLeast(4, 3)
	if !g.weighsHeaders() {
		// The copy weighs what its original did, so the messages that are not ready make no difference.
		settings.RejectsPublish = true
		if queue.DropsHead() || g.farBelowByteLimit(ctx, connection) {
			settings.MaxLengthBytes = nil
		}
		if !g.Limited() {
			return spare, nil
		}
	}
	g.estimates = settings.RejectsPublish
	growth := func() amount {
		var extra amount
		if queue.RejectsPublish {
			extra.messages = 1 // At its limit, any publisher that was refused may take the place first.
		}
		if g.weighsHeaders() {
			extra.bytes = g.ready * rotationBytes
		}
		return extra
	}
	err = g.await(ctx, func() (Verdict, error) { return g.ask(ctx, growth, func() {}) })
	if errors.Is(err, protocol.CodeDestinationFull) {
		spare.Shortage, err = protocol.AsError(err).Message, nil
	}
	if g.weighsHeaders() && queue.DropsHead() {
		spare.bytes = 0
		if !g.counted.IsZero() {
			spare.bytes = *queue.MaxLengthBytes - g.headroom().bytes - g.most.bytes
		}
	}
	return spare, err
}

// farBelowByteLimit reports whether the queue is under a tenth of its limit, going by the average size in the statistics.
// Those never catch up with a queue that keeps getting messages, and a copy that is rejected after all loses nothing.
func (g *Gauge) farBelowByteLimit(ctx context.Context, conn *broker.Conn) bool {
	if g.queue.MaxLengthBytes == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, managementTime)
	defer cancel()
	statistics, err := g.management.Backlog(ctx, g.queue.Vhost, g.queue.Name)
	if err != nil || statistics.Messages == 0 || statistics.Bytes == 0 {
		return false
	}
	now, err := g.count(conn)
	return err == nil && now.ready*(statistics.Bytes/statistics.Messages+1) < *g.queue.MaxLengthBytes/10
}

// Take makes room for one copy. It fails with destination_full if the copy's headers could push a message out.
func (s *Spare) Take(m *broker.Message) error {
	if s.bytes == math.MaxInt64 {
		return nil
	}
	s.bytes -= int64(m.MetadataSize())
	if s.bytes < 0 {
		return protocol.Errorf(protocol.CodeDestinationFull, "%q is too near its limit in bytes to take a message back", s.queue)
	}
	return nil
}
