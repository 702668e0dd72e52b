package service

import (
	"context"
	"slices"
	"sync"

	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/topology"
	"github.com/warrener/warrener/protocol"
)

// handler serves one row of the method table.
type handler struct {
	spec   *protocol.Spec
	decode func(protocol.Codec, []byte) (request any, err error)
	run    func(context.Context, *Command) Outcome
}

func (s *Service) bindHandlers() map[*protocol.Spec]handler {
	messages, transports := s.config.Messages, s.config.Ship
	handlers := map[*protocol.Spec]handler{}
	for _, h := range []handler{
		bind(protocol.Ping, s.ping),
		bind(protocol.Describe, s.describe),

		bind(protocol.QueuesList, onTopology(s, topology.Reader.Queues)),
		bind(protocol.ExchangesList, onTopology(s, topology.Reader.Exchanges)),
		bind(protocol.BindingsList, onTopology(s, topology.Reader.Bindings)),
		bind(protocol.RoutesExplain, onTopology(s, topology.Reader.Explain)),

		bind(protocol.MessagesList, messages.List),
		bind(protocol.MessagesSummary, messages.Summary),
		bind(protocol.MessagesRequeue, messages.Requeue),
		bind(protocol.MessagesMove, messages.Move),
		bind(protocol.MessagesCopy, messages.Copy),
		bind(protocol.MessagesDelete, messages.Delete),
		bind(protocol.MessagesExport, messages.Export),
		bind(protocol.MessagesPublish, messages.Publish),

		bindCommand(protocol.JobsList, s.listJobs),
		bindCommand(protocol.JobsGet, s.getJob),
		bindCommand(protocol.JobsCancel, s.cancelJob),
		bind(protocol.JobsUndo, messages.Undo),

		bind(protocol.TrashList, messages.ListTrash),
		bind(protocol.TrashShow, messages.ShowTrash),
		bind(protocol.TrashEmpty, messages.EmptyTrash),

		bindCommand(protocol.RulesList, s.listRules),
		bindCommand(protocol.RulesRun, s.runRule),
		bindCommand(protocol.RulesPause, s.pauseRule),
		bindCommand(protocol.RulesResume, s.resumeRule),

		bind(protocol.ShipStatus, s.shipStatus),
		bind(protocol.ShipPause, onTransport(transports.Pause)),
		bind(protocol.ShipResume, onTransport(transports.Resume)),

		s.bindAPI(protocol.APIGet),
		s.bindAPI(protocol.APIPut),
		s.bindAPI(protocol.APIPost),
		s.bindAPI(protocol.APIDelete),
	} {
		handlers[h.spec] = h
	}
	return handlers
}

// bind gives a method its handler. The compiler checks that their types agree.
func bind[Req, Res any](method protocol.Method[Req, Res], do func(context.Context, ops.Call, Req) (Res, error)) handler {
	return bindCommand(method, func(ctx context.Context, c *Command, request Req) (Res, error) { return do(ctx, c.call, request) })
}

// bindCommand is bind for a handler that must know its caller.
func bindCommand[Req, Res any](method protocol.Method[Req, Res], do func(context.Context, *Command, Req) (Res, error)) handler {
	return handler{
		spec: method.Spec,
		decode: func(codec protocol.Codec, body []byte) (any, error) {
			var request Req
			if err := codec.Decode(body, &request); err != nil {
				return nil, err
			}
			return request, nil
		},
		run: func(ctx context.Context, c *Command) Outcome {
			result, err := do(ctx, c, c.request.(Req))
			return outcomeOf(&result, err)
		},
	}
}

func (s *Service) ping(context.Context, ops.Call, protocol.Scope) (protocol.PingResult, error) {
	return protocol.PingResult{Version: protocol.Version, Instance: s.config.Instance, Lacks: s.lacks}, nil
}

var descriptions = sync.OnceValues(protocol.Descriptions)

func (s *Service) describe(ctx context.Context, call ops.Call, scope protocol.Scope) (protocol.DescribeResult, error) {
	identity, _ := s.ping(ctx, call, scope)
	methods, err := descriptions()
	return protocol.DescribeResult{PingResult: identity, Methods: methods}, err
}

func (s *Service) shipStatus(ctx context.Context, call ops.Call, _ protocol.Scope) (protocol.ShipResult, error) {
	status, err := s.config.Ship.Status(ctx)
	status.Transports = slices.DeleteFunc(status.Transports, func(t protocol.Transport) bool { return !call.Rights.SeesQueue(s.config.Vhost, t.Name) })
	return status, err
}

func onTransport(do func(context.Context, string) (protocol.Transport, error)) func(context.Context, ops.Call, protocol.Scope) (protocol.Transport, error) {
	return func(ctx context.Context, call ops.Call, _ protocol.Scope) (protocol.Transport, error) {
		return do(ctx, call.Target)
	}
}

// onTopology gives each command a reader whose long responses wait for that command's turn.
func onTopology[Req, Res any](s *Service, do func(topology.Reader, context.Context, ops.Call, Req) (Res, error)) func(context.Context, ops.Call, Req) (Res, error) {
	return func(ctx context.Context, call ops.Call, request Req) (Res, error) {
		reader := topology.Reader{Management: s.config.Management.Reserving(call.Reserve), Pool: s.config.Pool, Names: s.config.Names}
		return do(reader, ctx, call, request)
	}
}
