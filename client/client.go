// Package client sends commands to Warrener's agents. The package client/direct
// has the same commands carried out in the caller's own process.
//
// Every error is a *protocol.Error, so errors.Is(err, protocol.CodeQueueBusy)
// works. A command that changes something is sent once, and only when an agent
// is there to take it; if none does, it expires before the call gives up.
package client

import (
	"context"

	"github.com/warrener/warrener/protocol"
)

// Codes of failures that no agent can report.
const (
	// CodeNoAgent means that nobody takes commands. The command did not run and will not.
	CodeNoAgent protocol.Code = "no_agent"
	// CodeNoReply means that the command was sent and its outcome is not known.
	CodeNoReply protocol.Code = "no_reply"
)

// Transport carries commands to whatever runs them. It must be safe for concurrent calls.
type Transport interface {
	// Send returns the final reply, which may be a refusal. An error means that there is no reply.
	// It calls the command's callbacks on the caller's goroutine.
	Send(ctx context.Context, command *Command) (Reply, error)
	// Close ends the calls that are under way.
	Close()
}

// Client is a connection to the broker. It is safe for concurrent calls, and
// after losing its connection it dials again at the next call.
type Client struct {
	amqp      *amqpTransport
	transport Transport // amqp, unless Through gave another
	codec     protocol.Codec
	label     string
}

// Dial connects to the broker, for commands to its agents. ctx covers only the dial.
func Dial(ctx context.Context, config Config) (*Client, error) {
	codec, err := protocol.CodecFor(string(config.Codec))
	if err != nil {
		return nil, err
	}
	transport, err := dialAMQP(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Client{amqp: transport, transport: transport, codec: codec, label: config.Label}, nil
}

// Through returns a client whose commands go through transport. It shares c's connection, and its Close closes both.
func (c *Client) Through(transport Transport) *Client {
	other := *c
	other.transport = transport
	return &other
}

// UsesAgent reports whether commands go to an agent, whose jobs outlive the client.
func (c *Client) UsesAgent() bool { return c.transport == Transport(c.amqp) }

// User is the login, which every command carries as its user_id.
func (c *Client) User() string { return c.amqp.dialer.User() }

// Vhost is the URL's vhost, which a request without a vhost acts on.
func (c *Client) Vhost() string { return c.amqp.dialer.URI().Vhost }

// Names are those of the exchanges and queues that Warrener declares.
func (c *Client) Names() protocol.Names { return c.amqp.names }

// Broker names the broker for people: its first address, after its label if it has one.
func (c *Client) Broker() string { return c.amqp.dialer.Describe(c.label) }

// Close ends the connection and the calls that wait on it. An agent's jobs go on.
func (c *Client) Close() {
	if !c.UsesAgent() {
		c.transport.Close()
	}
	c.amqp.Close()
}
