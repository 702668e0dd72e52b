package client

import (
	"cmp"
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	directReplyTo = "amq.rabbitmq.reply-to"
	// pagesWaiting is how many pages the broker keeps for a slow reader, and how many the reader keeps.
	pagesWaiting = 4
	// abortGrace is how long the broker gets to answer once the caller has given up.
	abortGrace = 5 * time.Second
)

// line is a channel that serves one call at a time, so that a refusal by the broker ends only that call.
type line struct {
	conn    *broker.Conn
	channel *amqp.Channel
	replyTo string
	replies <-chan amqp.Delivery
	returns chan amqp.Return
	closes  chan *amqp.Error
}

// takeLine returns a line that nobody else uses. A throttled one has a short queue for its replies.
func (c *Client) takeLine(ctx context.Context, throttled bool) (*line, error) {
	conn, err := c.connection(ctx)
	if err != nil {
		return nil, err
	}
	if !throttled {
		if l := c.idleLine(); l != nil {
			return l, nil
		}
	}
	l := &line{conn: conn, replyTo: directReplyTo}
	if err := c.bounded(ctx, conn, func() error { return l.open(throttled) }); err != nil {
		l.discard()
		if throttled && broker.Refused(err, amqp.AccessRefused) {
			return nil, protocol.AsError(broker.Explain(err)).
				WithHint(`pages need a reply queue: give %q configure and read permission on ^amq\.gen-`, conn.User)
		}
		return nil, broker.Explain(err)
	}
	return l, nil
}

func (c *Client) idleLine() *line {
	for {
		select {
		case l := <-c.idle:
			if !l.channel.IsClosed() {
				return l
			}
		default:
			return nil
		}
	}
}

// release keeps for the next call a line on which nothing more is expected.
func (c *Client) release(l *line) {
	if l.throttled() {
		l.discard()
		return
	}
	select {
	case c.idle <- l:
	default:
		l.discard()
	}
}

// bounded runs calls of the library, which heed no context, and hangs up if the broker stalls them.
func (c *Client) bounded(ctx context.Context, conn *broker.Conn, do func() error) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	defer conn.AbortAfter(ctx, abortGrace)()
	return do()
}

func (l *line) open(throttled bool) (err error) {
	if l.channel, err = l.conn.Channel(); err != nil {
		return err
	}
	l.returns = l.channel.NotifyReturn(make(chan amqp.Return, 1))
	l.closes = l.channel.NotifyClose(make(chan *amqp.Error, 1))
	if throttled {
		queue, err := l.channel.QueueDeclare("", false, true, true, false, amqp.Table{
			"x-queue-type": "classic", "x-max-length": int32(pagesWaiting), "x-overflow": "reject-publish",
		})
		if err != nil {
			return err
		}
		l.replyTo = queue.Name
		if err := l.channel.Qos(pagesWaiting, 0, false); err != nil {
			return err
		}
	}
	// The broker handles a channel's frames in order, so direct reply-to need not be waited for.
	l.replies, err = l.channel.Consume(l.replyTo, "", !throttled, false, false, !throttled, nil)
	return err
}

func (l *line) throttled() bool { return l.replyTo != directReplyTo }

// discard does not wait, since an alarm would stall it. Closing the connection ends the goroutine.
func (l *line) discard() {
	if l.channel != nil {
		go l.channel.Close()
	}
}

// cause is the broker's reason for ending the line, or else err.
func (l *line) cause(err error) error {
	if !l.channel.IsClosed() {
		return err
	}
	if cause := <-l.closes; cause != nil {
		return cause
	}
	return cmp.Or[error](err, amqp.ErrClosed)
}
