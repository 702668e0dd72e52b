package scan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const progressEvery = 250 * time.Millisecond

// walk is one run of a Task. One goroutine owns it.
type walk struct {
	Task
	ledger
	lap
	evidence
	outlook
	fallback
	outbox
	source   source
	selector *selector
	keeper   keeper
	sizes    sizeEstimate
	scanner  *Scanner
	share    *share

	wire   wire
	home   home
	reader reader
	lanes  []*lane // those still open, oldest first
	// failedLanes are closed, and held examined messages then.
	failedLanes []*lane
	aside       *asideQueue // nil until it is needed

	ctx context.Context
	// grace outlasts ctx, for settling what is in flight.
	grace    context.Context
	endGrace func()

	lastPaced Step // the last that the Pace was asked about
	reported  time.Time
}

// lap is how far a walk has come through the messages that its queue had at the start.
type lap struct {
	began          time.Time
	otherConsumers int
	useGet         bool

	depth int // how many messages the walk covers
	seen  int // how many of those it has examined
	// owed is how many of those it had to rotate before their turn, and so will meet again.
	owed int
	// cameBack counts the deliveries that are not among those: its own copies, messages met again, and new ones.
	cameBack int
	// unrotatable has the examined messages that it had to release before its end, and so will meet again.
	unrotatable map[protocol.Checksum]int
	// lowestClass and highestClass bound the priority classes of the messages examined.
	lowestClass, highestClass int
	// hiddenArrivals says that messages may have arrived without making the queue longer.
	hiddenArrivals bool

	rotating bool // it has begun to rotate for the budget, and so goes on to the end
	yielding bool // it has held messages too long for its pace, and is giving them back
	lapOver  bool // no message from the start is left to draw
	halted   bool // nothing more is drawn, not even to finish rotating

	// stopped says why matches are no longer looked for, short of the selection's end.
	stopped string
	err     error
}

func newWalk(ctx context.Context, scanner *Scanner, task Task, wire wire, home home, reader reader, state amqp.Queue) *walk {
	w := &walk{
		Task: task, ledger: ledger{counts: protocol.NewCounts()}, source: newSource(task.Source, reader.AtLeast),
		selector: newSelector(task.Selection), scanner: scanner, wire: wire, home: home, reader: reader, ctx: ctx,
	}
	w.lap = lap{began: time.Now(), otherConsumers: state.Consumers, useGet: w.source.needsGet(), unrotatable: map[protocol.Checksum]int{}}
	w.keeper = keeper{home: home, source: &w.source, deadLettering: map[string]*mgmt.Queue{}}
	w.far.link = task.To
	w.released = map[uint64]int{}
	w.cover(state.Messages)
	grace, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() { time.AfterFunc(destination.SettleGrace, func() { cancel(context.Cause(ctx)) }) })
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
		w.readQueue()
		w.protectHeld()
		w.hiddenArrivals = w.mayBeOvertaken() && w.hasHiddenArrivals()
	}
	w.closePublishers()
	w.release()
	w.share.release()
	w.bringBack()
	w.conclude()
	w.rememberEvidence()
	return w.counts, w.err
}

func (w *walk) readQueue() {
	if w.Rotation != RotateNever && (w.selector.picky() || !w.Removes) {
		w.check(w.keeper.weigh(w.ctx))
	}
	if w.depth == 0 && w.otherConsumers == 0 && w.source.Type == mgmt.Quorum && !w.source.SingleActiveConsumer {
		w.verifyEmpty()
	}
	w.readLanes()
	w.awaitDelayed()
}

// readLanes reads lane after lane until nothing more is wanted.
func (w *walk) readLanes() {
	for w.wantsMore() && w.awaitPace() || w.owesRedraw() {
		w.readLane()
		w.fallOver()
	}
}

func (w *walk) readLane() {
	if w.peeksNext() {
		w.readBatch()
	} else if lane := w.openLane(); lane != nil {
		w.work(lane)
		w.retire(lane)
		if w.turning {
			w.turn(lane)
		}
	}
	if w.yielding {
		w.letGo()
	}
}

// selecting reports whether the next message could be a match.
func (w *walk) selecting() bool { return w.stopped == "" && !w.selector.satisfied() }

// wantsMore reports whether the next message has to be drawn.
func (w *walk) wantsMore() bool {
	return !w.halted && !w.lapOver && w.seen < w.depth && (w.selecting() || w.rotating || w.source.readsToEnd)
}

// stop ends the search for matches. A lap that has begun to rotate still goes on.
func (w *walk) stop(err error) {
	if reason, ok := errors.AsType[Stop](err); ok {
		if !w.source.readsToEnd || w.rotating || !w.selector.satisfied() {
			w.stopped = cmp.Or(w.stopped, string(reason))
		}
		return
	}
	if w.ctx.Err() != nil {
		err = context.Cause(w.ctx)
	} else if errors.Is(err, amqp.ErrClosed) {
		err = cmp.Or(w.reader.Err(), err)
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

// check halts the walk if err is set.
func (w *walk) check(err error) {
	if err != nil {
		w.halt(err)
	}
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
	if !w.paced() && w.held.messages > 0 && w.heldFor() > w.source.longestHold() && w.wantsMore() {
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
