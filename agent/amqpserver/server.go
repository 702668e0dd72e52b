// Package amqpserver takes commands from RabbitMQ, hands them to the service and sends its replies.
//
// A command is acknowledged before it runs, and one that changes something never runs after a
// redelivery. Intake and replies have a connection each, so a fault or an alarm on one leaves the other working.
package amqpserver

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/agent/shutdown"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Why a caller got no final reply.
const (
	DroppedReplyTo    = "reply_to"
	DroppedUnreadable = "unreadable"
	DroppedReply      = "reply_undeliverable"
)

var (
	errNotConsuming = errors.New("not consuming commands")
	errDetour       = protocol.Errorf(protocol.CodeForbidden, "the command did not come straight through the control exchange").
			WithHint("publish it to the control exchange itself, without a death history")
	errRedelivered = protocol.Errorf(protocol.CodeInterrupted, "RabbitMQ delivered this command a second time, so it was not run now; it may have run before").
			WithHint("look at its target or at `jobs.list`, then send it again; with a message_id a job is safe to repeat")
)

// Observer is told what the server does, so that it can be counted.
type Observer interface {
	// Answered gets a nil spec for an unknown method.
	Answered(spec *protocol.Spec, status int, took time.Duration)
	Dropped(reason string)
	Reconnected()
}

// Config is what the server works with.
type Config struct {
	Service    *service.Service
	Names      protocol.Names
	Dialer     *broker.Dialer
	Pool       *broker.Pool
	Management *mgmt.Client
	Guard      *access.Guard
	Stages     *shutdown.Stages
	Observer   Observer
	Log        *slog.Logger
}

// Server is one replica's door to the shared queue of commands.
type Server struct {
	Config
	replies    *replies
	turns      chan struct{} // has an element for each command in the process
	trouble    link.Trouble
	standingBy atomic.Bool
	stalls     stalls
	running    sync.WaitGroup
}

// New returns a server without dialling.
func New(config Config) *Server {
	s := &Server{Config: config, replies: newReplies(config.Dialer, config.Pool), turns: make(chan struct{}, maxTurns)}
	s.trouble.Set(errNotConsuming)
	return s
}

// Trouble says why the server neither takes commands nor stands by to take them, or is nil.
func (s *Server) Trouble() error {
	if s.standingBy.Load() {
		return nil
	}
	return s.trouble.Get()
}

// Run takes commands until ctx ends, and returns once they have been answered. Call it once. With sole,
// it takes them only while no other such replica does. It fails if agents of another user are serving.
func (s *Server) Run(ctx context.Context, sole bool) error {
	defer s.replies.close()
	defer context.AfterFunc(s.Stages.Outbound, s.replies.close)()
	ctx, stop := context.WithCancel(ctx)
	s.running.Go(func() { s.watchForStalls(ctx) })
	err := (&intake{Server: s, sole: sole}).run(ctx)
	stop()
	s.running.Wait()
	return err
}

// start hands an acknowledged command, which has its turn, to a goroutine. It never blocks.
func (s *Server) start(d *amqp.Delivery, request service.Request) {
	to, user := address{queue: d.ReplyTo, correlationID: d.CorrelationId, codec: request.Codec}, d.UserId
	command := s.Service.Admit(request)
	s.running.Go(func() {
		defer s.endTurn()
		if err := s.Guard.MayReplyTo(s.Stages.Commands, user, to.queue); err != nil {
			s.Observer.Dropped(DroppedReplyTo)
			command.Drop(err, "reply_to", to.loggable())
			return
		}
		caller, depart := context.WithCancel(context.Background())
		defer depart()
		if to.queue != "" && command.Spec != nil && command.Spec.Waits {
			s.running.Go(func() {
				defer depart()
				s.awaitDeparture(caller, command, to.queue)
			})
		}
		command.Run(caller, s.converse(command, to))
	})
}

// read takes a request out of its envelope.
func (s *Server) read(d *amqp.Delivery) service.Request {
	request := service.Request{
		Method: d.Type, Target: d.RoutingKey, Caller: d.UserId, Body: d.Body, MessageID: d.MessageId, NoReplies: d.ReplyTo == "",
	}
	request.Codec, request.Refusal = protocol.CodecFor(d.ContentType)
	spec, _ := protocol.Lookup(d.Type)
	switch {
	case d.Exchange != s.Names.Control() || link.DeadLettered(d.Headers):
		request.Refusal = errDetour
	case spec == nil:
		request.Refusal = nil // the service refuses it, and the unknown method is the better thing to report
	case spec.Target == protocol.TargetPath:
		// No content type is refused here: clients of the management exchange plugin send any with their JSON.
		request.Target, request.Refusal = apiPath(d)
	case spec.Waits && d.MessageId == "" && d.CorrelationId != "":
		// The body only tells apart one caller's commands that share a correlation_id, so a quick hash of it will do.
		body := strconv.FormatUint(xxhash.Sum64(d.Body), 16)
		request.Delivery = jobs.Sum(d.UserId, d.ReplyTo, d.CorrelationId, spec.Name, d.RoutingKey, body)
	}
	now := time.Now()
	request.Doubt = checkFresh(d, s.stalls.heldUp(now), now)
	if d.Redelivered {
		request.Doubt = errRedelivered
	}
	return request
}

func apiPath(d *amqp.Delivery) (string, error) {
	switch header := d.Headers[protocol.HeaderPath].(type) {
	case nil:
		return d.RoutingKey, nil
	case string:
		return header, nil
	case []byte:
		return string(header), nil
	}
	return d.RoutingKey, protocol.Errorf(protocol.CodeBadRequest, "the header %s must be a string", protocol.HeaderPath)
}
