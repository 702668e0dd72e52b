package scan

import (
	"cmp"
	"context"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// sendCopy publishes the copy of m that Act has made.
func (w *walk) sendCopy(e *entry, m *message.Message, why purpose, step Step) {
	e.message, e.queues, e.ifReturned = m, step.Queues, step.IfReturned
	if w.Pace != nil {
		w.Pace.Sent(step.Copy, step.Queues)
	}
	w.publish(e, why, step.Copy)
}

func (w *walk) publish(e *entry, why purpose, m *broker.Message) {
	w.send(e, why)
	if err := w.openPublisher(); err != nil {
		w.takeOutcome(e, broker.Rejected, err)
		return
	}
	for w.publisher != nil && w.publisher.Full() {
		w.awaitOutcome()
	}
	if w.publisher == nil {
		w.takeOutcome(e, broker.Rejected, context.Cause(w.grace))
	} else if err := w.publisher.Publish(w.grace, *m, e); err != nil {
		w.takeOutcome(e, broker.Unknown, err)
	}
}

func (w *walk) openPublisher() error {
	if w.publisher != nil && w.publisher.Broken() {
		w.settle()
		w.closePublisher() // What is still to be rotated gets a new one.
	}
	if w.publisher != nil {
		return nil
	}
	if w.grace.Err() != nil {
		return context.Cause(w.grace)
	}
	publisher, err := w.wire.publisher(w.grace)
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
		e, outcome, _ := w.publisher.Wait(context.Background()) // Closing has ended every wait.
		w.takeOutcome(e, outcome, nil)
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
		w.takeOutcome(e, outcome, nil)
	}
}

func (w *walk) awaitOutcome() {
	e, outcome, err := w.publisher.Wait(w.grace)
	if err != nil {
		w.closePublisher()
		return
	}
	w.takeOutcome(e, outcome, nil)
}

// settle waits for the outcome of every copy.
func (w *walk) settle() {
	for w.unconfirmed() > 0 {
		w.awaitOutcome()
	}
}

// takeOutcome books a copy's outcome, and stops the walk if that calls for it.
// cause is set where the copy failed before the broker could judge it.
func (w *walk) takeOutcome(e *entry, outcome broker.Outcome, cause error) {
	w.resolve(e, outcome)
	if e.purpose == settingAside && (outcome == broker.Confirmed || outcome == broker.Unknown) {
		w.aside.holds++
	}
	if outcome == broker.Confirmed {
		if e.purpose.forwards() {
			w.acted(e.message)
		}
		e.message = nil
		return
	}
	if outcome == broker.Unknown && cause == nil {
		cause = w.publisher.Err()
	}
	switch {
	case !e.purpose.forwards() && outcome == broker.TooLarge:
		w.notRepublished(errUnpublishable)
	case !e.purpose.forwards():
		w.notRepublished(cmp.Or(cause, errNotTakenBack))
	case cause != nil:
		w.halt(cause)
	case outcome == broker.TooLarge:
		w.skip(protocol.SkippedTooLarge)
	case outcome == broker.Returned && e.ifReturned != "":
		w.skip(e.ifReturned)
	default:
		w.stop(Refusal(outcome, e.queues))
	}
}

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
