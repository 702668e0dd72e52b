package ship

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestFullQueueKeepsTheBacklogInRedis(t *testing.T) {
	t.Parallel()
	limits := map[string]func(r *rig){
		"bytes": func(r *rig) { r.Declare(r.queue, amqp.Table{"x-max-length-bytes": int32(10_000)}) },
		"reject-publish": func(r *rig) {
			r.Declare(r.queue, amqp.Table{"x-max-length": int32(10), "x-overflow": "reject-publish"})
		},
		"drop-head by policy": func(r *rig) {
			r.Declare(r.queue, nil)
			r.Policy("short", "^logs", map[string]any{"max-length": 10})
		},
	}
	var items []string
	for n := range 20 {
		items = append(items, fmt.Sprintf("%-1000d", n))
	}
	for name, limit := range limits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
				r := newRig(t, env)
				limit(r)
				r.push(items...)
				agent := r.start()
				agent.waitFailing("is full")
				shipped := int(agent.Stats()[0].Shipped)
				if depth := r.Depth(r.queue); depth != shipped || depth < 8 {
					t.Fatalf("%d were shipped and the queue has %d", shipped, depth)
				}
				testenv.Eventually(t, "Redis has just the rest", func() bool { return slices.Equal(r.inRedis(), items[shipped:]) })

				wantItems(t, r.consume(len(items)), items)
				agent.waitShipped(len(items))
			})
		})
	}
}

func TestItemsThatAConsumerHoldsCountAgainstTheLimit(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		r := newRig(t, env)
		r.Declare(r.queue, amqp.Table{"x-max-length": int32(100)})
		consumer := r.Channel()
		must(t, consumer.Qos(50, 0, false))
		_, err := consumer.Consume(r.queue, "", false, false, false, false, nil)
		must(t, err)
		r.push(numbered(0, 200)...)
		agent := r.start()
		agent.waitFailing("is full")
		agent.stop()

		must(t, consumer.Close())

		shipped := 200 - len(r.inRedis())
		r.WaitDepth(r.queue, shipped)
		r.WantBodiesInAnyOrder(r.queue, numbered(0, 90)...)
	})
}

func TestItemOverTheQueuesByteLimitGoesAside(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		r := newRig(t, env)
		r.Declare(r.queue, amqp.Table{"x-max-length-bytes": int32(1000)})
		r.push("a", strings.Repeat("x", 1001), "b")
		r.start().waitShipped(2)
		r.WantBodies(r.queue, "a", "b")
		wantItems(t, r.list(r.keys.side()), []string{strings.Repeat("x", 1001)})
	})
}

// The agent watches only its own queue's length, so a full sibling makes the broker nack.
func TestRejectedItemsAreSentAgainInOrder(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		r := newRig(t, env)
		r.Declare(r.queue, nil)
		r.settings.ShipExchange = r.Exchange("topic", nil)
		sibling := r.QueueWith(amqp.Table{"x-max-length": int32(5), "x-overflow": "reject-publish"})
		r.Bind(sibling, r.settings.ShipExchange, "#", nil)
		items := numbered(0, 60)
		r.push(items[:30]...)
		agent := r.start()
		testenv.Eventually(t, "the sibling is full", func() bool { return r.Depth(sibling) >= 5 })
		r.push(items[30:]...)
		shipped := agent.waitFailing("rejected").Shipped
		wantItems(t, r.inRedis(), items[shipped:])

		_, err := r.Channel().QueueDelete(sibling, false, false, false)
		must(t, err)
		agent.waitShipped(len(items))
		r.wantOnceInOrder(items, len(items)+int(agent.Stats()[0].Failures))
	})
}

func TestDeletedOrUnboundDestinationComesBack(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		r := newRig(t, env)
		r.Declare(r.queue, nil)
		r.push("first")
		agent, channel := r.start(), r.Channel()
		agent.waitShipped(1)
		r.WantBodies(r.queue, "first")
		for i, harm := range []func() error{
			func() error { return channel.QueueUnbind(r.queue, "web1."+r.queue+".log", "warrener.ship", nil) },
			func() error { return channel.ExchangeDelete("warrener.ship", false, false) },
			func() error { _, err := channel.QueueDelete(r.queue, false, false, false); return err },
		} {
			must(t, harm())
			r.push("a", "b", "c")
			agent.waitShipped(1 + 3*(i+1))
			r.WantBodies(r.queue, "a", "b", "c")
		}
	})
}

func TestNothingIsShippedIntoTheAgentsOwnQueues(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	commands := protocol.DefaultNames.Commands()
	r.Declare(commands, nil)
	r.settings.ShipExchange = r.Exchange("topic", nil)
	relay := r.Exchange("fanout", nil)
	must(t, r.Channel().ExchangeBind(relay, "#", r.settings.ShipExchange, false, nil))
	r.Bind(commands, relay, "", nil)
	r.push("a")

	r.start().waitFailing(commands)
	r.WantBodies(commands)
	wantItems(t, r.inRedis(), []string{"a"})
}

func TestManagementAPIIsNeededOnlyToBegin(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	proxy := testenv.NewProxy(t, r.managementURL)
	r.managementURL = proxy.URL
	proxy.Refuse(true)
	r.Declare(r.queue, amqp.Table{"x-max-length": int32(2)})
	r.push("a", "b", "c")
	agent := r.start()
	problem := agent.waitFailing("cannot learn the length limit").Error
	if strings.Contains(problem, url.UserPassword(r.User, r.Password).String()) {
		t.Errorf("the error shows the login: %s", problem)
	}

	proxy.Refuse(false)
	r.WaitDepth(r.queue, 2)
	proxy.Refuse(true)
	proxy.CutAll()
	agent.waitFailing("is full")
	channel := r.Channel()
	for _, want := range []string{"a", "b"} {
		delivery, _, err := channel.Get(r.queue, true)
		must(t, err)
		wantItems(t, []string{string(delivery.Body)}, []string{want})
	}
	agent.waitShipped(3)
	r.WantBodies(r.queue, "c")
}
