package amqpserver

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/agent/shutdown"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// smallReply is a size that any usable broker accepts.
	smallReply = 16 << 10
	// maxResends bounds the connections that a flood of replies to a full queue can take.
	maxResends = 8
)

// address is where, and in which encoding, a command's replies go.
type address struct {
	queue         string // empty if the caller wants none
	correlationID string
	codec         protocol.Codec
}

func (to address) message(status int, body []byte) broker.Message {
	return broker.Message{Key: to.queue, Publishing: amqp.Publishing{
		Type: strconv.Itoa(status), CorrelationId: to.correlationID, ContentType: string(to.codec), Body: body,
		Timestamp: time.Now(), // so that a caller can give a deadline by the agent's clock
	}}
}

func (to address) loggable() string { return strings.ToValidUTF8(to.queue, "?") }

// direct reports whether replies go straight to the caller's channel, which 3.x counts as unroutable.
func direct(queue string) bool { return strings.HasPrefix(queue, "amq.rabbitmq.reply-to") }

// replies is the only code that publishes them. Each call waits for the confirm,
// which costs the caller nothing and keeps one command's replies in order.
type replies struct {
	shared  *link.Link
	pool    *broker.Pool
	vhost   string
	resends chan struct{}
	trials  trials
}

func newReplies(dialer *broker.Dialer, pool *broker.Pool) *replies {
	return &replies{
		shared: link.New(dialer, "replies", nil), pool: pool, vhost: dialer.URI().Vhost, resends: make(chan struct{}, maxResends),
		trials: trials{link: link.New(dialer, "first direct replies", nil), turn: semaphore.NewWeighted(1), known: map[string]bool{}},
	}
}

func (r *replies) close() {
	r.shared.Close()
	r.trials.link.Close()
}

// send publishes once. Small replies share a connection.
func (r *replies) send(ctx context.Context, m broker.Message) (broker.Outcome, error) {
	if len(m.Body) > smallReply {
		return r.sendAlone(ctx, m)
	}
	if direct(m.Key) && !r.trials.passed(m.Key) {
		return r.trials.send(ctx, m)
	}
	switch accepted, err := r.shared.Publish(ctx, m); {
	case err != nil:
		return broker.Unknown, err
	case accepted:
		return broker.Confirmed, nil
	}
	return broker.Rejected, nil
}

// sendAlone borrows a connection, so that a long reply holds up no other and one
// over the broker's limit takes no other with it.
func (r *replies) sendAlone(ctx context.Context, m broker.Message) (result broker.Outcome, err error) {
	if len(m.Body) > protocol.MaxReplyBytes {
		return broker.TooLarge, nil
	}
	err = r.borrow(ctx, func(conn *broker.Conn) error {
		publisher, err := broker.NewPublisher[struct{}](conn)
		if err != nil {
			return err
		}
		defer publisher.Close()
		err = publisher.Publish(ctx, m, struct{}{})
		if err == nil {
			_, result, err = publisher.Wait(ctx)
		}
		if err == nil && result == broker.Unknown {
			err = publisher.Err()
		}
		if err != nil && conn.Unreadable() { // the address crashed it, and would again
			result, err = broker.Returned, nil
		}
		return err
	})
	return result, err
}

// inspect gives the depth and the consumers of a reply address. One whose caller has gone is queue_not_found.
func (r *replies) inspect(ctx context.Context, replyTo string) (queue amqp.Queue, err error) {
	err = r.borrow(ctx, func(conn *broker.Conn) error {
		queue, err = conn.Count(replyTo)
		return err
	})
	return queue, err
}

func (r *replies) borrow(ctx context.Context, use func(*broker.Conn) error) error {
	conn, err := r.pool.Get(ctx, r.vhost)
	if err != nil {
		return err
	}
	defer r.pool.Put(conn)
	defer conn.AbortAfter(ctx, shutdown.Grace)()
	return use(conn)
}

// deliver sends a final reply through reconnects and, if it is to insist, until a full reply queue takes it.
func (r *replies) deliver(ctx context.Context, m broker.Message, insist bool) (result broker.Outcome, err error) {
	gaveUp := link.Poll(ctx, func() (bool, error) {
		result, err = r.send(ctx, m)
		if result == broker.Rejected {
			result, err = r.resend(ctx, m)
		}
		return err == nil && (result != broker.Rejected || !insist), nil
	})
	return result, cmp.Or(err, gaveUp)
}

// resend uses a new channel, since a quorum queue goes on refusing one that it once refused.
func (r *replies) resend(ctx context.Context, m broker.Message) (broker.Outcome, error) {
	select {
	case r.resends <- struct{}{}:
		defer func() { <-r.resends }()
		return r.sendAlone(ctx, m)
	default:
		return broker.Rejected, nil
	}
}
