package client

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// freshReply is how long a reply counts as proof that an agent runs.
	freshReply = time.Second
	// blindPing is how long a user who may not inspect the commands queue waits for a ping.
	blindPing = 3 * time.Second
)

// requireAgent fails at once if nobody takes commands. Before a change it also
// wants a reply: behind an alarm or a frozen agent, the command would wait and run later.
func (c *Client) requireAgent(ctx context.Context, changes bool) error {
	heard := c.heard.Load()
	fresh := heard != nil && time.Since(*heard) < freshReply
	if fresh && !changes {
		return nil
	}
	patience := c.timeout
	switch err := c.requireConsumer(ctx); {
	case errors.Is(err, protocol.CodeForbidden):
		patience = min(patience, blindPing)
	case err != nil || fresh || !changes:
		return err
	}
	_, err := c.exchange(ctx, &command{spec: protocol.Ping.Spec, codec: c.codec}, patience)
	if errors.Is(err, CodeNoReply) {
		return c.noAgent("a ping got no answer in " + patience.String())
	}
	return err
}

func (c *Client) requireConsumer(ctx context.Context) error {
	l, err := c.takeLine(ctx, false)
	if err != nil {
		return err
	}
	var queue amqp.Queue
	err = c.bounded(ctx, l.conn, func() (err error) {
		queue, err = l.conn.CountOn(l.channel, c.names.Commands())
		return err
	})
	if err = broker.Explain(err); errors.Is(err, protocol.CodeQueueNotFound) {
		return c.noAgent("there is no queue " + c.names.Commands())
	} else if err != nil {
		l.discard()
		return err
	}
	c.release(l)
	if queue.Consumers == 0 {
		return c.noAgent("nobody consumes " + c.names.Commands())
	}
	return nil
}

func (c *Client) noAgent(evidence string) error {
	return protocol.Errorf(CodeNoAgent, "no agent is running: %s in vhost %q", evidence, c.Vhost()).
		WithHint("start one with `warrener serve`, or check WARRENER_AMQP_URL and WARRENER_NAME")
}
