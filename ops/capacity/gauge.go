package capacity

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	// countAge is how long a count is trusted, since others may publish too.
	countAge = 100 * time.Millisecond
	// statisticsAge is how often the statistics are read, and a classic queue's total while there is room.
	statisticsAge = 500 * time.Millisecond
	// managementTime bounds a question to the management API, which holds up publishing.
	managementTime = 5 * time.Second
	// patience is how long a verdict is awaited. Statistics of known age take 11 to 17 seconds by default.
	patience = 25 * time.Second
	// Poll is how often to ask again while there is no room.
	Poll = 20 * time.Millisecond
)

// Gauge follows what one queue holds. It is for one goroutine.
//
// Its methods take a settle function, which waits until every message sent so far has its outcome.
type Gauge struct {
	room
	conn       func(context.Context) (*broker.Conn, error)
	management *mgmt.Client

	looked  time.Time
	backOff time.Time // the management API is left alone until then
	trouble error     // why the last look was incomplete
	planned amount    // what a dry run has found room for
}

// NewGauge returns a Gauge that asks nothing until it is needed. The caller may update the queue's settings.
func NewGauge(queue *mgmt.Queue, conn func(context.Context) (*broker.Conn, error), management *mgmt.Client) *Gauge {
	return &Gauge{room: room{queue: queue}, conn: conn, management: management}
}

// Limited reports whether the queue has a length limit. A stream's limit is only how much history it keeps.
func (g *Gauge) Limited() bool {
	return g.queue.Type != mgmt.Stream && (g.queue.MaxLength != nil || g.queue.MaxLengthBytes != nil)
}

// weighsHeaders reports whether the queue counts more than bodies against a limit in bytes.
func (g *Gauge) weighsHeaders() bool {
	return g.from43 && g.queue.Type == mgmt.Quorum && g.queue.MaxLengthBytes != nil
}

func (g *Gauge) weight(m *broker.Message) int64 {
	if g.weighsHeaders() {
		return int64(len(m.Body) + m.MetadataSize())
	}
	return int64(len(m.Body))
}

// Add books a message that was sent to the queue.
func (g *Gauge) Add(m *broker.Message) { g.add(g.weight(m)) }

// StillFits reports whether the last look is recent and leaves room for m. It does no I/O.
func (g *Gauge) StillFits(m *broker.Message) bool {
	return !g.Limited() || time.Since(g.looked) <= countAge && g.verdict(g.planned.plus(amount{1, g.weight(m)})) == Fits
}

// NeverFits reports whether even the empty queue could not keep m.
// A limit that admits no body at all closes the queue, which is no fault of one message.
func (g *Gauge) NeverFits(m *broker.Message) bool {
	limit, weight := g.queue.MaxLengthBytes, g.weight(m)
	return g.Limited() && limit != nil && weight > *limit && *limit > weight-int64(len(m.Body))
}

// Free is about how many more messages the queue can take, whatever their size.
func (g *Gauge) Free() int64 {
	if !g.Limited() || g.queue.MaxLength == nil {
		return math.MaxInt64
	}
	return *g.queue.MaxLength - g.most.messages
}

// Reached reports whether the queue has that many messages ready.
func (g *Gauge) Reached(ctx context.Context, depth int64, settle func()) (bool, error) {
	var err error
	if g.ready >= depth || time.Since(g.looked) > countAge {
		err = g.look(ctx, false, settle)
	}
	return g.ready >= depth, err
}

// Watch looks at a limited queue to which nothing is being sent, so that what is known of it does not lapse.
func (g *Gauge) Watch(ctx context.Context) error {
	if !g.Limited() {
		return nil
	}
	return g.look(ctx, false, func() {})
}

// Ask says whether m may be sent now.
func (g *Gauge) Ask(ctx context.Context, m *broker.Message, settle func()) (Verdict, error) {
	if g.StillFits(m) {
		return Fits, nil
	}
	g.offered = g.weight(m)
	return g.ask(ctx, func() amount { return amount{1, g.weight(m)} }, settle)
}

// ask takes the addition as a function, since a message's weight depends on the broker, which the first look meets.
func (g *Gauge) ask(ctx context.Context, extra func() amount, settle func()) (Verdict, error) {
	short := g.verdict(g.planned.plus(extra())) != Fits
	if err := g.look(ctx, short, settle); err != nil {
		return Untold, err
	}
	return g.verdict(g.planned.plus(extra())), nil
}

// Await returns once m may be sent. It fails with destination_full if the queue is full, or cannot be shown to have room.
func (g *Gauge) Await(ctx context.Context, m *broker.Message, settle func()) error {
	return g.await(ctx, func() (Verdict, error) { return g.Ask(ctx, m, settle) })
}

func (g *Gauge) await(ctx context.Context, ask func() (Verdict, error)) error {
	var since time.Time
	for {
		verdict, err := ask()
		if err != nil || verdict == Fits {
			return err
		}
		if since.IsZero() {
			since = time.Now()
		}
		if g.Stuck(verdict, time.Since(since)) {
			return g.Explain(verdict)
		}
		if err := pause.For(ctx, Poll); err != nil {
			return err
		}
	}
}

// Stuck reports whether a verdict that has stood for so long is final, short of the queue being drained or mended.
func (g *Gauge) Stuck(verdict Verdict, waited time.Duration) bool {
	noStatistics := g.statistics.Off && g.trouble == nil
	return verdict == Full || verdict == Doubtful && g.estimates || verdict != Watching && noStatistics || waited > patience
}

// Plan is Await and Add for a dry run. It reports whether m would fit after the messages planned before it.
func (g *Gauge) Plan(ctx context.Context, m *broker.Message) (bool, error) {
	g.estimates = true
	err := g.Await(ctx, m, func() {})
	if errors.Is(err, protocol.CodeDestinationFull) {
		return false, nil
	}
	g.planned = g.planned.plus(amount{1, g.weight(m)})
	return err == nil, err
}

// Explain words a verdict other than Fits as an error.
func (g *Gauge) Explain(verdict Verdict) *protocol.Error {
	const orReject = ", or give the queue the overflow setting reject-publish"
	untold := func(why string) *protocol.Error {
		return protocol.Errorf(protocol.CodeDestinationFull, "how near %q is to its length limit cannot be told: %s", g.queue.Name, why)
	}
	switch {
	case verdict == Full || verdict == Watching:
	case g.trouble != nil:
		return untold(g.trouble.Error()).WithHint("run this again once the broker is healthy")
	case g.statistics.Off:
		return untold("that takes the management statistics, which are turned off").
			WithHint("set management_agent.disable_metrics_collector and management.disable_stats to false in RabbitMQ" + orReject)
	case verdict == Untold:
		return untold("the management statistics are not up to date").
			WithHint("check that RabbitMQ's collect_statistics_interval is 5000" + orReject)
	}
	why := ""
	if g.inUse() || g.most.messages > g.ready {
		why = ", counting unacknowledged and delayed messages and the headroom left to its other users"
	}
	hint := "let it drain and run this again, or have the job wait with `max_destination_depth`"
	if verdict == Doubtful && g.consumers > 0 {
		hint += "; a low prefetch on its consumers leaves more room"
	}
	return protocol.Errorf(protocol.CodeDestinationFull, "%q is full or too near its length limit%s", g.queue.Name, why).WithHint("%s", hint)
}
