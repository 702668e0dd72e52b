package ship

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// confirmGrace is how long a term that is ending waits for outstanding confirms.
const confirmGrace = 3 * time.Second

var errBlocked = errors.New("a memory or disk alarm in RabbitMQ blocks publishing")

// transport is this replica's part in shipping one list.
type transport struct {
	address
	service *Service
	store   store
	log     *slog.Logger
	resumed chan struct{}
	// singles is how many messages are yet to go one at a time. A queue that
	// refuses one message may take the next, which would overtake it.
	singles int

	seen                        atomic.Pointer[state]
	shipped, failures, oversize atomic.Int64
}

func newTransport(s *Service, a address, log *slog.Logger) *transport {
	t := &transport{
		address: a, service: s, store: store{s.connect, a.queue},
		log: log.With("transport", a.queue), resumed: make(chan struct{}, 1),
	}
	t.seen.Store(&state{})
	return t
}

// beat is the pace at which a replica looks at a list that it does not own.
func (t *transport) beat() time.Duration { return t.service.leaseTime / 6 }

// term is one spell of ownership. Any fault ends it and frees the list, since another replica may fare better.
type term struct {
	token    string
	progress progress
	problem  error // what ended it

	safeUntil atomic.Pointer[time.Time] // nobody else can own the list before then
	hindrance atomic.Pointer[error]     // what holds it up without ending it
}

func (t *transport) newTerm() *term { return &term{token: rand.Text() + " " + t.service.instance} }

// run claims the list whenever it is free, and ships it for as long as it can.
func (t *transport) run(ctx context.Context) {
	retry := backoff.NewExponentialBackOff()
	retry.InitialInterval, retry.MaxInterval = t.beat()/10, 3*t.beat()
	retry.Reset()
	current, served := t.newTerm(), false
	var logged string
	for {
		began, shipped := time.Now(), t.shipped.Load()
		var err error
		if !served {
			served, err = t.serve(ctx, current)
		}
		// Repeated until Redis answers, so that its outage does not duplicate what was confirmed.
		if served {
			if releaseErr := t.release(ctx, current); releaseErr == nil {
				current, served = t.newTerm(), false
			} else if err == nil {
				err = releaseErr
			}
		}
		if err == nil || t.shipped.Load() > shipped || time.Since(began) > t.service.leaseTime {
			retry.Reset()
			logged = ""
		}
		wait := t.beat()
		if err != nil && ctx.Err() == nil {
			wait = retry.NextBackOff()
			t.failures.Add(1)
			if err.Error() != logged {
				logged = err.Error()
				t.log.Warn("shipping failed; the backlog stays in Redis", "error", err)
			}
		}
		select {
		case <-time.After(wait):
		case <-t.resumed:
		case <-ctx.Done():
			return
		}
	}
}

// serve ships for one term, if the list is free. It reports whether the term began.
func (t *transport) serve(parent context.Context, current *term) (bool, error) {
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	current.safeUntil.Store(new(time.Now().Add(t.service.leaseTime)))
	oldest, err := t.store.claim(ctx, current.token, t.service.leaseTime)
	if err != nil {
		return false, fault(err)
	}
	current.progress.done = oldest
	t.log.Debug("took the list")

	var keeping sync.WaitGroup
	keeping.Go(func() { end(t.keep(ctx, current)) })
	t.ship(ctx, end, current)
	keeping.Wait()
	if parent.Err() == nil {
		current.problem = fault(context.Cause(ctx))
	}
	return true, current.problem
}

// keep renews the lease, however long RabbitMQ takes, and tells the other replicas what holds the term up.
func (t *transport) keep(ctx context.Context, current *term) error {
	var reported error
	for sleep(ctx, 2*t.beat()) {
		var hindrance error
		if t.service.dialer.Blocked() && t.seen.Load().InFlight > 0 {
			hindrance = errBlocked
		} else if known := current.hindrance.Load(); known != nil {
			hindrance = *known
		}
		if hindrance != nil {
			t.failures.Add(1)
			if text(hindrance) != text(reported) {
				t.log.Warn("shipping is held up; the backlog stays in Redis", "error", hindrance)
			}
		}
		reported = hindrance
		until := time.Now().Add(t.service.leaseTime)
		if err := t.store.renew(ctx, current.token, t.service.leaseTime, hindrance); err != nil {
			return err
		}
		current.safeUntil.Store(&until)
	}
	return nil
}

func (t *transport) release(ctx context.Context, ended *term) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTime)
	defer cancel()
	return fault(t.store.release(ctx, ended.token, ended.progress, ended.problem))
}

// fault is err, unless that only says that the list is not ours.
func fault(err error) error {
	if errors.Is(err, errYield) {
		return nil
	}
	return err
}
