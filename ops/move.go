package ops

import (
	"cmp"
	"context"

	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// Move sends the selected messages to a queue or an exchange, and removes each once its copy is confirmed.
func (m *Messages) Move(ctx context.Context, call Call, request protocol.MoveRequest) (protocol.Counts, error) {
	return m.forward(ctx, call, request, true)
}

// Copy sends the selected messages to a queue or an exchange, and keeps them.
func (m *Messages) Copy(ctx context.Context, call Call, request protocol.MoveRequest) (protocol.Counts, error) {
	return m.forward(ctx, call, request, false)
}

func (m *Messages) forward(ctx context.Context, call Call, request protocol.MoveRequest, removes bool) (protocol.Counts, error) {
	return m.read(ctx, call, request.Selection, request.Run, forwarding, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		t, err := newTransfer(ctx, op, removes, request.Edit, request.Pacing)
		if err != nil {
			return protocol.Counts{}, err
		}
		// The destination is checked before a message is taken, as far as that can be done without one.
		var fixed *destination.Address
		if request.ToExchange == nil {
			fixed, err = t.to.ToQueue(ctx, request.ToQueue, request.ToQueue)
		} else {
			err = t.to.CheckExchange(ctx, *request.ToExchange, request.ToRoutingKey)
		}
		if err != nil {
			return protocol.Counts{}, err
		}
		mover := origin.Mover{Job: call.ID}
		return t.run(ctx, func(ctx context.Context, taken *message.Message) (scan.Step, error) {
			out := taken.Copy()
			if skip, err := t.finish(&out); skip != "" || err != nil {
				return scan.Step{Skip: skip}, err
			}
			if removes {
				out.Count(protocol.HeaderMoveCount)
			}
			var to *destination.Address
			var err error
			if fixed == nil {
				to, err = t.to.ToExchange(ctx, *request.ToExchange, *cmp.Or(request.ToRoutingKey, &taken.RoutingKey), out.Headers)
			} else {
				to, err = t.to.KeepingDeadLetterRoute(ctx, fixed, taken)
			}
			if err != nil {
				return scan.Step{}, err
			}
			// Some frameworks record the origin in nothing but the exchange.
			if fixed != nil && (to != fixed || taken.Headers["x-death"] == nil && taken.Origin().Failed()) {
				out.RememberExchange(taken.Exchange)
			}
			// A copy of a message that has not failed gets no way home: it would arrive there as a duplicate.
			if removes || taken.Origin().Failed() {
				mover.Record(&taken.Delivery, taken.Queue, to.Queues, out.Headers)
			}
			origin.LiftImmediateNack(out.Headers)
			if to.MayDeadLetter {
				out.HideDeaths()
			}
			return t.step(ctx, to, taken, out)
		})
	})
}
