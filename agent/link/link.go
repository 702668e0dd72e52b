// Package link keeps the agent's long-lived connections: each is dialled on
// first need, and again after it has ended.
package link

import (
	"cmp"
	"context"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// redialPause lets a crowd of waiters share one failed dial.
const redialPause = 50 * time.Millisecond

var errClosed = protocol.Errorf(protocol.CodeBrokerUnavailable, "the agent has closed its connection to RabbitMQ")

// Link is a connection to one vhost that many goroutines share.
type Link struct {
	dialer  *broker.Dialer
	vhost   string // empty for the control vhost
	purpose string
	prepare func(*amqp.Channel) error

	turn     chan struct{} // a mutex whose waiters can give up; it guards the next three
	channel  *amqp.Channel
	failure  error
	failedAt time.Time

	mutex  sync.Mutex // never held during I/O, so that Close can end a stalled call
	conn   *broker.Conn
	closed bool
}

// New returns a Link without dialling. If set, prepare runs on each new channel of Publish.
func New(dialer *broker.Dialer, purpose string, prepare func(*amqp.Channel) error) *Link {
	return &Link{dialer: dialer, purpose: purpose, prepare: prepare, turn: make(chan struct{}, 1)}
}

// NewIn returns a Link to a vhost other than the control vhost.
func NewIn(dialer *broker.Dialer, vhost, purpose string) *Link {
	l := New(dialer, purpose, nil)
	l.vhost = vhost
	return l
}

// Conn returns the open connection.
func (l *Link) Conn(ctx context.Context) (conn *broker.Conn, err error) {
	err = l.inTurn(ctx, func() error {
		conn, err = l.connect(ctx)
		return err
	})
	return conn, err
}

// Publish sends m and waits for the broker's answer, which is false if a queue refused m.
// After an error m may have been sent.
func (l *Link) Publish(ctx context.Context, m broker.Message) (accepted bool, err error) {
	var channel *amqp.Channel
	err = l.inTurn(ctx, func() error {
		channel, err = l.confirming(ctx)
		return err
	})
	if err != nil {
		return false, err
	}
	confirm, err := channel.PublishWithDeferredConfirm(m.Exchange, m.Key, false, false, m.Publishing)
	if err != nil {
		return false, broker.Explain(err)
	}
	accepted, err = confirm.WaitContext(ctx)
	if !accepted && err == nil && channel.IsClosed() {
		err = amqp.ErrClosed
	}
	return accepted, broker.Explain(err)
}

// Close ends the connection for good.
func (l *Link) Close() {
	l.mutex.Lock()
	conn := l.conn
	l.closed = true
	l.mutex.Unlock()
	if conn != nil {
		conn.Close()
	}
}

func (l *Link) inTurn(ctx context.Context, do func() error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
		return do()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *Link) connect(ctx context.Context) (*broker.Conn, error) {
	l.mutex.Lock()
	conn, closed := l.conn, l.closed
	l.mutex.Unlock()
	switch {
	case closed:
		return nil, errClosed
	case conn != nil && !conn.IsClosed():
		return conn, nil
	case time.Since(l.failedAt) < redialPause:
		return nil, l.failure
	}
	conn, err := l.dialer.Dial(ctx, l.vhost, l.purpose)
	if err != nil {
		if ctx.Err() == nil {
			l.failure, l.failedAt = err, time.Now()
		}
		return nil, err
	}
	l.mutex.Lock()
	l.conn, closed = conn, l.closed
	l.mutex.Unlock()
	if closed {
		conn.Close()
		return nil, errClosed
	}
	return conn, nil
}

func (l *Link) confirming(ctx context.Context) (*amqp.Channel, error) {
	if l.channel != nil && !l.channel.IsClosed() {
		return l.channel, nil
	}
	conn, err := l.connect(ctx)
	if err != nil {
		return nil, err
	}
	channel, err := conn.Channel()
	if err == nil && l.prepare != nil {
		err = l.prepare(channel)
	}
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		return nil, broker.Explain(err)
	}
	l.channel = channel
	return channel, nil
}

// WhyEnded says why a consumer's deliveries have stopped. closes comes from the channel's NotifyClose.
func WhyEnded(channel *amqp.Channel, closes <-chan *amqp.Error) error {
	if !channel.IsClosed() {
		return protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ cancelled the consumer: its queue was deleted or is unavailable")
	}
	return broker.Explain(cmp.Or(<-closes, amqp.ErrClosed))
}

// DeclareExchange declares one of the agent's own exchanges.
func DeclareExchange(channel *amqp.Channel, name string) error {
	return channel.ExchangeDeclare(name, amqp.ExchangeTopic, true, false, false, false, nil)
}
