package ops

import (
	"cmp"
	"context"
	"errors"

	"github.com/warrener/warrener/ops/message"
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
		var fixed *address
		if request.ToExchange == nil {
			fixed, err = op.toQueue(ctx, request.ToQueue, request.ToQueue)
		} else {
			err = op.checkExchange(ctx, *request.ToExchange, request.ToRoutingKey)
		}
		if err != nil {
			return protocol.Counts{}, err
		}
		return t.run(ctx, func(ctx context.Context, taken *message.Message) (scan.Step, error) {
			out := taken.Copy()
			t.finish(&out)
			if removes {
				out.Count(protocol.HeaderMoveCount)
			}
			var to *address
			var err error
			if fixed == nil {
				to, err = op.toExchange(ctx, *request.ToExchange, *cmp.Or(request.ToRoutingKey, &taken.RoutingKey), out.Headers)
			} else {
				to, err = op.moveAddress(ctx, fixed, taken)
			}
			if err != nil {
				return scan.Step{}, err
			}
			// Some frameworks record the origin in nothing but the exchange.
			if fixed != nil && (to != fixed || taken.Headers["x-death"] == nil && taken.Origin() != nil) {
				out.RememberExchange(taken.Exchange)
			}
			if to.mayDeadLetter {
				out.HideDeaths()
			}
			return t.step(to, taken, out), nil
		})
	})
}

// moveAddress is the way for m to the queue that direct leads to. It is direct, unless the queue's
// dead-letter exchange would drop a message with that key, and not with one that m has had.
func (o *outlet) moveAddress(ctx context.Context, direct *address, m *message.Message) (*address, error) {
	d := o.destinations[direct.key]
	if d.DeadLetterExchange == nil || d.DeadLetterRoutingKey != nil {
		return direct, nil
	}
	keys := []string{direct.key, m.RoutingKey}
	if m.Origin() != nil {
		keys = append(keys, m.Origin().RoutingKey)
	}
	for _, key := range keys {
		switch routed, err := o.router.Route(ctx, *d.DeadLetterExchange, key, m.Headers); {
		case errors.Is(err, protocol.CodeExchangeNotFound) || len(routed.Queues) > 0 && key == direct.key:
			return direct, nil
		case err != nil:
			return nil, err
		case len(routed.Queues) > 0:
			return o.toQueue(ctx, direct.key, key)
		}
	}
	return direct, nil
}
