package ship

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// lease is so long that no replica loses its list to a busy machine.
const lease = 30 * time.Second

// rig is one list, its queue, and the settings for the next replica to be started.
type rig struct {
	*testenv.Env
	t     *testing.T
	redis *redis.Client
	queue string
	keys  store

	settings               Settings
	amqpURL, managementURL string
	host                   string
	confirmGrace           time.Duration
}

func newRig(t *testing.T, env *testenv.Env) *rig { return newRigOn(t, env, testenv.Redis(t)) }

func newRigOn(t *testing.T, env *testenv.Env, redisURL string) *rig {
	t.Helper()
	options, err := redis.ParseURL(redisURL)
	must(t, err)
	r := &rig{
		Env: env, t: t, redis: redis.NewClient(options), queue: "logs-" + rand.Text()[:10],
		amqpURL: env.AMQPURL, managementURL: env.ManagementURL, host: "web1", confirmGrace: time.Second,
	}
	r.keys = store{func() *redis.Client { return r.redis }, r.queue}
	r.settings = Settings{RedisURL: redisURL, ShipQueues: r.queue}
	t.Cleanup(func() {
		r.redis.Del(context.Background(), r.keys.source(), r.keys.flight(), r.keys.state(), r.keys.side())
		_ = r.redis.Close()
	})
	return r
}

type replica struct {
	*shipper
	t *testing.T
	// cancel begins a shutdown, and stop also waits for its end.
	cancel, stop func()
}

func (r *rig) start() *replica {
	r.t.Helper()
	dialer, err := broker.Settings{AmqpURL: r.amqpURL}.Dialer()
	must(r.t, err)
	management, err := mgmt.New(mgmt.Settings{ManagementURL: r.managementURL, ManagementTimeout: time.Minute}, dialer)
	must(r.t, err)
	instance := r.Name(r.host)
	locks := lock.New(dialer, management, protocol.DefaultNames, lock.Patience)
	made, err := New(r.settings, dialer, management, locks, protocol.DefaultNames, instance,
		slog.New(slog.NewTextHandler(r.t.Output(), nil)).With("replica", instance))
	must(r.t, err)
	service := made.(*shipper)
	service.timing = timing{beat: 200 * time.Millisecond, lease: lease, confirmGrace: r.confirmGrace}
	for _, transport := range service.transports {
		transport.address, err = r.settings.address(protocol.DefaultNames, r.host, transport.queue)
		must(r.t, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { service.Run(ctx) })
	stop := func() {
		cancel()
		running.Wait()
		locks.Close()
		management.Close()
	}
	r.t.Cleanup(stop)
	return &replica{service, r.t, cancel, stop}
}

func (p *replica) status() protocol.Transport {
	result, err := p.Status(p.t.Context())
	must(p.t, err)
	return result.Transports[0]
}

// waitShipped waits until Redis holds nothing more and total items have been shipped.
func (p *replica) waitShipped(total int) {
	p.t.Helper()
	testenv.Eventually(p.t, strconv.Itoa(total)+" items are shipped", func() bool {
		now := p.status()
		return now.Backlog == 0 && now.Shipped == total && now.Error == ""
	})
}

func (p *replica) waitFailing(why string) protocol.Transport {
	p.t.Helper()
	var now protocol.Transport
	testenv.Eventually(p.t, "the transport fails with "+why, func() bool {
		now = p.status()
		return now.State == protocol.TransportFailing && strings.Contains(now.Error, why)
	})
	return now
}

func (r *rig) push(items ...string) {
	r.t.Helper()
	must(r.t, r.redis.RPush(r.t.Context(), r.keys.source(), items).Err())
}

func (r *rig) list(key string) []string {
	r.t.Helper()
	items, err := r.redis.LRange(r.t.Context(), key, 0, -1).Result()
	must(r.t, err)
	return items
}

// inRedis is every item that is yet to be shipped, in order.
func (r *rig) inRedis() []string {
	r.t.Helper()
	both := r.redis.TxPipeline()
	flight, source := both.LRange(r.t.Context(), r.keys.flight(), 0, -1), both.LRange(r.t.Context(), r.keys.source(), 0, -1)
	_, err := both.Exec(r.t.Context())
	must(r.t, err)
	return append(flight.Val(), source.Val()...)
}

// consume takes n messages as they come. It never gives one back, which would overfill a full queue.
func (r *rig) consume(n int) []string {
	r.t.Helper()
	deliveries, err := r.Channel().Consume(r.queue, "", true, false, false, false, nil)
	must(r.t, err)
	var bodies []string
	for deadline := time.After(testenv.Patience); len(bodies) < n; {
		select {
		case delivery := <-deliveries:
			bodies = append(bodies, string(delivery.Body))
		case <-deadline:
			r.t.Fatalf("%d of %d messages arrived", len(bodies), n)
		}
	}
	return bodies
}

// wantOnceInOrder checks the promise that holds after a fault: without its repeats, the queue is the list.
func (r *rig) wantOnceInOrder(items []string, maxRepeats int) {
	r.t.Helper()
	bodies, seen := testenv.Bodies(r.Drain(r.queue)), map[string]bool{}
	if repeats := len(bodies) - len(items); repeats > maxRepeats {
		r.t.Errorf("%d repeats, want %d at most", repeats, maxRepeats)
	}
	wantItems(r.t, slices.DeleteFunc(bodies, func(body string) bool {
		repeat := seen[body]
		seen[body] = true
		return repeat
	}), items)
}

func numbered(from, to int) []string {
	items := make([]string, 0, to-from)
	for n := from; n < to; n++ {
		items = append(items, strconv.Itoa(n))
	}
	return items
}

// padded lengthens each item by size bytes.
func padded(items []string, size int) []string {
	for i := range items {
		items[i] += strings.Repeat(" ", size)
	}
	return items
}

func wantItems(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("item %d of %d is %.40q, want %.40q of %d", i, len(got), got[i], want[i], len(want))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d items, want %d", len(got), len(want))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
