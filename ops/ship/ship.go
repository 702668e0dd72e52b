// Package ship carries the items of Redis lists to RabbitMQ queues, in order.
//
// An item leaves Redis only after the broker has confirmed its message and not
// returned it. Replicas share the lists, one owner each. After a fault, shipping
// starts again at the oldest item not known to be confirmed.
package ship

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// answerTime is how long a command waits for Redis.
const answerTime = 2 * time.Second

// timing is a Service's pace, which tests change.
type timing struct {
	// beat is the time between two looks at a list or a queue. An owner renews its lease every other beat.
	beat  time.Duration
	lease time.Duration
	// confirmGrace is how long a shutdown waits for outstanding confirms.
	confirmGrace time.Duration
}

// Locker lets the replicas agree on one of them while Redis is down.
type Locker interface {
	// TryLock takes the lock for a purpose, or fails at once with queue_busy if another replica has it.
	TryLock(ctx context.Context, purpose string) (unlock func(), err error)
}

// Service runs every configured transport.
//
// It is an interface so that no other package can reach go-redis's types through it. The compiler
// would generate that library's many hundred methods anew in each such package, at four seconds apiece.
type Service interface {
	// Run ships until ctx ends, then takes a few seconds at most to hand its lists back. Call it once.
	// Without transports it returns at once.
	Run(ctx context.Context)
	// Status reports on every transport. One whose Redis does not answer is failing, with the counts last seen.
	Status(ctx context.Context) (protocol.ShipResult, error)
	// Pause stops a transport on every replica until Resume. It gives items in flight a moment to land.
	Pause(ctx context.Context, name string) (protocol.Transport, error)
	// Resume undoes Pause.
	Resume(ctx context.Context, name string) (protocol.Transport, error)
	// Stats does no I/O.
	Stats() []Stats
}

type shipper struct {
	dialer     *broker.Dialer
	management *mgmt.Client
	locks      Locker
	names      protocol.Names
	instance   string
	timing

	connect    func() *redis.Client
	mailer     *mailer // nil without mail settings
	transports []*transport
}

// New checks the settings and connects to nothing. Without a Redis URL the Service has no transports.
func New(settings Settings, dialer *broker.Dialer, management *mgmt.Client, locks Locker, names protocol.Names,
	instance string, log *slog.Logger,
) (Service, error) {
	s := &shipper{
		dialer: dialer, management: management, locks: locks, names: names, instance: instance,
		timing: timing{beat: time.Second, lease: 6 * time.Second, confirmGrace: 3 * time.Second},
	}
	url, err := broker.Secret("WARRENER_REDIS_URL", settings.RedisURL, settings.RedisURLFile)
	if err != nil {
		return nil, err
	}
	queues := splitList(settings.ShipQueues)
	if (url == "") != (len(queues) == 0) {
		log.Warn("nothing is shipped: that takes both WARRENER_REDIS_URL and WARRENER_SHIP_QUEUES")
	}
	if url == "" {
		return s, nil
	}
	s.connect, err = redisConnector(url, settings.RedisCaFile, dialer.TLS(), len(queues))
	if err != nil {
		return nil, err
	}
	s.mailer, err = newMailer(settings, log)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("the host name is part of the routing key: %w", err)
	}
	for _, queue := range queues {
		address, err := settings.address(names, host, queue)
		if err != nil {
			return nil, err
		}
		s.transports = append(s.transports, newTransport(s, address, log))
	}
	return s, nil
}

func (s *shipper) Run(ctx context.Context) {
	if len(s.transports) == 0 {
		return
	}
	var running sync.WaitGroup
	for _, t := range s.transports {
		running.Go(func() { t.run(ctx) })
		running.Go(func() { t.watch(ctx) })
	}
	if s.mailer != nil {
		running.Go(func() { s.mailer.run(ctx) })
	}
	<-ctx.Done()
	// Only closing the client ends a call that Redis does not answer.
	hangUp := sync.OnceFunc(func() { _ = s.connect().Close() })
	defer time.AfterFunc(s.confirmGrace+answerTime, hangUp).Stop()
	running.Wait()
	hangUp()
}

func (s *shipper) Status(ctx context.Context) (protocol.ShipResult, error) {
	result := protocol.ShipResult{Transports: make([]protocol.Transport, len(s.transports))}
	var asking sync.WaitGroup
	for i, t := range s.transports {
		asking.Go(func() { result.Transports[i] = t.look(ctx).describe(t.queue) })
	}
	asking.Wait()
	return result, nil
}

func (s *shipper) Pause(ctx context.Context, name string) (protocol.Transport, error) {
	t, err := s.setPaused(ctx, name, true)
	if err != nil {
		return protocol.Transport{}, err
	}
	deadline := time.Now().Add(s.lease)
	for {
		now := t.look(ctx)
		if now.InFlight == 0 || now.Owner == "" || time.Now().After(deadline) || pause.For(ctx, 50*time.Millisecond) != nil {
			return now.describe(t.queue), nil
		}
	}
}

func (s *shipper) Resume(ctx context.Context, name string) (protocol.Transport, error) {
	t, err := s.setPaused(ctx, name, false)
	if err != nil {
		return protocol.Transport{}, err
	}
	select {
	case t.resumed <- struct{}{}:
	default:
	}
	return t.look(ctx).describe(t.queue), nil
}

func (s *shipper) setPaused(ctx context.Context, name string, paused bool) (*transport, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	known := make([]string, len(s.transports))
	for i, t := range s.transports {
		known[i] = t.queue
		if t.queue == strings.TrimSpace(name) {
			return t, t.store.setPaused(ctx, paused)
		}
	}
	unknown := protocol.Errorf(protocol.CodeTransportNotFound, "no transport is named %q", name)
	if len(known) == 0 {
		return nil, unknown.WithHint("this agent ships nothing; set WARRENER_REDIS_URL and WARRENER_SHIP_QUEUES")
	}
	return nil, unknown.WithHint("this agent ships %s", strings.Join(known, ", "))
}

// Stats are one transport's figures for metrics.
type Stats struct {
	Queue string
	// Backlog and LastSuccess cover all replicas, and are about a second old.
	Backlog     int64
	LastSuccess time.Time
	// These count what this process did.
	Shipped, Failures, Oversize int64
}

func (s *shipper) Stats() []Stats {
	stats := make([]Stats, len(s.transports))
	for i, t := range s.transports {
		seen := t.seen.Load()
		stats[i] = Stats{
			Queue: t.queue, Backlog: int64(seen.Backlog), LastSuccess: seen.LastSuccess.time(),
			Shipped: t.shipped.Load(), Failures: t.failures.Load(), Oversize: t.oversize.Load(),
		}
	}
	return stats
}
