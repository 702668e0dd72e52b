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
func (t *amqpTransport) requireAgent(ctx context.Context, changes bool) error {
	heard := t.heard.Load()
	fresh := heard != nil && time.Since(*heard) < freshReply
	if fresh && !changes {
		return nil
	}
	patience := t.timeout
	switch err := t.requireConsumer(ctx); {
	case errors.Is(err, protocol.CodeForbidden):
		patience = min(patience, blindPing)
	case err != nil || fresh || !changes:
		return err
	}
	_, err := t.exchange(ctx, &Command{Method: protocol.Ping.Spec, Codec: protocol.JSON}, patience)
	if errors.Is(err, CodeNoReply) {
		return t.agentDown("a ping got no answer in " + patience.String())
	}
	return err
}

func (t *amqpTransport) requireConsumer(ctx context.Context) error {
	ch, err := t.takeChannel(ctx, false)
	if err != nil {
		return err
	}
	var queue amqp.Queue
	err = t.bounded(ctx, ch.conn, func() (err error) {
		queue, err = ch.conn.CountOn(ch.amqp, t.names.Commands())
		return err
	})
	err = broker.Explain(err)
	if errors.Is(err, protocol.CodeQueueNotFound) {
		return t.agentNotSetUp("there is no queue " + t.names.Commands())
	}
	if err != nil {
		ch.discard()
		return err
	}
	t.release(ch)
	if queue.Consumers == 0 {
		return t.agentDown("nobody consumes " + t.names.Commands())
	}
	return nil
}

// AgentSetUp reports whether an agent has ever started in the client's vhost, which the
// exchange for its commands shows. It declares nothing. Some versions of RabbitMQ
// answer only a login with permissions on that exchange; the error is then forbidden.
func (c *Client) AgentSetUp(ctx context.Context) (bool, error) {
	t := c.amqp
	ch, err := t.takeChannel(ctx, false)
	if err != nil {
		return false, err
	}
	err = broker.Explain(t.bounded(ctx, ch.conn, func() error {
		return ch.amqp.ExchangeDeclarePassive(t.names.Control(), amqp.ExchangeTopic, true, false, false, false, nil)
	}))
	if err == nil {
		t.release(ch)
		return true, nil
	}
	ch.discard()
	if errors.Is(err, protocol.CodeExchangeNotFound) {
		return false, nil
	}
	return false, err
}

func (t *amqpTransport) noAgent(evidence string) *protocol.Error {
	return protocol.Errorf(CodeNoAgent, "no agent is running: %s in vhost %q", evidence, t.dialer.URI().Vhost)
}

func (t *amqpTransport) agentDown(evidence string) error {
	return t.noAgent(evidence).WithHint("an agent was set up here; whoever runs it can start `warrener serve` again")
}

// agentNotSetUp does not advise starting an agent, since the likelier cause is a URL
// that names an application's vhost while the agent serves it from another.
func (t *amqpTransport) agentNotSetUp(evidence string) error {
	return t.noAgent(evidence).WithHint("if an agent runs in another vhost, put that vhost in WARRENER_AMQP_URL and name yours with `vhost`; " +
		"WARRENER_NAME must be the agent's too")
}
