package ship

import (
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestItemsArriveOnceAndInOrder(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		r := newRig(t, env)
		r.Declare(r.queue, amqp.Table{"x-message-ttl": int32(3_600_000)})
		items := slices.Concat(numbered(0, 700), padded(numbered(0, 20), batchBytes/8), []string{"", "twin", "twin", "\x00\xff\r\n"})
		r.push(items...)
		agent := r.start()
		r.start()
		agent.waitShipped(len(items))

		for _, late := range numbered(0, 20) { // onto a list that is being waited on
			r.push(late, late+"b")
			items = append(items, late, late+"b")
		}
		agent.waitShipped(len(items))
		wantItems(t, testenv.Bodies(r.Drain(r.queue)), items)
	})
}

func TestMessagesLookLikeAgentredrabbits(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	r.settings.ShipFormat, r.settings.ShipChunk = " Lines ", 300
	items := numbered(0, 700)
	r.push(items...)
	r.start().waitShipped(700)

	got := r.Drain(r.queue)
	wantItems(t, testenv.Bodies(got),
		[]string{strings.Join(items[:300], "\n"), strings.Join(items[300:600], "\n"), strings.Join(items[600:], "\n")})
	tag, first := "warrener-"+r.queue+"#0", got[0]
	if first.Exchange != "warrener.ship" || first.RoutingKey != "web1."+r.queue+".log" || first.AppId != tag ||
		first.DeliveryMode != amqp.Persistent || !reflect.DeepEqual(first.Headers, amqp.Table{"node": "web1", "queue": r.queue, "tag": tag}) {
		t.Errorf("got %+v", first)
	}
}

func TestHalvesOfAChunkKeepItsItemsWhole(t *testing.T) {
	t.Parallel()
	items := []string{"", "a\nb", "\n", "", "last"}
	var got []string
	for pending := []parcel{newParcel(7, items)}; len(pending) > 0; {
		if p := pending[0]; len(p.ends) > 1 {
			pending = append(p.halves(), pending[1:]...)
		} else if p.first != int64(7+len(got)) {
			t.Fatalf("item %d has the number %d", len(got), p.first)
		} else {
			got, pending = append(got, string(p.body)), pending[1:]
		}
	}
	wantItems(t, got, items)
}

func TestPublishedItemsDoNotStayInMemory(t *testing.T) {
	t.Parallel()
	f := &feed{chunk: 1}
	must(t, f.receive(t.Context(), answer{items: padded(numbered(0, 4), largeItem), left: 1}))
	body := weak.Make(&f.waiting[0].body[0])
	f.advance()
	runtime.GC()
	if body.Value() != nil {
		t.Error("the feed still holds the item")
	}
	runtime.KeepAlive(f)
}

func TestEachItemReachesOnlyItsOwnQueue(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"topic", "direct", "headers"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, testenv.New(t))
			sibling := newRig(t, r.Env)
			sibling.queue = "x." + r.queue
			sibling.keys.queue = sibling.queue
			r.settings.ShipQueues, r.settings.ShipExchangeType = r.queue+", "+sibling.queue+",", kind
			hosts := []string{"#", "web1.example.org", "*"}
			for i, host := range hosts {
				r.host = host
				agent := r.start()
				r.push(host)
				sibling.push("x" + host)
				agent.waitShipped(i + 1)
				testenv.Eventually(t, "the sibling is shipped", func() bool { return len(sibling.inRedis()) == 0 })
				agent.stop()
			}
			r.WantBodies(r.queue, hosts...)
			r.WantBodies(sibling.queue, "x#", "xweb1.example.org", "x*")
		})
	}
}

func TestWrongTypeIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	must(t, r.redis.Set(t.Context(), r.keys.source(), "precious", 0).Err())
	agent := r.start()
	agent.waitFailing("it is a string")
	if value := r.redis.Get(t.Context(), r.keys.source()).Val(); value != "precious" {
		t.Fatalf("the key now holds %q", value)
	}

	r.redis.Del(t.Context(), r.keys.source())
	r.push("a")
	agent.waitShipped(1)
	if agent.Stats()[0].Failures == 0 {
		t.Error("no failure was counted")
	}
}

func TestPauseHoldsForEveryReplicaAndAcrossRestarts(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	owner := r.start()
	r.push("before")
	owner.waitShipped(1)
	standby := r.start()

	paused, err := standby.Pause(t.Context(), r.queue)
	if err != nil || paused.State != protocol.TransportPaused {
		t.Fatalf("Pause gave %+v, %v", paused, err)
	}
	r.push("during")
	testenv.Eventually(t, "the owner lets go", func() bool { return owner.status().Owner == "" })
	owner.stop()
	standby.stop()
	restarted := r.start()
	testenv.Eventually(t, "the backlog is seen", func() bool { return restarted.Stats()[0].Backlog == 1 })
	if _, err := r.keys.claim(t.Context(), "anyone", lease); !errors.Is(err, errYield) {
		t.Fatalf("a claim on a paused list gave %v", err)
	}
	r.WantBodies(r.queue, "before")

	_, err = restarted.Resume(t.Context(), r.queue)
	must(t, err)
	restarted.waitShipped(2)
	r.WantBodies(r.queue, "during")
	if _, err := restarted.Pause(t.Context(), "other"); !errors.Is(err, protocol.CodeTransportNotFound) {
		t.Errorf("pausing an unknown name gave %v", err)
	}
}

func TestRedisAtMaxmemoryIsDrained(t *testing.T) {
	t.Parallel()
	r := newRigOn(t, testenv.New(t), testenv.StartRedis(t).URL)
	items := append(padded(numbered(0, 12), batchBytes/4), numbered(0, 10)...)
	r.push(items...)
	must(t, r.redis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	if r.redis.RPush(t.Context(), "other", "x").Err() == nil {
		t.Fatal("Redis still takes writes")
	}
	agent := r.start()
	agent.waitShipped(len(items))
	r.WantBodies(r.queue, items...)
	must(t, r.keys.await(t.Context(), idleWait))
	_, err := agent.Pause(t.Context(), r.queue)
	must(t, err)
}

func TestBrokersAlarmAndSizeLimit(t *testing.T) {
	t.Parallel()
	node := testenv.StartBroker(t, "max_message_size = 65536", "vm_memory_high_watermark.absolute = 1MB")
	huge, large := strings.Repeat("h", 70_000), strings.Repeat("l", 40_000)

	t.Run("an alarm keeps the backlog in Redis", func(t *testing.T) {
		r := newRig(t, node.Env(t))
		items := numbered(0, 100)
		r.push(items...)
		agent := r.start()
		agent.waitFailing("alarm")
		wantItems(t, r.inRedis(), items)

		node.Ctl("set_vm_memory_high_watermark", "0.6")
		agent.waitShipped(len(items))
		r.WantBodies(r.queue, items...)
	})

	for _, format := range []string{"item", "lines"} {
		t.Run("only an item that is too large alone goes aside, as "+format, func(t *testing.T) {
			r := newRig(t, node.Env(t))
			r.settings.ShipFormat, r.settings.ShipChunk = format, 100
			fitting := []string{"a", large + "1", "b", large + "2", large + "3", "c"}
			r.push(slices.Concat([]string{huge + "1"}, fitting[:3], []string{huge + "2", huge + "3"}, fitting[3:])...)
			agent := r.start()
			agent.waitShipped(len(fitting))

			wantItems(t, strings.Split(strings.Join(testenv.Bodies(r.Drain(r.queue)), "\n"), "\n"), fitting)
			wantItems(t, r.list(r.keys.side()), []string{huge + "1", huge + "2", huge + "3"})
			if status, stats := agent.status(), agent.Stats()[0]; status.Oversize != 3 || stats.Oversize != 3 {
				t.Errorf("got %+v and %+v", status, stats)
			}
		})
	}
}
