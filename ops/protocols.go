package ops

import (
	"cmp"
	"errors"
	"regexp"
	"slices"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

// QueueProtocol is an entry of the configuration file that says how the messages of some queues were published.
type QueueProtocol struct {
	Queues   string `json:"queues" help:"A regular expression for the queues' names."`
	Vhosts   string `json:"vhosts,omitempty" help:"A regular expression for their vhosts (default: all)."`
	Protocol string `json:"protocol" help:"amqp-1.0 if any message may be one, or amqp-0-9-1 if none is."`

	queues, vhosts *regexp.Regexp
}

// Check compiles the entry.
func (p *QueueProtocol) Check() (err error) {
	p.Protocol, err = protocol.ParseProtocol(p.Protocol)
	if err != nil {
		return err
	}
	p.queues, p.vhosts, err = CompilePatterns(p.Queues, p.Vhosts)
	return err
}

// CompilePatterns compiles the keys queues and vhosts of an entry in the configuration file. No error quotes a value.
func CompilePatterns(queuePattern, vhostPattern string) (queues, vhosts *regexp.Regexp, err error) {
	if queuePattern == "" { // It would match every queue, but is more likely an unset variable in a template.
		return nil, nil, errors.New(`queues is empty; write ".*" for every queue`)
	}
	queues, err = regexp.Compile(queuePattern)
	if err != nil {
		return nil, nil, errors.New(`queues must be a regular expression, such as '\.dlq$'`)
	}
	vhosts, err = regexp.Compile(vhostPattern)
	if err != nil {
		return nil, nil, errors.New(`vhosts must be a regular expression, such as '^prod$'`)
	}
	return queues, vhosts, nil
}

var namesAMQP10 = regexp.MustCompile(`\bamqp10\b`)

// protocolOf is what the command or the configuration file says of the protocol of the source's messages.
// A selection that goes by the parts which only AMQP 1.0 shows has to read over that.
func (m *Messages) protocolOf(call Call, selection protocol.Selection, run protocol.Run) string {
	given, _ := protocol.ParseProtocol(run.Protocol) // The request has been validated.
	prefixes, _ := selection.Prefixes()
	switch {
	case run.Protocol != "":
		return given
	case namesAMQP10.MatchString(selection.Where),
		slices.ContainsFunc(prefixes, func(p protocol.ChecksumPrefix) bool { return message.MayBeAMQP10Identity(p.Start[:]) }),
		call.Plan != nil && slices.ContainsFunc(call.Plan.IDs, func(id plan.ID) bool { return message.MayBeAMQP10Identity(id[:]) }):
		return protocol.ProtocolAMQP10
	case m.config.Protocols == nil:
		return given
	}
	for _, entry := range m.config.Protocols() {
		if entry.queues.MatchString(call.Target) && entry.vhosts.MatchString(call.Vhost) {
			return entry.Protocol
		}
	}
	return given
}

// protocolForGroups is the protocol that a summary by those keys needs.
func protocolForGroups(run protocol.Run, groupBy []string) string {
	if slices.ContainsFunc(groupBy, namesAMQP10.MatchString) {
		return cmp.Or(run.Protocol, protocol.ProtocolAMQP10)
	}
	return run.Protocol
}
