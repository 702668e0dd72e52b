// Package client sends commands to Warrener's agents.
//
// Every error is a *protocol.Error, so errors.Is(err, protocol.CodeQueueBusy)
// works. A command that changes something is sent once, and only when an agent
// is there to take it; if none does, it expires before the call gives up.
package client

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// Codes of failures that no agent can report.
const (
	// CodeNoAgent means that nobody takes commands. The command did not run and will not.
	CodeNoAgent protocol.Code = "no_agent"
	// CodeNoReply means that the command was sent and its outcome is not known.
	CodeNoReply protocol.Code = "no_reply"
)

// Client is a connection to the broker. It is safe for concurrent calls, and
// after losing its connection it dials again at the next call.
type Client struct {
	dialer  *broker.Dialer
	names   protocol.Names
	codec   protocol.Codec
	timeout time.Duration

	idle  chan *line
	heard atomic.Pointer[time.Time] // when an agent last replied

	mutex  sync.Mutex
	conn   *broker.Conn
	closed bool
}

// maxIdleLines is how many concurrent calls find a channel ready.
const maxIdleLines = 64

// Dial connects to the broker. ctx covers only the dial.
func Dial(ctx context.Context, config Config) (*Client, error) {
	names, err := config.settings().Names()
	if err != nil {
		return nil, badConfig(err)
	}
	dialer, err := config.settings().Dialer()
	if err != nil {
		return nil, badConfig(err)
	}
	codec, err := protocol.CodecFor(string(config.Codec))
	if err != nil {
		return nil, err
	}
	c := &Client{
		dialer: dialer, names: names, codec: codec, timeout: cmp.Or(max(config.Timeout, 0), DefaultTimeout),
		idle: make(chan *line, maxIdleLines),
	}
	if _, err := c.connection(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// User is the login, which every command carries as its user_id.
func (c *Client) User() string { return c.dialer.URI().Username }

// Vhost is the control vhost, which a request without a vhost acts on.
func (c *Client) Vhost() string { return c.dialer.URI().Vhost }

// Close ends the connection and the calls that wait on it. Jobs go on.
func (c *Client) Close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.closed = true
	c.conn.Close()
}

func (c *Client) connection(ctx context.Context) (*broker.Conn, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case c.closed:
		return nil, protocol.Errorf(protocol.CodeBrokerUnavailable, "the client is closed")
	case ctx.Err() != nil:
		return nil, abandoned(ctx)
	case c.conn == nil || c.conn.IsClosed():
		conn, err := c.dialer.Dial(ctx, "", "client")
		if err != nil && ctx.Err() != nil {
			return nil, abandoned(ctx)
		}
		if err != nil {
			return nil, err
		}
		c.conn = conn
	case c.conn.Blocked():
		return nil, errAlarm
	}
	return c.conn, nil
}

var errAlarm = protocol.Errorf(protocol.CodeBrokerUnavailable, "a memory or disk alarm in RabbitMQ blocks all commands").
	WithHint("clear the alarm; rabbitmq-diagnostics alarms names it")

func abandoned(ctx context.Context) *protocol.Error {
	return protocol.Errorf(protocol.CodeCancelled, "stopped waiting: %v", context.Cause(ctx))
}
