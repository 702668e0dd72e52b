package lock

import (
	"context"
	"errors"
	"log/slog"
	neturl "net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

func replica(t testing.TB, env *testenv.Env, url string, patience time.Duration) *Locks {
	t.Helper()
	dialer, err := broker.Settings{AmqpURL: url}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	address, err := neturl.Parse(env.ManagementURL)
	if err != nil {
		t.Fatal(err)
	}
	address.User = nil // The API takes the AMQP URL's login.
	management, err := mgmt.New(mgmt.Settings{ManagementURL: address.String()}, dialer)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(management.Close)
	locks := New(dialer, management, protocol.DefaultNames, patience)
	t.Cleanup(locks.Close)
	return locks
}

func mustLock(t testing.TB, locks *Locks, vhost, queue string) (context.Context, func()) {
	t.Helper()
	held, unlock, err := locks.Lock(t.Context(), vhost, queue)
	if err != nil {
		t.Fatal(err)
	}
	return held, unlock
}

func TestOperationsTakeTurnsWithinAndAcrossReplicas(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	replicas := []*Locks{replica(t, env, env.AMQPURL, testenv.Patience), replica(t, env, env.AMQPURL, testenv.Patience)}
	var inside atomic.Int32
	var operations sync.WaitGroup

	for i := range 20 {
		operations.Go(func() {
			_, unlock, err := replicas[i%2].Lock(t.Context(), env.Vhost, "queue")
			if err != nil {
				t.Error(err)
				return
			}
			defer unlock()
			if inside.Add(1) != 1 {
				t.Error("two operations hold one queue")
			}
			time.Sleep(5 * time.Millisecond)
			inside.Add(-1)
		})
	}
	operations.Wait()
}

func TestHeldQueueIsBusyFromAnyVhostAndNoOtherIs(t *testing.T) {
	t.Parallel()
	env, elsewhere := testenv.New(t), testenv.New(t)
	owner, other := replica(t, env, env.AMQPURL, time.Millisecond), replica(t, env, elsewhere.AMQPURL, time.Millisecond)
	_, unlock := mustLock(t, owner, env.Vhost, "queue")
	defer unlock()

	for _, locks := range []*Locks{owner, other} {
		if _, _, err := locks.Lock(t.Context(), env.Vhost, "queue"); !errors.Is(err, protocol.CodeQueueBusy) {
			t.Errorf("got %v", err)
		}
	}
	for _, address := range [][2]string{{elsewhere.Vhost, "queue"}, {env.Vhost, "other"}} {
		_, unlock := mustLock(t, other, address[0], address[1])
		unlock()
	}
}

func TestLockAndPresenceEndWithTheOwnersConnection(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	owner, other := replica(t, env, proxy.URL, testenv.Patience), replica(t, env, env.AMQPURL, testenv.Patience)
	go owner.HoldPresence(t.Context(), "owner", slog.New(slog.DiscardHandler))
	waitPresence := func(want bool) {
		testenv.Eventually(t, "the owner's presence to change", func() bool {
			present, err := other.IsPresent(t.Context(), "owner")
			return err == nil && present == want
		})
	}
	waitPresence(true)
	held, unlock := mustLock(t, owner, env.Vhost, "queue")
	defer unlock()

	proxy.Refuse(true)
	proxy.CutAll()

	testenv.Eventually(t, "the owner to learn of it", func() bool { return errors.Is(context.Cause(held), protocol.CodeBrokerUnavailable) })
	_, unlockOther := mustLock(t, other, env.Vhost, "queue")
	unlockOther()
	waitPresence(false)
	proxy.Refuse(false)
	waitPresence(true)
}

func TestLockOutlastsACrowdOfOthersWhereChannelsAreFew(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	proxy.SetDelay(2 * time.Millisecond)
	locks := replica(t, env, proxy.URL+"?channel_max=8", testenv.Patience)
	held, unlock := mustLock(t, locks, env.Vhost, "job")
	defer unlock()

	var others sync.WaitGroup
	for i := range 24 {
		others.Go(func() {
			for range 3 {
				_, unlock, err := locks.Lock(t.Context(), env.Vhost, strconv.Itoa(i))
				if err != nil {
					t.Error(err)
					return
				}
				unlock()
			}
		})
	}
	others.Wait()

	if held.Err() != nil {
		t.Error(context.Cause(held))
	}
}

func TestConnectionsToManyVhostsAreNotKept(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	locks := replica(t, env, env.AMQPURL, testenv.Patience)
	held, unlock := mustLock(t, locks, env.Vhost, "job")
	defer unlock()

	for i := range 3 * maxKept {
		_, _, err := locks.Lock(t.Context(), env.Vhost+strconv.Itoa(i), "queue")
		if !errors.Is(err, protocol.CodeForbidden) {
			t.Fatalf("in a missing vhost: %v", err)
		}
	}

	testenv.Eventually(t, "idle connections to go", func() bool {
		locks.connections.mutex.Lock()
		defer locks.connections.mutex.Unlock()
		return len(locks.connections.byVhost) <= maxKept
	})
	if held.Err() != nil {
		t.Error(context.Cause(held))
	}
}
