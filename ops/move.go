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

// forward takes a request that has passed Locate.
func (m *Messages) forward(ctx context.Context, call Call, request protocol.MoveRequest, removes bool) (protocol.Counts, error) {
	far, closeFar, err := m.on(ctx, request.ToBroker)
	if err != nil {
		return protocol.Counts{}, err
	}
	defer closeFar()
	return m.read(ctx, call, request.Selection, request.Run, forwarding, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		if err := op.sendTo(ctx, far, cmp.Or(request.ToVhost, call.Vhost)); err != nil {
			return protocol.Counts{}, err
		}
		t, err := newTransfer(ctx, op, removes, request.Edit, request.Pacing)
		if err != nil {
			return protocol.Counts{}, err
		}
		mover := origin.Mover{Job: call.ID, Crossing: op.target.crossing, Adopts: request.AdoptOrigins, Persists: t.persists()}
		f := &forward{transfer: t, request: request, mover: mover}
		if err := f.checkDestination(ctx); err != nil {
			return protocol.Counts{}, t.to.Blame(err)
		}
		return t.run(ctx, f.act)
	})
}

// forward is a move or a copy.
type forward struct {
	*transfer
	request protocol.MoveRequest
	mover   origin.Mover
	direct  *destination.Address // the way to to_queue with its name as the key
}

// checkDestination comes before a message is taken, and does what can be done without one.
func (f *forward) checkDestination(ctx context.Context) (err error) {
	// Elsewhere nothing has shown yet that the login may publish, and a refusal later would leave a window of messages in doubt.
	r, untried := f.request, f.task.To != nil
	if r.ToExchange != nil {
		err = f.to.CheckExchange(ctx, *r.ToExchange, r.ToRoutingKey)
		if err == nil && untried {
			err = f.to.RehearseExchange(ctx, *r.ToExchange, r.ToRoutingKey)
		}
		return err
	}
	f.direct, err = f.to.ToQueue(ctx, r.ToQueue, r.ToQueue)
	if err == nil && untried {
		err = f.to.RehearseQueue(ctx, r.ToQueue, r.KeepRoutingKey)
	}
	return err
}

func (f *forward) act(ctx context.Context, taken *message.Message) (scan.Step, error) {
	out := taken.Copy()
	if skip, err := f.finish(&out); skip != "" || err != nil {
		return scan.Step{Skip: skip}, err
	}
	if f.removes {
		out.Count(protocol.HeaderMoveCount)
	}
	to, err := f.wayFor(ctx, taken, out)
	if err != nil {
		return scan.Step{}, f.to.Blame(err)
	}
	// Some frameworks record the origin in nothing but the exchange.
	if f.direct != nil && (to != f.direct || taken.Headers["x-death"] == nil && taken.Origin().Failed()) {
		out.RememberExchange(taken.Exchange)
	}
	// A copy of a message that has not failed gets no way home: it would arrive there as a duplicate.
	if f.removes || taken.Origin().Failed() {
		f.mover.Record(&taken.Delivery, taken.Queue, to.Queues, out.Headers)
	} else if f.target.elsewhere() {
		delete(out.Headers, protocol.HeaderMoved)
	}
	origin.LiftImmediateNack(out.Headers)
	if to.MayDeadLetter {
		out.HideDeaths()
	}
	return f.step(ctx, to, taken, out)
}

func (f *forward) wayFor(ctx context.Context, taken *message.Message, out message.Copy) (*destination.Address, error) {
	switch r := &f.request; {
	case r.ToExchange != nil:
		return f.to.ToExchange(ctx, *r.ToExchange, *cmp.Or(r.ToRoutingKey, &taken.RoutingKey), out.Headers)
	case r.KeepRoutingKey:
		return f.to.ToQueue(ctx, r.ToQueue, taken.RoutingKey)
	}
	return f.to.KeepingDeadLetterRoute(ctx, f.direct, taken)
}
