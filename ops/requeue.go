package ops

import (
	"cmp"
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// Requeue sends the selected messages back to where they failed. Nothing can leave a stream, so one is replayed.
func (m *Messages) Requeue(ctx context.Context, call Call, request protocol.RequeueRequest) (protocol.Counts, error) {
	return m.read(ctx, call, request.Selection, request.Run, forwarding, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		t, err := newTransfer(ctx, op, op.source.Type != mgmt.Stream, request.Edit, request.Pacing)
		if err == nil && request.ToQueue != "" {
			_, err = t.to.ToQueue(ctx, request.ToQueue, request.ToQueue)
		}
		if err != nil {
			return protocol.Counts{}, err
		}
		r := &requeue{transfer: t, request: request}
		counts, err := t.run(ctx, r.act)
		if err == nil && counts.Matched > 0 && counts.Skipped[protocol.SkippedForbidden] == counts.Matched {
			err = r.forbidden
		}
		return counts, err
	})
}

type requeue struct {
	*transfer
	request   protocol.RequeueRequest
	forbidden error // the last refusal of an origin
}

func (r *requeue) act(ctx context.Context, taken *message.Message) (scan.Step, error) {
	out, plan := taken.Retry()
	if plan.Skip != "" && r.request.ToQueue == "" && !r.editsDeadline(plan.Deadline) {
		return scan.Step{Skip: plan.Skip}, nil
	}
	if skip, err := r.finish(&out); skip != "" || err != nil {
		return scan.Step{Skip: skip}, err
	}
	out.Count(protocol.HeaderRequeueCount)
	queue, skip := r.home(taken.Finder, plan, out.Headers)
	if skip != "" {
		return scan.Step{Skip: skip}, nil
	}
	to, err := r.wayTo(ctx, queue, plan, out.Headers)
	if err != nil {
		return r.skip(err)
	}
	// An empty one stays, or a later rotation would fill in the dead-letter exchange.
	if to.Exchange != "" && out.Headers[protocol.HeaderOriginalExchange] == to.Exchange {
		delete(out.Headers, protocol.HeaderOriginalExchange)
	}
	step, err := r.step(ctx, to, taken, out)
	step.IfReturned = protocol.SkippedUnreachable
	return step, err
}

// editsDeadline reports whether the command changes the part of a message that holds its deadline.
func (r *requeue) editsDeadline(deadline string) bool {
	if deadline == origin.DeadlineInBody {
		return r.editor.ChangesBody()
	}
	return r.editor.Touches(deadline)
}

// home is the queue to send a message to, or the reason to skip it. A way through the exchange needs no queue.
func (r *requeue) home(finder *origin.Finder, plan origin.Plan, headers amqp.Table) (queue, skip string) {
	if r.request.ToQueue != "" || r.request.ViaExchange() && plan.Routed {
		return r.request.ToQueue, ""
	}
	queue, skip = finder.Home(plan, headers)
	if r.request.ViaExchange() {
		return "", cmp.Or(skip, protocol.SkippedNoOrigin)
	}
	return queue, skip
}

// wayTo keeps the routing key with which the message failed, where that is known.
func (r *requeue) wayTo(ctx context.Context, queue string, plan origin.Plan, headers amqp.Table) (*destination.Address, error) {
	switch {
	case r.request.ViaExchange():
		return r.to.ToExchange(ctx, plan.Origin.Exchange, plan.Origin.RoutingKey, headers)
	case plan.Routed:
		return r.to.ToQueue(ctx, queue, plan.Origin.RoutingKey)
	}
	return r.to.ToQueue(ctx, queue, queue)
}

// skip turns what is wrong with one message's origin into a reason to leave it. Other errors end the requeue.
func (r *requeue) skip(err error) (scan.Step, error) {
	var reason string
	switch {
	case errors.Is(err, protocol.CodeQueueNotFound), errors.Is(err, protocol.CodeExchangeNotFound):
		reason = protocol.SkippedOriginMissing
	case errors.Is(err, protocol.CodeUnroutable), errors.Is(err, protocol.CodeUnsupportedQueue), errors.Is(err, protocol.CodeBadRequest):
		reason = protocol.SkippedUnreachable
	case errors.Is(err, protocol.CodeForbidden):
		reason, r.forbidden = protocol.SkippedForbidden, err
	default:
		return scan.Step{}, err
	}
	return scan.Step{Skip: reason}, nil
}
