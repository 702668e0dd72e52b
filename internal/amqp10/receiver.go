package amqp10

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	goamqp "github.com/Azure/go-amqp"
)

// ErrTooManyReceivers says that a receiver must be closed before another is attached.
var ErrTooManyReceivers = errors.New("too many receivers")

// Receivers is the session on which one walk receives. One goroutine uses it.
type Receivers struct {
	conn     *Conn
	session  *goamqp.Session
	attached int
	failure  atomic.Pointer[error]
}

// Receivers opens a session, which the caller must close.
func (c *Conn) Receivers() (*Receivers, error) {
	session, err := c.begin()
	if err != nil {
		return nil, explain(err)
	}
	return &Receivers{conn: c, session: session}, nil
}

// fail takes the first error of any receiver for that of them all, since most end the session.
func (g *Receivers) fail(err error) {
	if err != nil {
		g.failure.CompareAndSwap(nil, new(explain(err)))
	}
}

// Err says why the receivers can no longer be relied on, or is nil.
func (g *Receivers) Err() error {
	if g.conn.IsClosed() {
		g.fail(cmp.Or(g.conn.conn.Err(), error(&goamqp.ConnError{})))
	}
	if failure := g.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Throttle has wait called between reads from the network; nil ends that. The library would buffer all that was asked for.
func (g *Receivers) Throttle(wait func()) { g.conn.socket.throttle.Store(&wait) }

// Close ends the session.
func (g *Receivers) Close() {
	_ = g.conn.patiently(closePatience, g.session.Close) // One that fails to end has gone with its connection.
}

// Receiver takes messages from a queue, and holds them until they are accepted or it is detached. Its failures show in Err.
type Receiver struct {
	*Receivers
	link *goamqp.Receiver

	mutex sync.Mutex
	// unsettled has the deliveries by their tags, which count from 1.
	unsettled map[uint64]*goamqp.Message
	delivered uint64
	// accepted is a tag up to which every delivery has been accepted.
	accepted uint64
}

// Attach opens a receiver that has asked for no message yet. streamOffset is where to start in a stream, or empty.
func (g *Receivers) Attach(queue, streamOffset string) (*Receiver, error) {
	if g.attached == linksPerSession {
		return nil, ErrTooManyReceivers
	}
	options := &goamqp.ReceiverOptions{Credit: -1}
	if streamOffset != "" {
		options.Filters = []goamqp.LinkFilter{goamqp.NewLinkFilter("rabbitmq:stream-offset-spec", 0, streamOffset)}
	}
	r := &Receiver{Receivers: g, unsettled: map[uint64]*goamqp.Message{}}
	err := g.conn.patiently(answerPatience, func(ctx context.Context) (err error) {
		r.link, err = g.session.NewReceiver(ctx, queuePrefix+escape(queue), options)
		return err
	})
	if err != nil {
		g.fail(err)
		return nil, g.Err()
	}
	g.attached++
	return r, nil
}

// Ask lets the broker send that many more messages.
func (r *Receiver) Ask(count int) { r.fail(r.link.IssueCredit(uint32(count))) }

// Drain takes back what was asked for. It returns once the queue has answered, which is behind its last delivery.
// It may be called from a goroutine of its own.
func (r *Receiver) Drain() {
	r.fail(r.conn.patiently(answerPatience, func(ctx context.Context) error { return r.link.DrainCredit(ctx, nil) }))
}

// Receive gives the next encoded message and its tag. Once ctx has ended it gives those that have arrived, and then the tag 0.
// It may be called from a goroutine of its own.
func (r *Receiver) Receive(ctx context.Context) (encoded []byte, tag uint64) {
	m, err := r.link.Receive(ctx, nil)
	if err != nil && ctx.Err() != nil {
		m, err = r.link.Prefetched(), nil
	}
	if m == nil {
		r.fail(err)
		return nil, 0
	}
	encoded, m.Data = unwrap(m), nil
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.delivered++
	r.unsettled[r.delivered] = m
	return encoded, r.delivered
}

// Accept removes a delivery from its queue, and with multiple every earlier one too. It tells how many those were.
func (r *Receiver) Accept(tag uint64, multiple bool) (count int) {
	first := tag
	if multiple {
		first, r.accepted = r.accepted+1, tag
	}
	for ; first <= tag; first++ {
		r.mutex.Lock()
		m := r.unsettled[first]
		delete(r.unsettled, first)
		r.mutex.Unlock()
		if m != nil {
			r.fail(r.link.AcceptMessage(context.Background(), m))
			count++
		}
	}
	return count
}

// Holds reports whether any delivery has not been accepted.
func (r *Receiver) Holds() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return len(r.unsettled) > 0
}

// Detach returns once the queue has what was accepted, and has taken back the rest in its order.
// From RabbitMQ 4.3 a quorum queue does not count that against its delivery limit.
func (r *Receiver) Detach() {
	r.attached--
	r.fail(r.conn.patiently(answerPatience, r.link.Close))
}
