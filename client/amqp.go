package client

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// maxIdleChannels is how many concurrent calls find a channel ready.
const maxIdleChannels = 64

// amqpTransport sends commands to the agents through the control exchange.
type amqpTransport struct {
	dialer  *broker.Dialer
	names   protocol.Names
	timeout time.Duration

	idle  chan *callChannel
	heard atomic.Pointer[time.Time] // when an agent last replied
	// skew is how far the agents' clock is ahead of this machine's, or nil until a reply has told.
	skew atomic.Pointer[time.Duration]

	mutex  sync.Mutex
	conn   *broker.Conn
	closed bool
}

func dialAMQP(ctx context.Context, config Config) (*amqpTransport, error) {
	names, err := config.BrokerSettings().Names()
	if err != nil {
		return nil, badConfig(err)
	}
	dialer, err := config.BrokerSettings().Dialer()
	if err != nil {
		return nil, badConfig(err)
	}
	t := &amqpTransport{
		dialer: dialer, names: names, timeout: cmp.Or(max(config.Timeout, 0), DefaultTimeout),
		idle: make(chan *callChannel, maxIdleChannels),
	}
	if _, err := t.connection(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *amqpTransport) Send(ctx context.Context, command *Command) (Reply, error) {
	var reply Reply
	err := t.requireAgent(ctx, command.changes())
	if err == nil {
		reply, err = t.exchange(ctx, command, t.timeout)
	}
	// An agent's own refusal is a reply, so these two mean that the command reached no agent.
	unreached := errors.Is(err, CodeNoAgent) || errors.Is(err, protocol.CodeForbidden)
	if unreached && !command.Method.Status {
		known := protocol.AsError(err)
		const offer = "--direct does the work without an agent, under your own login"
		return reply, known.WithHint("%s", strings.TrimSpace(known.Hint+"\n"+offer))
	}
	return reply, err
}

func (t *amqpTransport) cancelJob(ctx context.Context, job string) error {
	_, err := Call(ctx, &Client{transport: t, codec: protocol.JSON}, protocol.JobsCancel, job, protocol.Scope{})
	return err
}

func (t *amqpTransport) Close() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.closed = true
	t.conn.Close()
}

// connection dials again if the last one has ended.
func (t *amqpTransport) connection(ctx context.Context) (*broker.Conn, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	switch {
	case t.closed:
		return nil, protocol.Errorf(protocol.CodeBrokerUnavailable, "the client is closed")
	case ctx.Err() != nil:
		return nil, abandoned(ctx)
	case t.conn == nil || t.conn.IsClosed():
		conn, err := t.dialer.Dial(ctx, "", "client")
		if err != nil && ctx.Err() != nil {
			return nil, abandoned(ctx)
		}
		if err != nil {
			return nil, err
		}
		t.conn = conn
	case t.conn.Blocked():
		return nil, errAlarm
	}
	return t.conn, nil
}

var errAlarm = protocol.Errorf(protocol.CodeBrokerUnavailable, "a memory or disk alarm in RabbitMQ blocks all commands").
	WithHint("clear the alarm; rabbitmq-diagnostics alarms names it")

func abandoned(ctx context.Context) *protocol.Error {
	return protocol.Errorf(protocol.CodeCancelled, "stopped waiting: %v", context.Cause(ctx))
}
