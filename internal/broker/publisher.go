package broker

import (
	"context"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/protocol"
)

// Outcome is what became of a published message.
type Outcome int

// Only Confirmed allows the original to be removed.
const (
	Unknown   Outcome = iota // the channel ended first; the copy may exist
	Confirmed                // stored by every queue that it was routed to, and there was one
	Returned                 // routed to no queue
	Rejected                 // refused by a queue, most often a full one
	TooLarge                 // over the broker's size limit; the Publisher goes on working
)

const (
	// Window is the most messages that a Publisher has unconfirmed.
	Window = 1000
	// WindowBytes limits their Footprint; one message may overshoot it.
	WindowBytes = 16 << 20
	// smallBody is a size that any usable broker accepts.
	smallBody = 16 << 10
)

// Publisher publishes mandatory messages in a pipeline on a channel of its own
// and reports their outcomes in order, each with the token it was given.
// A message that has an envelope goes over AMQP 1.0, and any other over 0-9-1.
// One goroutine uses it, and no other Publisher uses its connection meanwhile.
type Publisher[T any] struct {
	conn    *Conn
	channel *amqp.Channel
	returns chan amqp.Return
	closes  chan *amqp.Error
	cause   *amqp.Error
	sender  *amqp10.Sender // nil until a message needs it

	pending  []*receipt[T] // oldest first
	bytes    int
	accepted int // the largest body that is known to fit
}

type receipt[T any] struct {
	token    T
	message  Message
	bytes    int
	confirm  *amqp.DeferredConfirmation
	returned bool
	doubted  bool
	tooLarge bool
	// overAMQP10 takes the place of all but token and bytes.
	overAMQP10 *amqp10.Receipt
}

// NewPublisher opens a channel in confirm mode.
func NewPublisher[T any](conn *Conn) (*Publisher[T], error) {
	p := &Publisher[T]{conn: conn, accepted: smallBody}
	return p, p.open()
}

func (p *Publisher[T]) open() error {
	channel, err := p.conn.TakeChannel()
	if err != nil {
		return Explain(err)
	}
	p.channel, p.cause = channel, nil
	// The library drops a return that finds this buffer full, and the confirm then says all is well.
	p.returns = channel.NotifyReturn(make(chan amqp.Return, Window))
	p.closes = channel.NotifyClose(make(chan *amqp.Error, 1))
	return Explain(channel.Confirm(false))
}

// AssumeNoSize is for a broker whose size limit may be below that of even a small message. It comes before the first Publish.
func (p *Publisher[T]) AssumeNoSize() { p.accepted = 0 }

// Pending is the number of outcomes not yet taken.
func (p *Publisher[T]) Pending() int { return len(p.pending) }

// Full reports whether an outcome must be taken before the next Publish.
func (p *Publisher[T]) Full() bool { return len(p.pending) >= Window || p.bytes >= WindowBytes }

// Broken reports whether the channel has ended, so that nothing more can be sent.
func (p *Publisher[T]) Broken() bool {
	return p.channel.IsClosed() || p.sender != nil && p.sender.Err() != nil
}

// Publish sends m, which has passed Conn.Check, without waiting for its confirm.
// After an error the message has no outcome, and may have been sent.
func (p *Publisher[T]) Publish(ctx context.Context, m Message, token T) error {
	if p.Full() {
		return protocol.Errorf(protocol.CodeInternal, "published past the window")
	}
	// The two protocols use two connections, so the order holds only if one waits for the other.
	overAMQP10 := m.envelope() != nil
	if last := len(p.pending) - 1; last >= 0 && overAMQP10 != (p.pending[last].overAMQP10 != nil) {
		if err := p.awaitAll(ctx); err != nil {
			return err
		}
	}
	if overAMQP10 {
		return p.publishAMQP10(ctx, m, token)
	}
	// A message over the broker's limit closes the channel, which would leave
	// the whole window in doubt. So one larger than any before it goes alone.
	alone := len(m.Body) > p.accepted
	if alone {
		if err := p.awaitAll(ctx); err != nil {
			return err
		}
	}
	r := &receipt[T]{token: token, message: m, bytes: m.Footprint()}
	err := p.conn.socket.hold(func() (err error) {
		r.confirm, err = p.channel.PublishWithDeferredConfirm(m.Exchange, m.Key, true, false, m.Publishing)
		return err
	})
	if err == nil {
		p.pending = append(p.pending, r)
		p.bytes += r.bytes
	}
	if alone && (err != nil || p.awaitAll(ctx) == nil) {
		return p.afterLarge(r, err)
	}
	return p.explain(err)
}

// afterLarge learns from a message that went alone. The broker may close the
// channel while the body is still being written, and then publishErr is set.
func (p *Publisher[T]) afterLarge(r *receipt[T], publishErr error) error {
	if publishErr == nil && r.confirm.Acked() {
		p.accepted = len(r.message.Body)
	}
	cause := p.closeCause()
	if cause == nil || cause.Code != amqp.PreconditionFailed || !strings.Contains(cause.Reason, "message size") {
		return p.explain(publishErr)
	}
	r.tooLarge = true
	if publishErr != nil {
		p.pending = append(p.pending, r)
		p.bytes += r.bytes
	}
	p.matchReturns()
	_ = p.open() // a failure shows at the next Publish
	return nil
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Flush sends what is buffered. A failure ends the connection, and so every confirm.
func (p *Publisher[T]) Flush() { _ = p.conn.socket.flush() }

// Ready flushes and returns a channel that is closed once the
// oldest outcome is known. With nothing pending it is nil.
func (p *Publisher[T]) Ready() <-chan struct{} {
	if len(p.pending) == 0 {
		return nil
	}
	p.Flush()
	return p.pending[0].done()
}

func (r *receipt[T]) done() <-chan struct{} {
	if r.overAMQP10 != nil {
		return r.overAMQP10.Done
	}
	if r.tooLarge {
		return closedChannel
	}
	return r.confirm.Done()
}

// Next takes the oldest outcome if it is known.
func (p *Publisher[T]) Next() (token T, outcome Outcome, ok bool) {
	if len(p.pending) == 0 {
		return token, Unknown, false
	}
	r := p.pending[0]
	select {
	case <-r.done():
	default:
		return token, Unknown, false
	}
	p.matchReturns() // a return always comes before its confirm
	p.pending[0] = nil
	p.pending = p.pending[1:]
	p.bytes -= r.bytes
	switch {
	case r.overAMQP10 != nil:
		outcome = outcomesOfAMQP10[r.overAMQP10.Outcome]
	case r.tooLarge:
		outcome = TooLarge
	case r.confirm.Acked() && r.returned:
		outcome = Returned
	case r.confirm.Acked() && !r.doubted:
		outcome = Confirmed
	case r.confirm.Acked():
		outcome = Unknown
	default:
		if r.returned { // the broker acks what it returns, so the return was a later twin's
			p.markReturned(&r.message)
		}
		if !p.channel.IsClosed() {
			outcome = Rejected
		}
	}
	return r.token, outcome, true
}

// Wait takes the oldest outcome, of which there must be one, once it is known.
// After StallTimeout it hangs up, and the outcome is Unknown. It fails only when ctx ends.
func (p *Publisher[T]) Wait(ctx context.Context) (token T, outcome Outcome, err error) {
	token, outcome, ok := p.Next()
	if ok {
		return token, outcome, nil
	}
	if err := p.await(ctx, p.Ready()); err != nil {
		return token, Unknown, err
	}
	token, outcome, _ = p.Next()
	return token, outcome, nil
}

func (p *Publisher[T]) awaitAll(ctx context.Context) error {
	p.Flush()
	for _, r := range p.pending {
		if err := p.await(ctx, r.done()); err != nil {
			return err
		}
	}
	return nil
}

func (p *Publisher[T]) await(ctx context.Context, done <-chan struct{}) error {
	stall := time.AfterFunc(StallTimeout, p.conn.Abort)
	defer stall.Stop()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Err says why an outcome was Unknown.
func (p *Publisher[T]) Err() error {
	if p.sender != nil && p.sender.Err() != nil {
		return p.sender.Err()
	}
	return p.explain(protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ did not say whether it stored a copy"))
}

// explain prefers the broker's reason for closing the channel to the library's "channel is not open".
func (p *Publisher[T]) explain(err error) error {
	if err == nil {
		return nil
	}
	if cause := p.closeCause(); cause != nil {
		return Explain(cause)
	}
	return Explain(err)
}

func (p *Publisher[T]) closeCause() *amqp.Error {
	if p.cause == nil && p.channel.IsClosed() {
		p.cause = <-p.closes
	}
	return p.cause
}

// Close ends the channel. With outcomes pending it ends the connection, since
// the broker may be stalled and their fate no longer matters.
func (p *Publisher[T]) Close() {
	if len(p.pending) > 0 || p.conn.Blocked() {
		p.conn.Abort()
	}
	if p.sender != nil {
		p.sender.Close()
	}
	if p.channel != nil {
		stall := time.AfterFunc(closeTimeout, p.conn.Abort)
		_ = p.channel.Close()
		stall.Stop()
	}
}
