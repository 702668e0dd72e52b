package scan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	progressEvery = 250 * time.Millisecond
	// defaultConsumerTimeout is the broker's, where the queue does not set one.
	defaultConsumerTimeout = 30 * time.Minute
)

// walk is one run of a Task. One goroutine owns it.
type walk struct {
	Task
	ledger
	scanner  *Scanner
	selector *selector
	share    *share
	conn     *broker.Conn

	ctx context.Context
	// grace outlasts ctx, for settling what is in flight.
	grace    context.Context
	endGrace func()

	publisher *broker.Publisher[*entry]
	lanes     []*lane // those still open, oldest first
	useGet    bool
	consumers int // others on the queue at the start

	depth    int     // messages that the walk covers
	seen     int     // of those
	owed     int     // of those, rotated before their turn
	returned int     // own copies that came back, and new messages that came before owed ones
	copies   int     // sent by Act
	bodySize float64 // a moving average
	lastStep Step    // the last that the Pace was asked about

	rotating bool // for the budget, so to the end of the lap
	lapOver  bool // no message from the start is left to draw
	yielding bool // undecided deliveries are going back to the queue

	stopped  string // why matches are no longer looked for, short of the selection's end
	halted   bool   // nothing more is drawn, not even to finish the lap
	err      error
	reported time.Time
}

func newWalk(ctx context.Context, scanner *Scanner, task Task, conn *broker.Conn, state amqp.Queue) *walk {
	w := &walk{
		Task: task, ledger: ledger{counts: protocol.NewCounts()}, scanner: scanner, selector: newSelector(task.Selection),
		conn: conn, ctx: ctx, useGet: needsGet(&task.Source), consumers: state.Consumers,
	}
	w.cover(state.Messages)
	grace, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() { time.AfterFunc(SettleGrace, func() { cancel(context.Cause(ctx)) }) })
	w.grace, w.endGrace = grace, func() { unwatch(); cancel(nil) }
	return w
}

// cover sets how many messages the queue had at the start.
func (w *walk) cover(total int) {
	w.counts.Total, w.depth = total, total
	if w.Depth > 0 {
		w.depth = min(w.depth, w.Depth)
	}
	if w.Selection.Head {
		w.depth = min(w.depth, 1)
	}
}

func (w *walk) run() (protocol.Counts, error) {
	w.report()
	if w.streaming() {
		w.readStream()
	} else {
		w.lap()
	}
	w.closePublisher()
	w.release()
	if w.conn.Unreadable() {
		w.err = protocol.Errorf(protocol.CodeUnsupportedQueue,
			"a message in %q cannot be read over AMQP 0-9-1, and its delivery closed the connection (%v)", w.Source.Name, w.conn.Err()).
			WithHint("its headers are too large or too deeply nested; take it out with another client")
		w.scanner.quarantine.add(&w.Source, w.counts.Total-w.counts.Removed, "the last read met a message that closed the connection")
	}
	if w.err != nil {
		w.stopped = string(protocol.AsError(w.err).Code)
	}
	w.counts.Complete, w.counts.Stopped = w.stopped == "", w.stopped
	return w.counts, w.err
}

// lap reads lane after lane until nothing more is wanted.
func (w *walk) lap() {
	if w.depth == 0 && w.consumers == 0 && w.Source.Type == mgmt.Quorum && !w.Source.SingleActiveConsumer {
		w.verifyEmpty()
	}
	for w.wantsMore() && w.awaitPace() {
		w.readLane()
	}
	fragile := func(e *entry) bool { return e.fragile }
	w.rotateHeld(fragile)
	if slices.ContainsFunc(w.lanes, func(l *lane) bool { return slices.ContainsFunc(l.open, fragile) }) {
		w.scanner.quarantine.add(&w.Source, w.counts.Total-w.counts.Removed, "the last read could not rotate a message that was short of deliveries")
	}
}

func (w *walk) readLane() {
	if lane := w.openLane(); lane != nil {
		w.work(lane)
		w.retire(lane)
	}
	if w.yielding {
		w.letGo()
	}
}

// verifyEmpty tries one basic.get, which needs a leader: without one a quorum queue is counted as empty.
func (w *walk) verifyEmpty() {
	w.depth, w.useGet = 1, true
	w.readLane()
	if w.depth, w.useGet = w.seen, false; w.halted || w.lapOver {
		return
	}
	state, err := w.conn.Count(w.Source.Name)
	w.check(err)
	w.cover(state.Messages + w.seen)
}

// selecting reports whether the next message could be a match.
func (w *walk) selecting() bool {
	return w.stopped == "" && w.selector.left != 0 && (w.MaxCopies == 0 || w.copies < w.MaxCopies)
}

// wantsMore reports whether the next message has to be drawn.
func (w *walk) wantsMore() bool {
	return !w.halted && !w.lapOver && w.seen < w.depth && (w.selecting() || w.rotating)
}

// stop ends the search for matches. A lap that has begun to rotate still goes on.
func (w *walk) stop(err error) {
	if reason, ok := errors.AsType[Stop](err); ok {
		w.stopped = cmp.Or(w.stopped, string(reason))
		return
	}
	if w.ctx.Err() != nil {
		err = context.Cause(w.ctx)
	} else if errors.Is(err, amqp.ErrClosed) {
		err = cmp.Or(w.conn.Err(), err)
	}
	if w.err == nil {
		w.err = broker.Explain(err)
	}
	w.stopped = cmp.Or(w.stopped, string(protocol.AsError(w.err).Code))
}

// halt ends the walk as soon as what is drawn is settled.
func (w *walk) halt(err error) {
	w.stop(err)
	w.halted = true
}

// watch notices what does not come with a message: the end of the context, and time passing.
func (w *walk) watch() {
	if w.ctx.Err() != nil && w.wantsMore() {
		w.halt(context.Cause(w.ctx))
	}
	if time.Since(w.reported) < progressEvery {
		return
	}
	w.report()
	timeout := *cmp.Or(w.Source.ConsumerTimeout, new(defaultConsumerTimeout))
	if !w.paced() && w.held.messages > 0 && w.heldFor() > timeout/2 && w.wantsMore() {
		w.halt(Stop(protocol.StoppedHoldTime))
	}
}

// heldFor is at least the age of the oldest unacknowledged delivery.
func (w *walk) heldFor() time.Duration {
	if len(w.lanes) == 0 {
		return 0
	}
	return time.Since(w.lanes[0].opened)
}

func (w *walk) report() {
	w.reported = time.Now()
	w.share.report(w.unacked)
	if w.Progress != nil {
		counts := w.counts
		counts.Skipped, counts.Destinations = maps.Clone(counts.Skipped), maps.Clone(counts.Destinations)
		w.Progress(counts)
	}
}
