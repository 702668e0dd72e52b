package ship

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/warrener/warrener/internal/pause"
)

var errBlocked = errors.New("a memory or disk alarm in RabbitMQ blocks publishing")

// transport is this replica's part in shipping one list.
type transport struct {
	address
	service *shipper
	store   store
	log     *slog.Logger
	resumed chan struct{}

	token      string // for the next term; it outlives a claim whose reply was lost
	unreleased *term
	// singles is how many messages are yet to go one at a time. A queue that
	// refuses one message may take the next, which would overtake it.
	singles int
	// queueMade is when this replica last had to declare the queue.
	queueMade time.Time

	seen                        atomic.Pointer[state]
	shipped, failures, oversize atomic.Int64
}

func newTransport(s *shipper, a address, log *slog.Logger) *transport {
	t := &transport{
		address: a, service: s, store: store{s.connect, a.queue},
		log: log.With("transport", a.queue), resumed: make(chan struct{}, 1), token: newToken(s.instance),
	}
	t.seen.Store(&state{})
	return t
}

// term is one spell of ownership. Any fault ends it and frees the list, since another replica may fare better.
type term struct {
	token    string
	progress progress

	safeUntil atomic.Pointer[time.Time] // nobody else can own the list before then
	hindrance atomic.Pointer[error]     // what holds it up without ending it
}

func newToken(instance string) string { return rand.Text() + " " + instance }

// run claims the list whenever it is free, and ships it for as long as it can.
func (t *transport) run(ctx context.Context) {
	retry := backoff.NewExponentialBackOff()
	retry.InitialInterval, retry.MaxInterval = t.service.beat/10, 3*t.service.beat
	retry.Reset()
	var logged string
	for {
		began, shipped := time.Now(), t.shipped.Load()
		err := t.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil || t.shipped.Load() > shipped || time.Since(began) > 10*t.service.lease {
			retry.Reset()
			logged = ""
		}
		wait := t.service.beat
		if err != nil {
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

// attempt serves one term if the list is free.
func (t *transport) attempt(ctx context.Context) error {
	// Redis must first hear how far the last term got, or its outage would duplicate what was confirmed.
	if err := t.release(ctx, nil); err != nil {
		return err
	}
	problem := fault(t.serve(ctx))
	if ctx.Err() != nil {
		problem = nil
	}
	return cmp.Or(t.release(ctx, problem), problem)
}

// serve claims the list, ships it, and says what ended that.
func (t *transport) serve(service context.Context) error {
	ctx, end := context.WithCancelCause(service)
	defer end(nil)
	current := &term{token: t.token}
	current.safeUntil.Store(new(time.Now().Add(t.service.lease)))
	oldest, err := t.store.claim(ctx, current.token, t.service.lease)
	if err != nil {
		return err
	}
	current.progress.done = oldest
	t.unreleased, t.token = current, newToken(t.service.instance)

	// The lease is kept until the last confirm has come, or another replica would send those items again.
	leased, letGo := context.WithCancel(service)
	var keeping sync.WaitGroup
	keeping.Go(func() { t.keep(leased, end, current) })
	t.ship(service, ctx, end, current)
	letGo()
	keeping.Wait()
	return context.Cause(ctx)
}

// keep renews the lease, however long RabbitMQ takes, and tells the other replicas what holds the term up.
// A renewal that fails ends the term.
func (t *transport) keep(ctx context.Context, end context.CancelCauseFunc, current *term) {
	var reported error
	for pause.For(ctx, 2*t.service.beat) == nil {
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
		until := time.Now().Add(t.service.lease)
		if err := t.store.renew(ctx, current.token, t.service.lease, hindrance); err != nil {
			end(err)
			continue
		}
		current.safeUntil.Store(&until)
	}
}

func (t *transport) release(ctx context.Context, problem error) error {
	if t.unreleased == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTime)
	defer cancel()
	err := fault(t.store.release(ctx, t.unreleased.token, t.unreleased.progress, problem))
	if err == nil {
		t.unreleased = nil
	}
	return err
}

// fault is err, unless that only says that the list is not ours.
func fault(err error) error {
	if errors.Is(err, errYield) {
		return nil
	}
	return err
}
