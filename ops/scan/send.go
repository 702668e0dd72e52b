package scan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

func (w *walk) sendCopy(e *entry, why purpose, step Step) {
	w.copies++
	if w.Pace != nil {
		w.Pace.Sent(step)
	}
	w.publish(e, why, step.Copy)
}

// rotate republishes m to its own queue, with mark as its x-warrener-job.
func (w *walk) rotate(e *entry, m *message.Message, mark string) {
	if e.message = nil; e.fragile {
		e.message = m // it gets a second try before it is released
	}
	rotated, err := w.Outlet.Rotated(w.grace, m)
	if err != nil {
		w.hold(e)
		w.rotationFailed(e, err)
		return
	}
	rotated.Headers[protocol.HeaderJob] = mark
	w.publish(e, rotating, rotated)
}

// ErrUnpublishable is the error of an Outlet for a message that the broker would not take, while it takes others.
var ErrUnpublishable = errors.New("its headers or its size are past the broker's limits")

func (w *walk) rotationFailed(e *entry, cause error) {
	if !e.fragile && errors.Is(cause, ErrUnpublishable) {
		return // it is held instead, and does not block the rest
	}
	if errors.Is(cause, protocol.CodeBrokerUnavailable) {
		w.halt(cause)
		return
	}
	w.halt(protocol.Errorf(protocol.CodeUnsupportedQueue, "a message could not be rotated to the back of %q: %v", w.Source.Name, cause).
		WithHint("it was left in the queue; mend the cause before reading the queue again"))
}

// rotateHeld rotates, in their order, the retained messages that pick accepts. No lane may be live.
func (w *walk) rotateHeld(pick func(*entry) bool) {
	for _, l := range slices.Clone(w.lanes) {
		for _, e := range l.open {
			if e.state == held && e.message != nil && pick(e) && !l.channel.IsClosed() {
				w.rotate(e, e.message, w.Mark)
			}
		}
		w.settle()
		w.commit(l)
	}
}

func (w *walk) publish(e *entry, why purpose, m *broker.Message) {
	w.send(e, why)
	if err := w.openPublisher(); err != nil {
		w.conclude(e, broker.Rejected, err)
		return
	}
	for w.publisher != nil && w.publisher.Full() {
		w.awaitOutcome()
	}
	if w.publisher == nil {
		w.conclude(e, broker.Rejected, context.Cause(w.grace))
	} else if err := w.publisher.Publish(w.grace, *m, e); err != nil {
		w.conclude(e, broker.Unknown, err)
	}
}

func (w *walk) openPublisher() error {
	if w.publisher != nil && w.publisher.Broken() {
		w.settle()
		w.closePublisher() // what is still to be rotated gets a new one
	}
	if w.publisher != nil {
		return nil
	}
	if w.grace.Err() != nil {
		return context.Cause(w.grace)
	}
	conn, err := w.Outlet.Conn(w.grace)
	if err != nil {
		return err
	}
	publisher, err := broker.NewPublisher[*entry](conn)
	if err == nil {
		w.publisher = publisher
	}
	return err
}

// closePublisher gives up on the outcomes that are still pending.
func (w *walk) closePublisher() {
	if w.publisher == nil {
		return
	}
	w.publisher.Close()
	for w.publisher.Pending() > 0 {
		e, outcome, _ := w.publisher.Wait(context.Background()) // closing has ended every wait
		w.conclude(e, outcome, nil)
	}
	w.publisher = nil
}

func (w *walk) unconfirmed() int {
	if w.publisher == nil {
		return 0
	}
	return w.publisher.Pending()
}

func (w *walk) outcomeReady() <-chan struct{} {
	if w.publisher == nil {
		return nil
	}
	return w.publisher.Ready()
}

// collect takes the outcomes that are known.
func (w *walk) collect() {
	for w.publisher != nil {
		e, outcome, ok := w.publisher.Next()
		if !ok {
			return
		}
		w.conclude(e, outcome, nil)
	}
}

func (w *walk) awaitOutcome() {
	e, outcome, err := w.publisher.Wait(w.grace)
	if err != nil {
		w.closePublisher()
		return
	}
	w.conclude(e, outcome, nil)
}

// settle waits for the outcome of every copy.
func (w *walk) settle() {
	for w.unconfirmed() > 0 {
		w.awaitOutcome()
	}
}

// conclude books a copy's outcome, and stops the walk if that calls for it.
// cause is set where the copy failed before the broker could judge it.
func (w *walk) conclude(e *entry, outcome broker.Outcome, cause error) {
	w.resolve(e, outcome)
	if outcome == broker.Confirmed {
		e.message = nil
		return
	}
	if outcome == broker.Unknown && cause == nil {
		cause = w.publisher.Err()
	}
	switch {
	case e.purpose == rotating && outcome == broker.TooLarge:
		w.rotationFailed(e, ErrUnpublishable)
	case e.purpose == rotating:
		w.rotationFailed(e, cmp.Or(cause, errNotTakenBack))
	case cause != nil:
		w.halt(cause)
	case outcome == broker.TooLarge:
		w.counts.Skipped[protocol.SkippedTooLarge]++
	case outcome == broker.Returned && e.ifReturned != "":
		w.counts.Skipped[e.ifReturned]++
	default:
		w.stop(Refusal(outcome, e.queues))
	}
}

var errNotTakenBack = errors.New("the queue did not accept it, and may be full")

// Refusal is the error for a copy that the broker returned or rejected on its way to queues.
func Refusal(outcome broker.Outcome, queues []string) error {
	if outcome == broker.TooLarge {
		return protocol.Errorf(protocol.CodeTooLarge, "a message is larger than RabbitMQ's max_message_size")
	}
	if outcome == broker.Returned {
		return protocol.Errorf(protocol.CodeUnroutable, "RabbitMQ returned a message: it reached no queue").
			WithHint("check that the destination still exists and is bound")
	}
	return protocol.Errorf(protocol.CodeDestinationFull, "RabbitMQ rejected a message for %q", queues).
		WithHint("the queue is at its length limit or unavailable; let it drain, then run this again")
}
