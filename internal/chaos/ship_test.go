package chaos

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// shipWindow is the most items that a fault may repeat.
const shipWindow = 2000

func (t *trial) ship() result {
	t.messages += shipWindow - window
	// Were this set together with a limit, a classic queue would first drop what it has over that.
	t.env.Declare(destination, amqp.Table{amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish})
	t.redis = testenv.StartRedis(t)
	t.toRedis = testenv.NewProxy(t, t.redis.URL)
	t.settings = append(t.settings, "WARRENER_REDIS_URL="+t.toRedis.URL, "WARRENER_SHIP_QUEUES="+destination)
	t.startAgent()
	t.named("ship", 1)

	options, err := redis.ParseURL(t.redis.URL)
	t.must(err)
	producer := redis.NewClient(options)
	defer producer.Close()
	const list, flight = "queue:" + destination, "warrener:ship:flight:" + destination
	items := make([]string, t.messages)
	for n := range items {
		items[n] = body(n)
	}
	t.hangUp, t.awaitAnswer = func() {}, func() {}
	t.working = func() bool {
		lists, err := producer.Exists(t.Context(), list, flight).Result()
		return err != nil || lists > 0
	}
	got := result{messages: t.messages}
	got.landed = t.interrupt(testenv.ToServer, t.messages, func() { t.must(producer.RPush(t.Context(), list, items).Err()) })

	t.agent.awaitReady()
	// After a rejection items go one at a time, which is slow on a busy machine. So patience is for each step.
	for left := t.messages; left > 0; time.Sleep(200 * time.Millisecond) {
		testenv.Eventually(t, fmt.Sprint("shipping to go on from a backlog of ", left), func() bool {
			before := left
			left = min(left, t.transport().Backlog)
			return left < before
		})
	}
	testenv.Eventually(t, "the transport to be running", func() bool { return t.transport().State == protocol.TransportRunning })
	t.wantBetween("items counted as shipped", t.transport().Shipped, t.messages, t.messages)
	seen, early := map[int]bool{}, 0
	for _, n := range t.drain(t.env, destination) {
		if seen[n] {
			got.duplicates++
		} else if n != len(seen) {
			early++
		}
		seen[n] = true
	}
	got.lost = t.messages - len(seen)
	t.wantBetween("items lost", got.lost, 0, 0)
	t.wantBetween("duplicates", got.duplicates, 0, shipWindow)
	if t.exact {
		t.wantBetween("duplicates", got.duplicates, 0, 0)
	}
	if !t.reorders {
		t.wantBetween("items out of order", early, 0, 0)
	}
	return got
}

func (t *trial) shippingFailed() bool {
	return t.agent.metric(fmt.Sprintf("warrener_ship_failures_total{queue=%q}", destination)) > 0
}

func (t *trial) transport() protocol.Transport {
	var status protocol.ShipResult
	testenv.Eventually(t, "ship.status to answer from Redis", func() bool {
		var err error
		status, err = client.Call(t.Context(), t.client, protocol.ShipStatus, "", protocol.Scope{})
		return err == nil && status.Transports[0].Backlog+status.Transports[0].Shipped > 0
	})
	return status.Transports[0]
}
