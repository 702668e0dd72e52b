package ship

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warrener/warrener/internal/testenv"
)

// stallMidway makes the next replica's broker connection stall part of the way through a backlog.
func (r *rig) stallMidway() *testenv.Proxy {
	proxy := testenv.NewProxy(r.t, r.AMQPURL)
	proxy.OnAccept(func(conn *testenv.ProxyConn) { conn.StallAfter(testenv.ToServer, 30_000) })
	r.amqpURL = proxy.URL
	return proxy
}

func waitStalled(t *testing.T, proxy *testenv.Proxy) {
	t.Helper()
	testenv.Eventually(t, "the connection stalls", func() bool {
		conns := proxy.Conns()
		return len(conns) > 0 && conns[len(conns)-1].IsStalled()
	})
	proxy.OnAccept(nil)
}

func TestStalledOwnerIsReplacedAndRemovesNothingWhenItWakes(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	items := numbered(0, maxInFlight+500)
	r.push(items...)
	toBroker, toRedis := r.stallMidway(), testenv.NewProxy(t, r.settings.RedisURL)
	r.settings.RedisURL = toRedis.URL
	former := r.start()
	waitStalled(t, toBroker)
	toRedis.OnAccept((*testenv.ProxyConn).Stall)
	toRedis.StallAll()
	if flying := len(r.list(r.keys.flight())); flying == 0 || flying > maxInFlight {
		t.Fatalf("%d items are in flight", flying)
	}

	r.amqpURL, r.settings.RedisURL, r.host = r.AMQPURL, testenv.Redis(t), "web2"
	heir := r.start()
	testenv.Eventually(t, "the heir takes over", func() bool {
		owner := heir.status().Owner
		if owner == former.instance {
			must(t, r.redis.HSet(t.Context(), r.keys.state(), "expires", 1).Err()) // in place of a wait for the lease to end
		}
		return owner == heir.instance
	})
	heir.waitShipped(len(items))
	toRedis.OnAccept(nil)
	toRedis.ResumeAll()
	toBroker.ResumeAll()
	later := numbered(len(items), len(items)+100)
	items = append(items, later...)
	r.push(later...)
	heir.waitShipped(len(items))
	former.stop()
	r.wantOnceInOrder(items, maxInFlight)
}

func TestCutBrokerConnectionLosesNothingThoughTheListIsDeleted(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		r := newRig(t, env)
		r.Declare(r.queue, nil)
		items := numbered(0, 600)
		r.push(items...)
		proxy := r.stallMidway()
		agent := r.start()
		waitStalled(t, proxy)
		testenv.Eventually(t, "all are in flight", func() bool { return len(r.list(r.keys.source())) == 0 })
		r.push("newer")
		r.redis.Del(t.Context(), r.keys.source())
		r.push("last")
		proxy.CutAll()

		testenv.Eventually(t, "Redis is empty", func() bool { return len(r.inRedis()) == 0 })
		if agent.status().Shipped > len(items)+1 { // it was taken before the DEL
			items = append(items, "newer")
		}
		r.wantOnceInOrder(append(items, "last"), maxInFlight)
	})
}

func TestShutdownHandsOverWithoutDuplicates(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	r.confirmGrace = testenv.Patience
	items := numbered(0, 600)
	r.push(items...)
	proxy := r.stallMidway()
	first := r.start()
	waitStalled(t, proxy)
	first.cancel()
	proxy.ResumeAll()
	first.stop()
	if now, err := r.keys.look(t.Context()); err != nil || now.Owner != "" {
		t.Fatalf("the list was not handed back: %+v, %v", now, err)
	}
	r.start().waitShipped(len(items))
	r.WantBodies(r.queue, items...)
}

func TestPauseKeepsTheListUntilASlowBrokerHasConfirmed(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	r.confirmGrace = 0
	items := numbered(0, 600)
	r.push(items...)
	proxy := r.stallMidway()
	agent := r.start()
	waitStalled(t, proxy)
	must(t, r.keys.setPaused(t.Context(), true))
	leaseEnd := func() string { return r.redis.HGet(t.Context(), r.keys.state(), "expires").Val() }
	for range 2 { // The first renewal ends the term, if no step has.
		before := leaseEnd()
		testenv.Eventually(t, "the lease is renewed", func() bool { return leaseEnd() > before })
	}

	proxy.ResumeAll()
	_, err := agent.Resume(t.Context(), r.queue)
	must(t, err)
	agent.waitShipped(len(items))
	r.WantBodies(r.queue, items...)
}

func TestLostRedisRepliesNeitherLoseNorDuplicate(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	must(t, storeScript.Load(t.Context(), r.redis).Err())
	proxy := testenv.NewProxy(t, r.settings.RedisURL)
	r.settings.RedisURL = proxy.URL
	proxy.DropReplyTo("claim")
	agent := r.start()
	var items []string
	for _, request := range []string{"", "step", "blmove", "step"} {
		failures := agent.Stats()[0].Failures
		if request != "" {
			proxy.DropReplyTo(request)
		} else {
			failures = 0
		}
		batch := numbered(len(items), len(items)+100)
		items = append(items, batch...)
		r.push(batch...)
		testenv.Eventually(t, "the reply is lost", func() bool {
			if agent.Stats()[0].Failures > failures {
				return true
			}
			items = append(items, strconv.Itoa(len(items))) // a wait on the list is answered only by an item
			r.push(items[len(items)-1])
			return false
		})
		agent.waitShipped(len(items))
	}
	r.WantBodies(r.queue, items...)
}

func TestAQuorumQueueThatShippingHasJustDeclaredOutlivesACrash(t *testing.T) {
	t.Parallel()
	node := testenv.StartBroker(t)
	r := newRig(t, node.Env(t))
	r.API(http.MethodPut, "vhosts/"+r.Vhost, map[string]string{"default_queue_type": "quorum"})
	r.push("a", "b")
	agent := r.start()
	agent.waitShipped(2)
	node.Kill()
	agent.stop()
	node.Restart()
	r.WaitDepth(r.queue, 2)
}

func TestKilledRedisLosesNothing(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	r := newRigOn(t, testenv.New(t), server.URL)
	items := numbered(0, 600)
	r.push(items...)
	proxy := r.stallMidway()
	agent := r.start()
	waitStalled(t, proxy)
	server.Kill()
	proxy.ResumeAll()
	if failing := agent.waitFailing("Redis failed"); failing.FailingSince == nil {
		t.Errorf("got %+v", failing)
	}

	server.Restart()
	agent.waitShipped(len(items))
	r.wantOnceInOrder(items, maxInFlight)
}

func TestShippingFollowsASentinelFailOver(t *testing.T) {
	t.Parallel()
	master := testenv.StartRedis(t, "repl-diskless-sync-delay 0")
	address := strings.Replace(strings.TrimPrefix(master.URL, "redis://"), ":", " ", 1)
	follower := testenv.StartRedis(t, "replicaof "+address)
	r := newRigOn(t, testenv.New(t), master.URL)
	replicated := func() bool {
		conn := r.redis.Conn() // WAIT covers the writes of its own connection
		defer conn.Close()
		return conn.Incr(t.Context(), "barrier").Err() == nil && conn.Wait(t.Context(), 1, time.Second).Val() == 1
	}
	testenv.Eventually(t, "the follower is in step", replicated)
	sentinel := startSentinel(t, master.SparePort, address)
	r.settings.RedisURL = "redis://127.0.0.1:" + master.SparePort + "/0?master_name=main"
	agent := r.start()
	r.push("a", "b")
	agent.waitShipped(2)
	testenv.Eventually(t, "the follower is in step", replicated)

	testenv.Eventually(t, "Sentinel begins a fail-over", func() bool { return sentinel.Failover(t.Context(), "main").Err() == nil })
	testenv.Eventually(t, "the follower is the master", func() bool {
		return "redis://"+strings.Join(sentinel.GetMasterAddrByName(t.Context(), "main").Val(), ":") == follower.URL
	})
	master.Kill()
	promoted := newRigOn(t, r.Env, follower.URL)
	promoted.keys.queue = r.queue
	promoted.push("c", "d")
	agent.waitShipped(4)
	r.WantBodies(r.queue, "a", "b", "c", "d")
}

func startSentinel(t *testing.T, port, master string) *redis.SentinelClient {
	t.Helper()
	config := filepath.Join(t.TempDir(), "sentinel.conf")
	must(t, os.WriteFile(config, []byte("bind 127.0.0.1\nport "+port+"\nsentinel monitor main "+master+" 1\n"), 0o600))
	program, err := exec.LookPath("redis-server")
	if err != nil {
		program = "valkey-server"
	}
	process := exec.CommandContext(t.Context(), program, config, "--sentinel")
	must(t, process.Start())
	client := redis.NewSentinelClient(&redis.Options{Addr: "127.0.0.1:" + port})
	t.Cleanup(func() {
		_ = client.Close()
		_ = process.Wait()
	})
	return client
}
