// Package capacity says how much a queue with a length limit can take without losing a message.
package capacity

import (
	"context"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	// depthAge is how long a count is trusted, since others may publish too.
	depthAge = 100 * time.Millisecond
	// weighPatience is how long the management API gets to tell a queue's bytes.
	weighPatience = mgmt.StatisticsLag + 3*time.Second
)

// Gauge follows what one queue holds. It is for one goroutine.
type Gauge struct {
	queue         *mgmt.Queue
	conn          func(context.Context) (*broker.Conn, error)
	management    *mgmt.Client
	weighsHeaders bool
	fill
}

// fill is what a destination holds: as last measured, plus what was sent since.
type fill struct {
	depth, bytes int64
	measured     time.Time
	weighed      bool      // bytes is known
	largest      int64     // of the messages sent
	watched      time.Time // statistics from before then may miss what it holds
}

// NewGauge returns a Gauge that asks nothing until it is needed. The caller may update the queue's settings.
func NewGauge(queue *mgmt.Queue, conn func(context.Context) (*broker.Conn, error), management *mgmt.Client) *Gauge {
	return &Gauge{queue: queue, conn: conn, management: management, fill: fill{watched: time.Now()}}
}

// Depth is the last count of ready messages, plus those added since.
func (g *Gauge) Depth() int64 { return g.depth }

// Reached reports whether the queue has that many messages ready.
func (g *Gauge) Reached(ctx context.Context, depth int64, settle func()) (bool, error) {
	var err error
	if g.depth >= depth || time.Since(g.measured) > depthAge {
		err = g.measure(ctx, settle)
	}
	return g.depth >= depth, err
}

// Add books a message that was sent to the queue.
func (g *Gauge) Add(m *broker.Message) {
	size := g.weight(m)
	g.depth, g.bytes, g.largest = g.depth+1, g.bytes+size, max(g.largest, size)
}

// FreeBytes is how far the queue is from its limit in bytes. It fails with destination_full if that cannot be told.
func (g *Gauge) FreeBytes(ctx context.Context) (int64, error) {
	if err := g.measure(ctx, func() {}); err != nil {
		return 0, err
	}
	if err := g.weigh(ctx, 0, func() {}); err != nil {
		return 0, err
	}
	return *g.queue.MaxLengthBytes - g.bytes, nil
}

// measure counts the queue's ready messages. settle first lets our own copies arrive.
func (g *Gauge) measure(ctx context.Context, settle func()) error {
	settle()
	conn, err := g.conn(ctx)
	if err != nil {
		return err
	}
	state, err := conn.Count(g.queue.Name)
	if err != nil {
		return err
	}
	g.weighsHeaders = g.queue.MaxLengthBytes != nil && g.queue.Type == mgmt.Quorum && conn.WeighsHeaders()
	depth := int64(state.Messages)
	// Bytes are known only while the queue holds no more than was reckoned with.
	g.weighed = g.weighed && depth <= g.depth
	g.depth, g.measured = depth, time.Now()
	if depth == 0 {
		g.bytes, g.weighed = 0, true
	}
	return nil
}

// Admit fails if m would push another out of the queue, or be one too many.
func (g *Gauge) Admit(ctx context.Context, m *broker.Message, settle func()) error {
	byBytes := g.queue.MaxLengthBytes != nil && g.queue.DropsHead() // a queue that rejects can be left to say so
	if g.queue.MaxLength == nil && !byBytes || g.queue.Type == mgmt.Stream {
		return nil
	}
	tooMany := func() bool { return g.queue.MaxLength != nil && g.depth >= *g.queue.MaxLength }
	tooHeavy := func() bool { return byBytes && (!g.weighed || g.bytes+g.weight(m) > *g.queue.MaxLengthBytes) }
	reckoned := g.depth
	if tooMany() || tooHeavy() || time.Since(g.measured) > depthAge {
		if err := g.measure(ctx, settle); err != nil {
			return err
		}
	}
	if !tooMany() && tooHeavy() && (!g.weighed || g.depth < reckoned) {
		if err := g.weigh(ctx, g.weight(m), settle); err != nil {
			return err
		}
	}
	if tooMany() || tooHeavy() {
		return protocol.Errorf(protocol.CodeDestinationFull, "%q is at its length limit", g.queue.Name).
			WithHint("let it drain and run this again, or have the job wait with max_destination_depth")
	}
	return nil
}

func (g *Gauge) weight(m *broker.Message) int64 {
	if g.weighsHeaders {
		return int64(len(m.Body) + m.MetadataSize())
	}
	return int64(len(m.Body))
}

// weigh learns the queue's bytes. Only the lagging statistics have them, so it waits until they agree with
// the live count, or are newer than the operation and leave a wide margin for what they have not seen.
func (g *Gauge) weigh(ctx context.Context, size int64, settle func()) error {
	for start := time.Now(); g.depth > 0; {
		late := time.Since(start) > weighPatience
		backlog, err := g.management.Backlog(ctx, g.queue.Vhost, g.queue.Name)
		if err != nil {
			return err
		}
		counted := int64(backlog.Ready)
		unseen := max(g.depth-counted, 0)
		estimate := backlog.ReadyBytes + unseen*max(backlog.ReadyBytes/max(counted, 1), size, g.largest)
		margin := counted == g.depth || estimate < *g.queue.MaxLengthBytes/4
		if backlog.Describes(int(g.depth)) || backlog.Since(g.watched) && counted > 0 && margin {
			g.bytes, g.weighed = estimate, true
			return nil
		}
		if late {
			return protocol.Errorf(protocol.CodeDestinationFull, "%q has a limit in bytes, and how near it is cannot be told", g.queue.Name).
				WithHint("let it drain, or give it the overflow setting reject-publish")
		}
		if err := pause.For(ctx, 250*time.Millisecond); err != nil {
			return err
		}
		if err := g.measure(ctx, settle); err != nil {
			return err
		}
	}
	return nil
}
