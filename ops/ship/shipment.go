package ship

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/capacity"
)

// shipment is the pipeline of one term. Its goroutine publishes while its feed talks to Redis.
type shipment struct {
	*transport
	term        *term
	feed        *feed
	destination *destination
	publisher   *broker.Publisher[parcel]

	moved     time.Time // when the broker last answered, or had nothing to answer
	fullSince time.Time
	broken    bool // an outcome was not a confirm, so later confirms must not count
}

// ship runs until ctx ends or something fails, and then calls end with the cause.
// It goes on to wait for the outstanding confirms, since an item without one is sent again. Only the end of service cuts that short.
func (t *transport) ship(service, ctx context.Context, end context.CancelCauseFunc, current *term) {
	conn, err := t.service.dialer.Dial(ctx, "", "ship "+t.queue)
	if err != nil {
		end(err)
		return
	}
	defer conn.Close()
	defer conn.AbortAfter(ctx, broker.StallTimeout)()
	defer conn.AbortAfter(service, t.service.confirmGrace)()

	s := &shipment{transport: t, term: current, feed: newFeed(t, current), destination: newDestination(t, conn)}
	err = s.destination.refresh(ctx)
	if err == nil {
		// A channel for each term: a full quorum queue goes on refusing one that it once refused.
		s.publisher, err = broker.NewPublisher[parcel](conn)
	}
	if err != nil {
		end(err)
		return
	}
	t.singles = max(t.singles, 1) // if the last owner's fault persists, it duplicates one message
	end(s.run(ctx, conn))
	for s.publisher.Pending() > 0 {
		<-s.publisher.Ready()
		_ = s.collect() // the term already has its cause
	}
}

func (s *shipment) run(ctx context.Context, conn *broker.Conn) error {
	stallCheck := time.NewTicker(s.service.lease)
	defer stallCheck.Stop()
	watch := time.NewTicker(s.service.beat)
	defer watch.Stop()
	for {
		s.feed.ask(ctx, s.destination.gauge.Free(), s.publisher.Pending() == 0)
		retry, err := s.publish(ctx)
		if err != nil {
			return err
		}
		s.feed.ask(ctx, s.destination.gauge.Free(), s.publisher.Pending() == 0)
		select {
		case answer := <-s.feed.answers:
			err = s.feed.receive(ctx, answer)
		case err = <-s.feed.awake:
			s.feed.awake = nil
		case <-s.publisher.Ready():
			err = s.collect()
		case <-retry:
		case <-watch.C:
			if s.publisher.Pending() == 0 {
				err = s.destination.watch(ctx)
			}
		case <-stallCheck.C:
			// An alarm is waited out: what was sent would arrive twice if the connection were given up.
			if conn.Blocked() {
				s.moved = time.Now()
			} else if s.publisher.Pending() > 0 && time.Since(s.moved) > broker.StallTimeout {
				conn.Abort()
				err = errors.New("RabbitMQ has stopped confirming messages")
			}
		case <-conn.Done():
			err = conn.Err()
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

// publish sends what it may. If only time can make room for more, retry says when to try again.
func (s *shipment) publish(ctx context.Context) (retry <-chan time.Time, err error) {
	for len(s.feed.waiting) > 0 && ctx.Err() == nil {
		idle := s.publisher.Pending() == 0
		if !idle && (s.singles > 0 || s.publisher.Full()) {
			break
		}
		next, message, gauge := s.feed.waiting[0], s.envelope, s.destination.gauge
		message.Body = next.body
		verdict := capacity.Fits
		if idle {
			if err := s.destination.refresh(ctx); err != nil {
				return nil, err
			}
			// With no confirm outstanding, the queue's length counts all that was sent.
			verdict, err = gauge.Ask(ctx, &message, func() {})
			if err != nil {
				return nil, err
			}
			s.moved = time.Now()
		}
		now := time.Now()
		switch {
		case now.After(*s.term.safeUntil.Load()): // This process was stalled, and the items may be another's by now.
			return nil, errYield
		case idle && gauge.NeverFits(&message):
			s.feed.advance()
			s.tooLarge(next)
			continue
		case verdict != capacity.Fits:
			return s.waitForRoom(now, verdict), nil
		case !idle && (s.destination.overdue(now) || !gauge.StillFits(&message)):
			return nil, nil
		}
		s.feed.advance()
		gauge.Add(&message)
		// The connection's own deadline ends this, so that an outcome is not lost to a shutdown.
		if err := s.publisher.Publish(context.WithoutCancel(ctx), message, next); err != nil {
			return nil, err
		}
		// At once, so that nothing overtakes a parcel that has to be split.
		if err := s.collect(); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// waitForRoom asks often at first, as a queue with a consumer is full only for moments.
func (s *shipment) waitForRoom(now time.Time, verdict capacity.Verdict) <-chan time.Time {
	if s.fullSince.IsZero() {
		s.fullSince = now
	}
	waited := now.Sub(s.fullSince)
	if gauge := s.destination.gauge; waited > s.service.beat && gauge.Stuck(verdict, waited) {
		s.term.hindrance.Store(new(errors.New(gauge.Explain(verdict).Message)))
	}
	return time.After(min(time.Millisecond+waited/4, s.service.beat/4))
}

// collect takes the outcomes that are known. Progress stops at the first that is a failure.
func (s *shipment) collect() error {
	for {
		sent, outcome, known := s.publisher.Next()
		switch {
		case !known:
			return nil
		case s.broken:
		case outcome == broker.Confirmed:
			s.shipped.Add(int64(len(sent.ends)))
			s.singles = max(s.singles-1, 0)
			s.finish(sent)
		case outcome == broker.TooLarge:
			s.tooLarge(sent)
		default:
			s.broken = true
			return s.explain(outcome)
		}
	}
}

func (s *shipment) explain(outcome broker.Outcome) error {
	switch outcome {
	case broker.Returned:
		return fmt.Errorf("the exchange %q has no route for the key %q", s.envelope.Exchange, s.envelope.Key)
	case broker.Rejected:
		s.singles = broker.Window
		return fmt.Errorf("RabbitMQ rejected a message: %q, or another queue bound to %q, is full or unavailable",
			s.queue, s.envelope.Exchange)
	default:
		return s.publisher.Err()
	}
}

// tooLarge splits a parcel, or sets its one item aside. Everything before it has been confirmed.
func (s *shipment) tooLarge(p parcel) {
	if len(p.ends) > 1 {
		s.feed.waiting = slices.Insert(s.feed.waiting, 0, p.halves()...)
		return
	}
	s.term.progress.aside = append(s.term.progress.aside, p.first)
	s.oversize.Add(1)
	s.log.Warn("an item is too large for RabbitMQ and goes to the side list", "bytes", len(p.body), "list", s.store.side())
	s.finish(p)
}

func (s *shipment) finish(p parcel) {
	s.feed.finish(p)
	s.moved = time.Now()
	if !s.fullSince.IsZero() {
		s.fullSince = time.Time{}
		s.term.hindrance.Store(nil)
	}
}
