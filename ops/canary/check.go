package canary

import (
	"context"
	"errors"
	"maps"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Look reads a queue from its front up to the first match, and leaves every message in it.
type Look func(ctx context.Context, queue string, matches func(*message.Message) bool) (protocol.Counts, error)

func (w *Watch) checkAll(ctx context.Context, queues []*watched) error {
	for _, queue := range queues {
		if err := w.check(ctx, queue); err != nil {
			return err
		}
	}
	return nil
}

// check fails unless the queue surely has no trial copy. Other dead letters may arrive too, so a changed count only calls for a look.
func (w *Watch) check(ctx context.Context, queue *watched) error {
	state, err := w.count(ctx, queue.Name)
	if err != nil {
		return unchecked(ctx, queue.Name, err.Error())
	}
	queue.tally(state, nil)
	intact := w.intact(queue, state)
	mayLackLeader := queue.Type == mgmt.Quorum && state.Messages == 0
	unchanged := intact && state.Messages == queue.before
	switch {
	case state.Consumers > 0 && queue != w.source && queue.Type != mgmt.Stream:
		return unchecked(ctx, queue.Name, "it has gained a consumer")
	case queue.RejectsPublish && queue.MaxLength != nil && int64(state.Messages) >= *queue.MaxLength && state.Messages <= queue.before:
		return unchecked(ctx, queue.Name, "it is full, and so would have refused one")
	case unchanged && queue.MessageTTL == nil && !mayLackLeader:
		return nil
	}
	counts, err := w.look(ctx, queue.Name, w.recogniser(queue, intact))
	switch {
	case counts.Matched > 0:
		return Bounced(queue.Name)
	case unchanged && errors.Is(err, protocol.CodeUnsupportedQueue):
		return nil // A look there is not free, and every count has shown the queue as it was.
	case err != nil:
		return unchecked(ctx, queue.Name, err.Error())
	case !counts.Complete:
		return unchecked(ctx, queue.Name, "the look stopped early ("+counts.Stopped+")")
	}
	return nil
}

// intact reports whether the queue still has every message that it had, so that new ones are behind those.
func (w *Watch) intact(queue *watched, now amqp.Queue) bool {
	mayHaveDropped := queue.DropsHead() && (queue.MaxLengthBytes != nil || int64(now.Messages) >= *queue.MaxLength)
	mayHaveExpired := w.fleeting(queue) || queue.fell
	return now.Consumers == 0 && queue.Type != mgmt.Stream && queue.DelayedRetry == nil && !mayHaveDropped && !mayHaveExpired
}

// recogniser matches the trial copies in one pass over a queue. One that has lost the job's header must also
// be new there, since an older message may resemble it. intact says that no older message has left the queue.
func (w *Watch) recogniser(queue *watched, intact bool) func(*message.Message) bool {
	position, originals := 0, maps.Clone(queue.originals)
	return func(m *message.Message) bool {
		position++
		switch {
		case mentions(m, w.job):
			return true
		case intact && position <= queue.settled && m.Priority == 0 && queue.MaxPriority == 0, !w.resembles(m):
			return false
		case intact && position > queue.before:
			return true
		case originals[m.Checksum()] > 0:
			originals[m.Checksum()]--
			return false
		}
		// Its place tells nothing, but the time of its failure may. That is in whole seconds.
		from := m.Origin()
		return from == nil || from.Time == nil || from.Time.After(w.began.Add(-2*time.Second))
	}
}

// Bounced is the error for a trial copy that was found in a queue.
func Bounced(queue string) error {
	return protocol.Errorf(protocol.CodeBounced, "a canary message failed again, and is in %q", queue).
		WithHint("the cause of the failures is still there; the other messages were not sent")
}

func unchecked(ctx context.Context, queue, why string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return protocol.Errorf(protocol.CodeBounced, "a canary message may have failed into %q, which could not be checked: %s", queue, why).
		WithHint("the other messages were not sent; " + byHand)
}
