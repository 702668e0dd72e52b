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

// callChannel serves one call at a time, so that a refusal by the broker ends only that call.
type callChannel struct {
	conn    *broker.Conn
	amqp    *amqp.Channel
	replyTo string
	replies <-chan amqp.Delivery
	returns chan amqp.Return
	closes  chan *amqp.Error
}

// takeChannel returns a channel that nobody else uses. A throttled one takes its replies from
// a short queue, so that the agent cannot send pages faster than they are read.
func (t *amqpTransport) takeChannel(ctx context.Context, throttled bool) (*callChannel, error) {
	conn, err := t.connection(ctx)
	if err != nil {
		return nil, err
	}
	if !throttled {
		if ch := t.idleChannel(); ch != nil {
			return ch, nil
		}
	}
	ch := &callChannel{conn: conn, replyTo: directReplyTo}
	if err := t.bounded(ctx, conn, func() error { return ch.open(throttled) }); err != nil {
		ch.discard()
		if throttled && broker.Refused(err, amqp.AccessRefused) {
			return nil, protocol.AsError(broker.Explain(err)).
				WithHint(`pages need a reply queue: give %q configure and read permission on ^amq\.gen-`, conn.User)
		}
		return nil, broker.Explain(err)
	}
	return ch, nil
}

func (t *amqpTransport) idleChannel() *callChannel {
	for {
		select {
		case ch := <-t.idle:
			if !ch.amqp.IsClosed() {
				return ch
			}
		default:
			return nil
		}
	}
}

// release keeps for the next call a channel on which nothing more is expected.
func (t *amqpTransport) release(ch *callChannel) {
	if ch.throttled() {
		ch.discard()
		return
	}
	select {
	case t.idle <- ch:
	default:
		ch.discard()
	}
}

// bounded runs calls of the library, which heed no context, and hangs up if the broker stalls them.
func (t *amqpTransport) bounded(ctx context.Context, conn *broker.Conn, do func() error) error {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	defer conn.AbortAfter(ctx, abortGrace)()
	return do()
}

func (ch *callChannel) open(throttled bool) (err error) {
	ch.amqp, err = ch.conn.Channel()
	if err != nil {
		return err
	}
	ch.returns = ch.amqp.NotifyReturn(make(chan amqp.Return, 1))
	ch.closes = ch.amqp.NotifyClose(make(chan *amqp.Error, 1))
	if throttled {
		queue, err := ch.amqp.QueueDeclare("", false, true, true, false, amqp.Table{
			"x-queue-type": "classic", "x-max-length": int32(pagesWaiting), "x-overflow": "reject-publish",
		})
		if err != nil {
			return err
		}
		ch.replyTo = queue.Name
		if err := ch.amqp.Qos(pagesWaiting, 0, false); err != nil {
			return err
		}
	}
	// The broker handles a channel's frames in order, so direct reply-to need not be waited for.
	ch.replies, err = ch.amqp.Consume(ch.replyTo, "", !throttled, false, false, !throttled, nil)
	return err
}

func (ch *callChannel) throttled() bool { return ch.replyTo != directReplyTo }

// discard does not wait, since an alarm would stall it. Closing the connection ends the goroutine.
func (ch *callChannel) discard() {
	if ch.amqp != nil {
		go ch.amqp.Close()
	}
}

// cause is the broker's reason for closing the channel, or else err.
func (ch *callChannel) cause(err error) error {
	if !ch.amqp.IsClosed() {
		return err
	}
	if cause := <-ch.closes; cause != nil {
		return cause
	}
	return cmp.Or[error](err, amqp.ErrClosed)
}
