package origin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestATTLLadderIsExplainedAndRequeuedToItsWorkQueue(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte("origins: [{name: shop, error_header: why, reset: [tries]}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		o := newOperator(t, env, func(config *agent.Config) { config.ConfigFile = file })
		o.bound("jobs", "shop", "placed", nil)
		o.Declare("lot", nil)
		headers := amqp.Table{"tenant": "a"}
		for step := range 3 {
			rung := fmt.Sprint("rung", step)
			o.Declare(rung, amqp.Table{"x-dead-letter-exchange": "shop", "x-dead-letter-routing-key": "placed"})
			o.Publish("", rung, amqp.Publishing{Headers: headers, Expiration: "1"})
			headers = o.take("jobs").Headers
			headers["tries"], headers["why"] = int32(step+1), "no stock"
		}
		o.Publish("", "lot", withHeaders(headers))

		group := call(o, protocol.MessagesSummary, "lot", protocol.SummaryRequest{}).Groups[0]
		wantEqual(t, "group", []any{*group.Key[0], *group.Key[2], group.Skipped}, []any{"jobs", "no stock", 0})
		wantEqual(t, "convention", o.origin("lot").Convention, "shop")
		counts := call(o, protocol.MessagesRequeue, "lot", protocol.RequeueRequest{Selection: protocol.Selection{Where: group.Where}})

		wantEqual(t, "destinations", counts.Destinations, map[string]int{"jobs": 1})
		again := o.take("jobs")
		wantEqual(t, "retry", []any{again.RoutingKey, again.Headers["tries"], again.Headers["why"], again.Headers["tenant"]}, []any{"placed", nil, nil, "a"})
	})
}

func TestAMessageThatTheLastWaitQueueParkedGoesToItsWorkQueue(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	o.Declare("jobs", nil)
	o.Declare("jobs.parked", nil)
	var headers amqp.Table
	for step, next := range []string{"jobs", "jobs", "jobs.parked"} {
		wait := fmt.Sprint("jobs.wait.", step+1)
		o.Declare(wait, amqp.Table{"x-message-ttl": int32(1), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": next})
		o.Publish("", wait, withHeaders(headers))
		if next == "jobs" {
			headers = o.take("jobs").Headers
		}
	}

	o.requeue("jobs.parked", protocol.RequeueRequest{})

	o.WantBodies("jobs", order)
}

func TestWaitQueuesAreSeenThroughHoweverManyThereAre(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	work, lot := o.Queue(), o.Queue()
	var parked []amqp.Publishing
	for i := range 40 { // all but the last have gone
		parked = append(parked, withHeaders(deaths(died(fmt.Sprint("rung", i), "expired", "", "k"))))
	}
	o.Declare("rung39", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": work})
	o.Publish("", lot, parked...)

	counts, err := client.Call(t.Context(), o.client, protocol.MessagesRequeue, lot,
		protocol.RequeueRequest{Selection: protocol.Selection{Where: fmt.Sprintf("origin.queue == %q", work)}})

	wantEqual(t, fmt.Sprint("destinations, with the error ", err), counts.Destinations, map[string]int{work: 1})
}

func TestAParkedMessageGoesHomeWithItsKey(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	o.bound("work", "shop", "placed", nil)
	parked, before := o.Queue(), time.Now().Truncate(time.Second)
	o.Publish("shop", "placed", testenv.Messages("never failed")...)
	o.move("work", parked)

	found := o.origin(parked)
	if found.Time == nil || found.Time.Before(before) {
		t.Errorf("it was moved at %v, which is not after %v", found.Time, before)
	}
	wantEqual(t, "origin", found, protocol.Origin{
		Queue: "work", Exchange: "shop", RoutingKey: "placed", Reason: "moved", Time: found.Time, Convention: "warrener",
	})
	o.requeue(parked, protocol.RequeueRequest{})

	home := o.take("work")
	wantEqual(t, "key", home.RoutingKey, "placed")
	for header := range home.Headers {
		if strings.HasPrefix(header, "x-warrener-moved") {
			t.Errorf("it still has %s", header)
		}
	}
}

func TestAShovelledDeadLetterWaitsForToQueueAndThenBelongsHere(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	o.Declare("work", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"})
	o.Declare("dlq", nil)
	o.Publish("", "dlq", withHeaders(amqp.Table{
		"x-death":     []any{died("work", "rejected", "", "work")},
		"x-shovelled": []any{amqp.Table{"src-uri": "amqp:///prod", "dest-uri": "amqp:///ops", "src-queue": "dlq", "dest-queue": "dlq"}},
	}))
	o.wantSkipped("dlq", protocol.SkippedForeignOrigin)

	o.requeue("dlq", protocol.RequeueRequest{ToQueue: "work"})
	o.Reject("work", 1)
	o.requeue("dlq", protocol.RequeueRequest{})

	o.WantBodies("work", order)
}

func TestAStreamOfDeadLettersIsReplayedAndKept(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	o.Declare("log", amqp.Table{"x-queue-type": "stream"})
	for _, queue := range []string{"a", "b"} {
		o.FailIntoStream("log", queue, "from "+queue)
	}
	o.Publish("", "log", testenv.Messages("no origin")...)
	o.WaitStream("log", 3)

	for range 2 {
		counts, err := client.Call(t.Context(), o.client, protocol.MessagesRequeue, "log", protocol.RequeueRequest{Selection: all})

		if err != nil || !counts.Stream || counts.Published != 2 || counts.Kept != 3 || counts.Skipped[protocol.SkippedNoOrigin] != 1 {
			t.Fatalf("%+v, %v", counts, err)
		}
		o.WantBodies("a", "from a")
		o.WantBodies("b", "from b")
	}
}
