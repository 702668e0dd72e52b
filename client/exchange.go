package client

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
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
	*command
	client   *Client
	line     *line
	id       string
	patience time.Duration // the longest silence
	job      string        // once a progress reply has named it
}

// exchange sends a command and waits for its final reply.
func (c *Client) exchange(ctx context.Context, command *command, patience time.Duration) (Reply, error) {
	l, err := c.takeLine(ctx, command.onPage != nil)
	if err != nil {
		return Reply{}, err
	}
	p := &pending{command: command, client: c, line: l, id: rand.Text(), patience: patience}
	if err := c.bounded(ctx, l.conn, p.publish); err != nil {
		l.discard()
		return Reply{}, p.lost(err)
	}
	reply, err := p.await(ctx)
	if err != nil {
		l.discard()
		return Reply{}, err
	}
	c.release(l)
	return reply, nil
}

// pickup is the command's expiration. It passes well before the call gives up.
func (p *pending) pickup() time.Duration { return min(maxPickup, p.patience/2) }

func (p *pending) publish() error {
	key, message := p.target, amqp.Publishing{
		Type: p.spec.Name, ContentType: string(p.codec), Body: p.body,
		UserId: p.line.conn.User, ReplyTo: p.line.replyTo, CorrelationId: p.id, MessageId: p.messageID,
		Expiration: strconv.FormatInt(p.pickup().Milliseconds(), 10),
	}
	if len(key) > protocol.MaxName {
		key, message.Headers = "", amqp.Table{protocol.HeaderPath: key}
	}
	return p.line.channel.Publish(p.client.names.Control(), key, true, false, message)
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
				if _, err := Call(ctx, p.client, protocol.JobsCancel, job, protocol.Scope{}); err != nil {
					refused <- err
				}
			}(ctx, p.job)
			cancelling = false
		}
		select {
		case delivery, open := <-p.line.replies:
			if !open {
				return Reply{}, p.lost(errors.New("the reply queue was deleted"))
			}
			if reply, err := p.receive(&delivery); err != nil || reply.Status != 0 {
				return reply, err
			}
			since = time.Now()
		case _, returned := <-p.line.returns:
			if returned {
				return Reply{}, p.client.noAgent("nothing is bound to " + p.client.names.Control())
			}
			p.line.returns = nil // the line has ended, and replies will say so
		case <-watch.C:
			if err := p.explainSilence(ctx, time.Since(since)); err != nil {
				return Reply{}, err
			}
		case err := <-refused:
			return Reply{}, p.noReply("the job may still be running: cancelling it failed: %v", err)
		case <-stop:
			if !p.cancelJob || !p.isJob {
				return Reply{}, p.withNextStep(abandoned(ctx))
			}
			ctx, stop, cancelling = context.WithoutCancel(ctx), nil, true
		}
	}
}

// receive returns the final reply, and a zero one after any other.
func (p *pending) receive(delivery *amqp.Delivery) (Reply, error) {
	if p.line.throttled() {
		defer func() { _ = delivery.Ack(false) }() // if the line has ended, the next receive shows it
	}
	if delivery.CorrelationId != p.id {
		return Reply{}, nil
	}
	p.client.heard.Store(new(time.Now()))
	status, err := strconv.Atoi(delivery.Type)
	if err != nil || status < protocol.StatusProgress {
		return Reply{}, protocol.Errorf(protocol.CodeInternal, "the reply's type is %q, not a status", delivery.Type)
	}
	reply := Reply{Status: status, Body: delivery.Body, Codec: p.codec}
	switch {
	case status == protocol.StatusProgress:
		var counts protocol.Counts
		if err := reply.Decode(&counts); err != nil {
			return Reply{}, err
		}
		if p.job = counts.Job; p.onProgress != nil {
			p.onProgress(counts)
		}
	case status == protocol.StatusPage && p.spec.Target != protocol.TargetPath:
		return Reply{}, p.takePage(reply)
	default:
		return reply, nil
	}
	return Reply{}, nil
}

func (p *pending) takePage(reply Reply) error {
	if p.onPage == nil {
		return protocol.Errorf(protocol.CodeBadRequest, "%s gives pages, and the call has no OnPage to take them", p.spec.Name)
	}
	var page protocol.Page
	if err := reply.Decode(&page); err != nil {
		return err
	}
	if err := p.onPage(page); err != nil {
		return protocol.AsError(err)
	}
	return nil
}

// explainSilence returns an error once waiting longer is pointless.
func (p *pending) explainSilence(ctx context.Context, silence time.Duration) error {
	switch {
	case silence < watchEvery/2:
		return nil
	case p.line.conn.Blocked() && !p.changes:
		return errAlarm
	case silence >= p.patience && p.line.conn.Blocked():
		return p.noReply("%v, and the command may still run when it clears", errAlarm)
	case silence >= p.patience:
		return p.noReply("no reply from the agent for %s", p.patience)
	// Until the command has expired, an agent that starts could still take it.
	case silence > p.pickup() && errors.Is(p.client.requireConsumer(ctx), CodeNoAgent):
		return p.noReply("the agent stopped before it replied")
	}
	return nil
}

// lost explains why the line ended.
func (p *pending) lost(err error) error {
	err = p.line.cause(err)
	switch explained := broker.Explain(err); {
	case errors.Is(explained, protocol.CodeExchangeNotFound):
		return p.client.noAgent("there is no exchange " + p.client.names.Control())
	case errors.Is(explained, protocol.CodeForbidden):
		return protocol.AsError(explained).WithHint("a caller needs write permission on %s", p.client.names.Control())
	case !p.changes:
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
	case p.changes:
		return err.WithHint("the command may have run; check before you repeat it, for a job with `warrener jobs list`")
	}
	return err
}
