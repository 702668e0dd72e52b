package amqp10

import (
	"context"
	"sync/atomic"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/warrener/warrener/internal/pause"
)

// windowPoll is how often a sender that an alarm holds up looks whether it may go on.
const windowPoll = 10 * time.Millisecond

// Outcome is what became of a message that was sent.
type Outcome int

// Only Accepted says that a queue has the message.
const (
	Unknown Outcome = iota
	Accepted
	Unroutable
	Rejected
	TooLarge
)

// Receipt stands for a message that was sent.
type Receipt struct {
	// Done is closed once Outcome is set.
	Done    chan struct{}
	Outcome Outcome
	receipt goamqp.SendReceipt
}

func settled(outcome Outcome) *Receipt {
	r := &Receipt{Done: make(chan struct{}), Outcome: outcome}
	close(r.Done)
	return r
}

// Sender publishes in a pipeline. Messages reach a queue in the order in which they were sent. One goroutine uses it.
type Sender struct {
	conn    *Conn
	session *goamqp.Session
	// links has a link for each address, because a message can name its own only in its bare message.
	links   map[address]*goamqp.Sender
	pending chan *Receipt
	last    *Receipt
	failure atomic.Pointer[error]
}

type address struct{ exchange, key string }

func (a address) String() string {
	if a.exchange == "" {
		return queuePrefix + escape(a.key)
	}
	return "/exchanges/" + escape(a.exchange) + "/" + escape(a.key)
}

// NewSender opens a session on which window messages may await their outcomes. The caller must close it.
func (c *Conn) NewSender(window int) (*Sender, error) {
	session, err := c.begin()
	if err != nil {
		return nil, explain(err)
	}
	s := &Sender{conn: c, session: session, links: map[address]*goamqp.Sender{}, pending: make(chan *Receipt, window), last: settled(Accepted)}
	go s.awaitOutcomes()
	return s, nil
}

func (s *Sender) awaitOutcomes() {
	for r := range s.pending {
		state, err := r.receipt.Wait(context.Background())
		s.fail(err)
		switch state.(type) {
		case *goamqp.StateAccepted:
			r.Outcome = Accepted
		case *goamqp.StateReleased:
			r.Outcome = Unroutable
		case *goamqp.StateRejected:
			r.Outcome = Rejected
		}
		close(r.Done)
	}
}

func (s *Sender) fail(err error) {
	if err != nil {
		s.failure.CompareAndSwap(nil, new(explain(err)))
	}
}

// Err says why nothing more can be sent, or is nil.
func (s *Sender) Err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Send publishes an encoded message. It waits while the broker grants no credit, as in an alarm.
// After an error the message has no outcome, and may have been sent.
func (s *Sender) Send(ctx context.Context, exchange, key string, encoded []byte) (*Receipt, error) {
	link, err := s.link(address{exchange, key})
	if refused := refusal(err); refused != nil && refused.Condition == goamqp.ErrCondNotFound {
		return settled(Unroutable), nil
	}
	if err == nil && link.MaxMessageSize() > 0 && uint64(len(encoded)) > link.MaxMessageSize() {
		return settled(TooLarge), nil
	}
	r := &Receipt{Done: make(chan struct{})}
	if err == nil {
		err = s.conn.patiently(answerPatience, func(context.Context) (err error) {
			for s.conn.socket.windowShut.Load() && !s.conn.IsClosed() && s.Err() == nil {
				if err := pause.For(ctx, windowPoll); err != nil {
					return err
				}
			}
			r.receipt, err = link.SendWithReceipt(ctx, wrap(encoded), nil)
			return err
		})
	}
	if err != nil {
		s.fail(err)
		return nil, s.Err()
	}
	s.pending <- r
	s.last = r
	return r, nil
}

func (s *Sender) link(to address) (link *goamqp.Sender, err error) {
	link = s.links[to]
	if link != nil {
		return link, nil
	}
	err = s.conn.patiently(answerPatience, func(ctx context.Context) (err error) {
		if len(s.links) == linksPerSession {
			<-s.last.Done // Closing a link would leave its messages without an outcome.
			for _, link := range s.links {
				_ = link.Close(ctx) // If the session has failed, so does the next call.
			}
			clear(s.links)
		}
		link, err = s.session.NewSender(ctx, to.String(), &goamqp.SenderOptions{SettlementMode: goamqp.SenderSettleModeUnsettled.Ptr()})
		return err
	})
	if err == nil {
		s.links[to] = link
	}
	return link, err
}

// Close ends the session, and with it every wait for an outcome.
func (s *Sender) Close() {
	_ = s.conn.patiently(closePatience, s.session.Close) // One that fails to end has gone with its connection.
	close(s.pending)
}
