package agent

import (
	"cmp"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/agent/journal"
	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/protocol"
)

// command is what the agent keeps of a delivery, and what it learns on the way.
type command struct {
	address
	method, target    string
	userID, messageID string
	body              []byte
	redelivered       bool
	arrived           time.Time

	spec    *protocol.Spec // nil if the method is unknown
	refusal error          // set if it was refused on sight; it then has no body
	leave   func()         // gives back its room

	request any
	vhost   string
	caller  *access.Caller
	call    ops.Call
	job     string // the job that it started or stands for
}

var errDetour = protocol.Errorf(protocol.CodeForbidden, "the command did not come straight through the control exchange").
	WithHint("publish it to the control exchange itself, without a death history")

// read does the checks that need neither I/O nor decoding, so that a flood is refused before it costs memory.
func (a *Agent) read(d *amqp.Delivery) *command {
	c := &command{
		address: address{queue: d.ReplyTo, correlationID: d.CorrelationId},
		method:  d.Type, target: d.RoutingKey, userID: d.UserId, messageID: d.MessageId,
		redelivered: d.Redelivered, arrived: time.Now(),
	}
	var unknownCodec, unknownMethod, badPath error
	c.codec, unknownCodec = protocol.CodecFor(d.ContentType)
	if c.spec, unknownMethod = protocol.Lookup(d.Type); c.spec != nil && c.spec.Target == protocol.TargetPath {
		unknownCodec = nil // clients of the management exchange plugin send any content type with their JSON
		c.target, badPath = apiPath(d)
	}
	switch {
	case d.Exchange != a.names.Control() || journal.DeadLettered(d.Headers):
		c.refusal = errDetour
	case len(d.Body) > protocol.MaxCommandBytes:
		c.refusal = protocol.Errorf(protocol.CodeTooLarge, "the command is %d bytes long; the limit is %d", len(d.Body), protocol.MaxCommandBytes)
	default:
		c.refusal = cmp.Or(unknownMethod, unknownCodec, badPath)
	}
	if c.refusal == nil {
		c.leave, c.refusal = a.admission.admit(c.spec, c.userID, len(d.Body)+len(c.target))
	}
	if c.refusal == nil {
		c.body = d.Body
	} else {
		c.target, c.leave = d.RoutingKey, func() {} // a path in a header can be long
	}
	return c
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
	return "", protocol.Errorf(protocol.CodeBadRequest, "the header %s must be a string", protocol.HeaderPath)
}

// options says how the command is to be run; it is zero for a method that takes none.
func (c *command) options() protocol.Run {
	run, _ := protocol.RunOf(c.request)
	return run
}

func (c *command) isJob() bool { return c.spec != nil && c.spec.IsJob(c.request) }

// detached reports whether the caller wants a job's id and not its outcome.
func (c *command) detached() bool {
	wait := c.options().Wait
	return c.isJob() && wait != nil && !*wait
}

// changes reports whether the command must run at most once.
func (c *command) changes() bool { return c.isJob() || c.spec.Changes && !c.options().DryRun }

// jobID is the target as an id, however it was typed.
func jobID(target string) string { return strings.ToLower(strings.TrimSpace(target)) }
