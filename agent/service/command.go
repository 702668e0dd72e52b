package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/protocol"
)

// Command is a request that has been admitted or refused, and what the service learns of it on the way.
type Command struct {
	// Spec is nil if the method is unknown.
	Spec    *protocol.Spec
	Arrived time.Time
	// Leave gives back the command's room early, so that a caller who answers a reply with the next command finds it free.
	Leave func()

	service *Service
	given   Request
	sink    Sink
	// callerPresent ends when the caller has gone.
	callerPresent context.Context
	replied       bool
	looking       atomic.Bool
	// weight is the body's length, or more if its values take more memory than their bytes suggest.
	weight int

	request any // decoded
	vhost   string
	caller  *access.Caller
	call    ops.Call
	job     string // the job that it started or stands for
	// brokerAddress is where the request's to_broker leads.
	brokerAddress string
}

// Admit is the first half of Do. It neither waits nor decodes, so a flood is refused in order
// of arrival and before it costs memory. The caller must Run or Drop the command, even a refused one.
func (s *Service) Admit(request Request) *Command {
	spec, unknown := protocol.Lookup(request.Method)
	c := &Command{Spec: spec, Arrived: time.Now(), Leave: func() {}, service: s, given: request}
	refusal := cmp.Or(request.Refusal, protocol.CheckCommandSize(request.Body), unknown)
	if refusal == nil {
		refusal = c.weigh()
	}
	if refusal == nil {
		refusal = s.admission.admit(c)
	}
	if refusal != nil {
		c.given.Refusal, c.given.Body, c.given.Target = refusal, nil, clip(request.Target)
	}
	return c
}

// Drop ends a command without running or answering it. The details are added to its audit line.
func (c *Command) Drop(cause error, details ...any) {
	c.Leave()
	c.audit(Failed(cause), append(details, "dropped", true)...)
}

// Method names the command's method for the log, even an unknown one.
func (c *Command) Method() string {
	if c.Spec != nil {
		return c.Spec.Name
	}
	return clip(c.given.Method)
}

// IsLooking reports whether the command is at work on something that stops if its caller goes. Any goroutine may ask.
func (c *Command) IsLooking() bool { return c.looking.Load() }

// weigh measures the command without decoding it, and refuses one that holds too much.
func (c *Command) weigh() error {
	c.weight = len(c.given.Body) + len(c.given.Target)
	if c.Spec.Target == protocol.TargetPath && c.given.Codec == protocol.JSON {
		return nil // it passes through undecoded
	}
	values, err := c.given.Codec.CountValues(c.given.Body)
	c.weight = max(c.weight, values*valueWeight)
	if errors.Is(err, protocol.CodeTooLarge) {
		return err
	}
	return nil // decoding reports any other fault, once the caller is known
}

// Job is the id of the job that the command started or stands for, once there is one.
func (c *Command) Job() string { return c.job }

// options says how the command is to be run; it is zero for a method that takes none.
func (c *Command) options() protocol.Run {
	run, _ := protocol.RunOf(c.request)
	return run
}

func (c *Command) isJob() bool { return c.Spec != nil && c.Spec.IsJob(c.request) }

// detached reports whether the caller wants a job's id and not its outcome.
func (c *Command) detached() bool {
	wait := c.options().Wait
	return c.isJob() && wait != nil && !*wait
}

func (c *Command) forJobs() jobs.Command {
	return jobs.Command{
		ID: c.call.ID, Spec: c.Spec, Caller: c.given.Caller, Vhost: c.vhost, Target: c.given.Target, Queue: c.call.Earlier.Queue,
		Request: c.request, Broker: c.brokerAddress, MessageID: c.given.MessageID, Delivery: c.given.Delivery,
	}
}

// NewID returns 80 random bits.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }
