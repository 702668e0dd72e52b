// Package service carries out commands, wherever they come from.
//
// Each command passes the same stages: admit, authorise, handle, audit. The service knows
// nothing of how a command arrives or how its replies leave; a Request and a Sink stand for those.
package service

import (
	"context"
	"log/slog"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/shutdown"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/ship"
	"github.com/warrener/warrener/protocol"
)

// Config is what the service works with.
type Config struct {
	Instance string
	Names    protocol.Names
	// Vhost is the control vhost, on which a command acts unless it names another.
	Vhost      string
	Pool       *broker.Pool
	Management *mgmt.Client
	Guard      *access.Guard
	Messages   *ops.Messages
	Ship       ship.Service
	Jobs       *jobs.Jobs
	Stages     *shutdown.Stages
	Log        *slog.Logger
	// Meter, if set, is called as a method begins its work.
	Meter func(*protocol.Spec) Meter
}

// Meter is given one operation's counts as they grow, and then the final ones.
type Meter func(counts *protocol.Counts, final bool)

// Service is safe for concurrent use.
type Service struct {
	config    Config
	handlers  map[*protocol.Spec]handler
	admission *admission
	rules     Rules
	lacks     []string
}

// New returns a service that is ready for commands.
func New(config Config) *Service {
	s := &Service{config: config, admission: newAdmission()}
	s.handlers = s.bindHandlers()
	return s
}

// Request is a command as its caller gave it.
type Request struct {
	Method, Target string
	// Caller is a user whose identity has been proved, or empty for nobody.
	Caller string
	// Role, if set, says that the caller is a part of the agent, such as a rule, and has this role
	// everywhere. Nothing that arrives from outside may set it.
	Role protocol.Role
	// Body holds the parameters, in the encoding Codec.
	Body  []byte
	Codec protocol.Codec
	// MessageID, if set, makes a job safe to ask for twice.
	MessageID string
	// Delivery, if set, is a digest of the message that carried the command, so that a redelivery can find its job.
	Delivery jobs.Digest
	// NoReplies says that nobody will see what the sink is given.
	NoReplies bool
	// Refusal, if set, is the command's answer. The service only audits it.
	Refusal error
	// Doubt, if set, is why the command must not change anything now: it may have run already, or
	// come too late. A look runs all the same, and a repeat gets the outcome of its job.
	Doubt error
	// Background says that no person waits for the command. It then gives way to one who
	// wants its queue, and stops when its caller goes, even if it is a job.
	Background bool

	each func(context.Context, *message.Message)
}

// Sink takes the replies to one command.
type Sink interface {
	// Progress is called only for a command that asked for it, from any goroutine, and must not block.
	// Its first calls have no counts yet, but say that the command was accepted, and then which job it is.
	Progress(protocol.Counts)
	// Page takes one page of an export, and blocks while the caller is behind.
	Page(context.Context, protocol.Page) error
	// Reply is called once, and nothing after it.
	Reply(Outcome)
}

// Do carries out a command. The end of ctx says that the caller has gone: a look then stops, and a
// change goes on. Do returns when the work has ended, which with wait: false is later than the reply.
func (s *Service) Do(ctx context.Context, request Request, sink Sink) {
	s.Admit(request).Run(ctx, sink)
}

// Lack adds to what ping says that the service works without. Call it before the first command.
func (s *Service) Lack(what string) { s.lacks = append(s.lacks, what) }

// Running is how many commands are in hand.
func (s *Service) Running() int { return s.admission.running() }
