package agent

import (
	"context"
	"sync"

	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/topology"
	"github.com/warrener/warrener/protocol"
)

// handler serves one row of the method table.
type handler struct {
	spec   *protocol.Spec
	decode func(protocol.Codec, []byte) (request any, err error)
	run    func(context.Context, *command) outcome
}

func (a *Agent) bindHandlers() map[*protocol.Spec]handler {
	reader := topology.Reader{Management: a.management, Pool: a.pool, Names: a.names}
	handlers := map[*protocol.Spec]handler{}
	for _, h := range []handler{
		bind(protocol.Ping, a.ping),
		bind(protocol.Describe, a.describe),

		bind(protocol.QueuesList, reader.Queues),
		bind(protocol.ExchangesList, reader.Exchanges),
		bind(protocol.BindingsList, reader.Bindings),
		bind(protocol.RoutesExplain, reader.Explain),

		bind(protocol.MessagesList, a.messages.List),
		bind(protocol.MessagesSummary, a.messages.Summary),
		bind(protocol.MessagesRequeue, a.messages.Requeue),
		bind(protocol.MessagesMove, a.messages.Move),
		bind(protocol.MessagesCopy, a.messages.Copy),
		bind(protocol.MessagesDelete, a.messages.Delete),
		bind(protocol.MessagesExport, a.messages.Export),
		bind(protocol.MessagesPublish, a.messages.Publish),

		bindCommand(protocol.JobsList, a.jobs.list),
		bindCommand(protocol.JobsGet, a.jobs.get),
		bindCommand(protocol.JobsCancel, a.jobs.cancel),

		bind(protocol.ShipStatus, a.shipStatus),
		bind(protocol.ShipPause, onTransport(a.ship.Pause)),
		bind(protocol.ShipResume, onTransport(a.ship.Resume)),

		a.bindAPI(protocol.APIGet),
		a.bindAPI(protocol.APIPut),
		a.bindAPI(protocol.APIPost),
		a.bindAPI(protocol.APIDelete),
	} {
		handlers[h.spec] = h
	}
	return handlers
}

// bind gives a method its handler. The compiler checks that their types agree.
func bind[Req, Res any](method protocol.Method[Req, Res], do func(context.Context, ops.Call, Req) (Res, error)) handler {
	return bindCommand(method, func(ctx context.Context, c *command, request Req) (Res, error) { return do(ctx, c.call, request) })
}

// bindCommand is bind for a handler that must know its caller.
func bindCommand[Req, Res any](method protocol.Method[Req, Res], do func(context.Context, *command, Req) (Res, error)) handler {
	return handler{
		spec: method.Spec,
		decode: func(codec protocol.Codec, body []byte) (any, error) {
			var request Req
			if err := codec.Decode(body, &request); err != nil {
				return nil, err
			}
			return request, nil
		},
		run: func(ctx context.Context, c *command) outcome {
			result, err := do(ctx, c, c.request.(Req))
			return outcomeOf(&result, err)
		},
	}
}

// outcomeOf takes a pointer to a result, so that the outcome's counts are those that get encoded.
func outcomeOf(result any, err error) outcome {
	o := outcome{result: result}
	if counted, ok := result.(interface{ Tally() *protocol.Counts }); ok && counted.Tally().Begun() {
		o.counts = counted.Tally()
	}
	if err != nil {
		if o.err = protocol.AsError(err); o.counts == nil {
			o.result = nil
		}
	}
	return o
}

func (a *Agent) ping(context.Context, ops.Call, protocol.Scope) (protocol.PingResult, error) {
	return protocol.PingResult{Version: protocol.Version, Instance: a.instance}, nil
}

var descriptions = sync.OnceValues(protocol.Descriptions)

func (a *Agent) describe(ctx context.Context, call ops.Call, scope protocol.Scope) (protocol.DescribeResult, error) {
	identity, _ := a.ping(ctx, call, scope)
	methods, err := descriptions()
	return protocol.DescribeResult{PingResult: identity, Methods: methods}, err
}

func (a *Agent) shipStatus(ctx context.Context, _ ops.Call, _ protocol.Scope) (protocol.ShipResult, error) {
	return a.ship.Status(ctx)
}

func onTransport(do func(context.Context, string) (protocol.Transport, error)) func(context.Context, ops.Call, protocol.Scope) (protocol.Transport, error) {
	return func(ctx context.Context, call ops.Call, _ protocol.Scope) (protocol.Transport, error) {
		return do(ctx, call.Target)
	}
}
