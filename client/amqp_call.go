package client

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// maxPickup is the longest that a command waits for an agent to take it.
	maxPickup = 10 * time.Second
	// watchEvery is how often a silent call looks for the reason.
	watchEvery = time.Second
)

// pending is a command on its way.
type pending struct {
	*Command
	transport *amqpTransport
	channel   *callChannel
	id        string
	patience  time.Duration // the longest silence
	job       string        // once a progress reply has named it
}

// exchange sends a command and waits for its final reply.
func (t *amqpTransport) exchange(ctx context.Context, command *Command, patience time.Duration) (Reply, error) {
	ch, err := t.takeChannel(ctx, command.OnPage != nil)
	if err != nil {
		return Reply{}, err
	}
	p := &pending{Command: command, transport: t, channel: ch, id: rand.Text(), patience: patience}
	if err := t.bounded(ctx, ch.conn, p.publish); err != nil {
		ch.discard()
		return Reply{}, p.lost(err)
	}
	reply, err := p.await(ctx)
	if err != nil {
		ch.discard()
		return Reply{}, err
	}
	t.release(ch)
	return reply, nil
}

// pickup is the command's expiration. It passes well before the call gives up.
func (p *pending) pickup() time.Duration { return min(maxPickup, p.patience/2) }

func (p *pending) publish() error {
	key, message := p.Target, amqp.Publishing{
		Type: p.Method.Name, ContentType: string(p.Codec), Body: p.Body,
		UserId: p.channel.conn.User, ReplyTo: p.channel.replyTo, CorrelationId: p.id, MessageId: p.MessageID,
		Expiration: strconv.FormatInt(p.pickup().Milliseconds(), 10),
	}
	p.transport.stamp(&message, p.patience)
	if len(key) > protocol.MaxName {
		key, message.Headers[protocol.HeaderPath] = "", key
	}
	return p.channel.amqp.Publish(p.transport.names.Control(), key, true, false, message)
}

func (p *pending) await(ctx context.Context) (Reply, error) {
	watch := time.NewTicker(watchEvery)
	defer watch.Stop()
	since, stop, cancelling := time.Now(), ctx.Done(), false
	refused := make(chan error, 1)
	for {
		if cancelling && p.job != "" {
			// The job may need its replies read in order to end, so this loop must go on meanwhile.
			go func(ctx context.Context, job string) {
				if err := p.transport.cancelJob(ctx, job); err != nil {
					refused <- err
				}
			}(ctx, p.job)
			cancelling = false
		}
		select {
		case delivery, open := <-p.channel.replies:
			if !open {
				return Reply{}, p.lost(errors.New("the reply queue was deleted"))
			}
			reply, err := p.receive(&delivery)
			if err != nil || reply.Status != 0 {
				return reply, err
			}
			since = time.Now()
		case _, returned := <-p.channel.returns:
			if returned {
				return Reply{}, p.transport.agentDown("nothing is bound to " + p.transport.names.Control())
			}
			p.channel.returns = nil // the channel has closed, and replies will say so
		case <-watch.C:
			if err := p.explainSilence(ctx, time.Since(since)); err != nil {
				return Reply{}, err
			}
		case err := <-refused:
			return Reply{}, p.noReply("the job may still be running: cancelling it failed: %v", err)
		case <-stop:
			if !p.CancelJob || !p.Method.IsJob(p.Request) {
				return Reply{}, p.withNextStep(abandoned(ctx))
			}
			ctx, stop, cancelling = context.WithoutCancel(ctx), nil, true
		}
	}
}

// receive returns the final reply, and a zero one after any other.
func (p *pending) receive(delivery *amqp.Delivery) (Reply, error) {
	if p.channel.throttled() {
		defer func() { _ = delivery.Ack(false) }() // if the channel has closed, the next receive shows it
	}
	if delivery.CorrelationId != p.id {
		return Reply{}, nil
	}
	p.transport.heard.Store(new(time.Now()))
	p.transport.learnClock(delivery.Timestamp)
	status, err := strconv.Atoi(delivery.Type)
	if err != nil || status < protocol.StatusProgress {
		return Reply{}, protocol.Errorf(protocol.CodeInternal, "the reply's type is %q, not a status", delivery.Type)
	}
	reply := Reply{Status: status, Body: delivery.Body, Codec: p.Codec}
	switch {
	case status == protocol.StatusProgress:
		var counts protocol.Counts
		if err := reply.Decode(&counts); err != nil {
			return Reply{}, err
		}
		p.job = counts.Job
		if p.OnProgress != nil {
			p.OnProgress(counts)
		}
	case status == protocol.StatusPage && p.Method.Target != protocol.TargetPath:
		return Reply{}, p.receivePage(reply)
	default:
		return reply, nil
	}
	return Reply{}, nil
}

func (p *pending) receivePage(reply Reply) error {
	var page protocol.Page
	if err := reply.Decode(&page); err != nil {
		return err
	}
	return p.TakePage(page)
}

// explainSilence returns an error once waiting longer is pointless.
func (p *pending) explainSilence(ctx context.Context, silence time.Duration) error {
	switch {
	case silence < watchEvery/2:
		return nil
	case p.channel.conn.Blocked() && !p.changes():
		return errAlarm
	case silence >= p.patience && p.channel.conn.Blocked():
		return p.noReply("%v, and the command may still run when it clears", errAlarm)
	case silence >= p.patience:
		return p.noReply("no reply from the agent for %s", p.patience)
	// Until the command has expired, an agent that starts could still take it.
	case silence > p.pickup() && errors.Is(p.transport.requireConsumer(ctx), CodeNoAgent):
		return p.noReply("the agent stopped before it replied")
	}
	return nil
}

// lost explains why the channel closed.
func (p *pending) lost(err error) error {
	err = p.channel.cause(err)
	switch explained := broker.Explain(err); {
	case errors.Is(explained, protocol.CodeExchangeNotFound):
		return p.transport.agentNotSetUp("there is no exchange " + p.transport.names.Control())
	case errors.Is(explained, protocol.CodeForbidden):
		return protocol.AsError(explained).WithHint("a caller needs write permission on %s", p.transport.names.Control())
	case broker.Refused(err, amqp.PreconditionFailed) && strings.Contains(err.Error(), "message size"):
		return protocol.Errorf(protocol.CodeTooLarge, "the command is %d bytes long, which is more than RabbitMQ's max_message_size", len(p.Body))
	case !p.changes():
		return explained
	}
	return p.noReply("lost RabbitMQ before the reply came: %v", err)
}

func (p *pending) noReply(format string, args ...any) error {
	return p.withNextStep(protocol.Errorf(CodeNoReply, format, args...))
}

func (p *pending) withNextStep(err *protocol.Error) error {
	switch {
	case p.job != "":
		return err.WithHint("`warrener jobs get %s` shows what became of the job", p.job)
	case p.changes():
		return err.WithHint("the command may have run; check before you repeat it, for a job with `warrener jobs list`")
	}
	return err
}
