package ops

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// Requeue sends the selected messages back to where they failed.
func (m *Messages) Requeue(ctx context.Context, call Call, request protocol.RequeueRequest) (protocol.Counts, error) {
	return m.read(ctx, call, request.Selection, request.Run, forwarding, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		t, err := newTransfer(ctx, op, true, request.Edit, request.Pacing)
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
	out := taken.Copy()
	plan := origin.Retry(&taken.Delivery, taken.Queue, (*amqp.Publishing)(&out))
	if plan.Skip != "" && r.request.ToQueue == "" && !r.editor.Touches(plan.Deadline) {
		return scan.Step{Skip: plan.Skip}, nil
	}
	if skip, err := r.finish(&out); skip != "" || err != nil {
		return scan.Step{Skip: skip}, err
	}
	out.Count(protocol.HeaderRequeueCount)
	to, err := r.home(ctx, plan, out.Headers)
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

var (
	errNoOrigin        = errors.New("no origin")
	errAmbiguousOrigin = errors.New("several queues could be the origin")
)

// home is the way back to where a message failed.
func (r *requeue) home(ctx context.Context, plan origin.Plan, headers amqp.Table) (*destination.Address, error) {
	queue := r.request.ToQueue
	if queue == "" && plan.Origin != nil {
		queue = plan.Origin.Queue
	}
	switch {
	case !plan.Routed && queue == "" && plan.Origin != nil:
		return nil, errAmbiguousOrigin
	case !plan.Routed && (queue == "" || r.request.ViaExchange()):
		return nil, errNoOrigin
	case !plan.Routed:
		return r.to.ToQueue(ctx, queue, queue)
	case r.request.ViaExchange():
		return r.to.ToExchange(ctx, plan.Origin.Exchange, plan.Origin.RoutingKey, headers)
	case queue != "":
		return r.to.ToQueue(ctx, queue, plan.Origin.RoutingKey)
	}
	// The framework recorded the route but not the queue.
	routed, err := r.to.Router.Route(ctx, plan.Origin.Exchange, plan.Origin.RoutingKey, headers)
	switch {
	case err != nil:
		return nil, err
	case len(routed.Queues) > 1 || routed.Uncertain != "":
		return nil, errAmbiguousOrigin
	case len(routed.Queues) == 0:
		return nil, protocol.CodeQueueNotFound
	}
	return r.to.ToQueue(ctx, routed.Queues[0], plan.Origin.RoutingKey)
}

// skip turns what is wrong with one message's origin into a reason to leave it. Other errors end the requeue.
func (r *requeue) skip(err error) (scan.Step, error) {
	var reason string
	switch {
	case errors.Is(err, errNoOrigin):
		reason = protocol.SkippedNoOrigin
	case errors.Is(err, errAmbiguousOrigin):
		reason = protocol.SkippedAmbiguousOrigin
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
