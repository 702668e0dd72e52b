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
	p := &w.near
	if w.To != nil && why.forwards() {
		p = &w.far
	}
	if p.publisher != nil && p.Broken() {
		doubted := w.counts.InDoubt
		w.drain(p)
		w.shut(p)
		// On a new connection it would overtake the copies that were lost, so it shares their fate. A rotation has to go on.
		if why.forwards() && w.counts.InDoubt > doubted && w.err != nil {
			w.takeOutcome(e, broker.Unknown, w.err)
			return
		}
	}
	if err := w.open(p); err != nil {
		w.takeOutcome(e, broker.Rejected, p.blame(err))
		return
	}
	for p.publisher != nil && p.Full() {
		w.awaitOutcome(p)
	}
	if p.publisher == nil {
		w.takeOutcome(e, broker.Rejected, context.Cause(w.grace))
	} else if err := p.Publish(w.grace, *m, e); err != nil {
		w.takeOutcome(e, broker.Unknown, p.blame(err))
	}
}

func (w *walk) open(p *pipeline) error {
	if p.publisher != nil {
		return nil
	}
	if w.grace.Err() != nil {
		return context.Cause(w.grace)
	}
	publisher, err := w.wire.publisher(w.grace, p.link)
	if err == nil {
		p.publisher = publisher
	}
	return err
}

// shut gives up on the outcomes that are still pending.
func (w *walk) shut(p *pipeline) {
	if p.publisher == nil {
		return
	}
	p.Close()
	for p.Pending() > 0 {
		e, outcome, _ := p.Wait(context.Background()) // Closing has ended every wait.
		w.takeOutcome(e, outcome, p.cause(outcome))
	}
	p.publisher = nil
}

func (w *walk) closePublishers() {
	w.shut(&w.far)
	w.shut(&w.near)
}

// collect takes the outcomes that are known.
func (w *walk) collect() {
	for _, p := range [...]*pipeline{&w.far, &w.near} {
		for p.publisher != nil {
			e, outcome, ok := p.Next()
			if !ok {
				break
			}
			w.takeOutcome(e, outcome, p.cause(outcome))
		}
	}
	w.sendBackups()
}

// sendBackups is apart from takeOutcome, because publishing takes outcomes too and a later backup would overtake.
func (w *walk) sendBackups() {
	for len(w.backups) > 0 {
		e := w.backups[0]
		backup := e.backup
		w.backups, e.backup = w.backups[1:], nil
		w.publish(e, backingUp, backup)
	}
}

func (w *walk) awaitOutcome(p *pipeline) {
	e, outcome, err := p.Wait(w.grace)
	if err != nil {
		w.shut(p)
		return
	}
	w.takeOutcome(e, outcome, p.cause(outcome))
}

func (w *walk) drain(p *pipeline) {
	for p.pending() > 0 {
		w.awaitOutcome(p)
	}
}

// settle waits for the outcome of every copy.
func (w *walk) settle() {
	for w.unconfirmed() > 0 {
		w.sendBackups()
		w.flush()
		w.drain(&w.far)
		w.drain(&w.near)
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
		if e.purpose.forwards() || e.purpose == backingUp && !e.forwarded {
			w.acted(e.message)
		}
		if e.state == sending && e.forwarded {
			w.backups = append(w.backups, e)
		} else {
			e.message = nil
		}
		return
	}
	e.backup = nil
	keeps := !e.purpose.forwards() && e.purpose != backingUp
	switch {
	case keeps && outcome == broker.TooLarge:
		w.notRepublished(errUnpublishable)
	case keeps:
		w.notRepublished(cmp.Or(cause, errNotTakenBack))
	case cause != nil:
		w.halt(cause)
	case outcome == broker.TooLarge && !e.forwarded:
		w.skip(protocol.SkippedTooLarge)
	case e.purpose == backingUp:
		w.stop(Refusal(outcome, []string{w.BackupQueue}))
	case outcome == broker.Returned && e.ifReturned != "":
		w.skip(e.ifReturned)
	default:
		w.stop(w.far.blame(Refusal(outcome, e.queues)))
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
