package watch_test

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

func TestAQueueIsCountedAndReadOnlyWhenItChanges(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		r, began := newRig(t, env), time.Now().Unix()
		r.fail("timed out", "timed out")
		r.WaitDepth("orders.dlq", 2)
		a := r.start()
		r.awaitLetters(a, 2, 0)
		_, text, _ := strings.Cut(r.series(a, "warrener_dead_letter_oldest_timestamp_seconds")[0], " ")
		if oldest, _ := strconv.ParseFloat(text, 64); int64(oldest) < began || int64(oldest) > time.Now().Unix() {
			t.Errorf("the oldest failed at %s, and the test began at %d", text, began)
		}
		r.awaitListings(a)
		r.await(a, "warrener_watch_readings_total", "1")

		// What a publisher writes into a header does not become a label.
		r.Publish("", "orders.dlq", amqp.Publishing{Headers: amqp.Table{"x-first-death-queue": "ann@example.com", "x-first-death-reason": "card 4111"}})
		r.awaitLetters(a, 2, 1)
		r.await(a, "warrener_watch_readings_total", "2")

		if _, err := r.Channel().QueuePurge("orders.dlq", false); err != nil {
			t.Fatal(err)
		}
		r.awaitLetters(a, 0, 0)
		r.await(a, "warrener_dead_letter_oldest_timestamp_seconds")
		r.configure("")
		r.await(a, "warrener_dead_letters")
	})
}

func TestOneReplicaWatchesAndEachKindIsAnnouncedOnceAcrossTakeOvers(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	r.fail("known before the watch")
	r.WaitDepth("orders.dlq", 1)
	r.Publish("", "orders.dlq", amqp.Publishing{})
	first := r.start()
	next := r.subscribe()
	r.awaitSeries(first, "warrener_dead_letters")
	second := r.start()
	wantNext := func(count int, errorText string) {
		t.Helper()
		kind, body := next()
		if kind.Queue != "orders.dlq" || kind.Origin != "orders" || kind.Reason != "rejected" || strings.Contains(body, "secret") {
			t.Errorf("the event is %s", body)
		}
		listed, err := client.Call(t.Context(), second.Client, protocol.MessagesList, kind.Queue, protocol.ListRequest{Selection: protocol.Selection{Where: kind.Where}})
		if err != nil || len(listed.Messages) != count || listed.Messages[0].Origin.Error != errorText {
			t.Fatalf("the event's filter selects %+v (%v), want %d with the error %q", listed.Messages, err, count, errorText)
		}
	}
	r.fail("secret 1 is wrong", "secret 2 is wrong", "known before the watch")
	r.WaitDepth("orders.dlq", 5)
	wantNext(2, "secret 1 is wrong")
	r.await(second, "warrener_watch_leading", "0")
	r.await(second, "warrener_dead_letters")

	r.awaitSeries(first, "warrener_dead_letter_new_kind_timestamp_seconds") // Only now does it count the kind as announced.
	first.Stop()
	r.fail("came while nobody watched")
	wantNext(1, "came while nobody watched")
	r.fail("secret 3 is wrong", "the last")
	wantNext(1, "the last")
	if series := r.series(second, "warrener_dead_letters"); !slices.Contains(series, `{origin="unknown",queue="orders.dlq",reason="unknown"} 1`) {
		t.Errorf("the second replica gives %q", series)
	}
}

func TestAQueueWhoseLookIsNotFreeIsReportedAndNotRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	r.Declare("fragile", amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, "x-delivery-limit": int64(0)})
	r.Fill("fragile", 3, 10)
	r.configure(`watch: [{queues: fragile, every: 1s}]`)
	a := r.start()
	r.await(a, "warrener_watch_incomplete", `{cause="unsupported_queue",queue="fragile"} 1`)
	r.await(a, "warrener_dead_letters", `{origin="other",queue="fragile",reason="other"} 3`)
	r.WaitDepth("fragile", 3)
	testenv.Eventually(t, "the log to give the cost", func() bool { return strings.Contains(a.Log(), "is not free") })
	if strings.Contains(a.Log(), "`force`") {
		t.Error("the log offers force, which a watch does not have")
	}
}

func TestAQueueDeeperThanTheHoldBudgetHasAnHonestTotal(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	r.fail(slices.Repeat([]string{"timed out"}, 25)...)
	r.WaitDepth("orders.dlq", 25)
	a := r.start(func(c *agent.Config) { c.HoldMessages = 10 })
	r.awaitLetters(a, 10, 15)
	r.await(a, "warrener_watch_incomplete", `{cause="hold_budget",queue="orders.dlq"} 1`)
}

func TestAPatternFindsQueuesInOtherVhostsButNoneOfWarreners(t *testing.T) {
	t.Parallel()
	r, other := newRig(t, testenv.New(t)), testenv.New(t)
	other.Declare("billing.dlq", nil)
	other.Declare(protocol.DefaultNames.Saved("billing.dlq"), nil)
	r.configure(`watch: [{queues: 'warrener|billing', vhosts: '^(` + r.Vhost + `|` + other.Vhost + `)$', every: 1s}]`)
	a := r.start()
	r.await(a, "warrener_dead_letters", `{origin="other",queue="billing.dlq",reason="other",vhost="`+other.Vhost+`"} 0`)
	r.await(a, "warrener_watch_readings_total", "0")
	if _, err := other.Channel().QueueDelete("billing.dlq", false, false, false); err != nil {
		t.Fatal(err)
	}
	r.await(a, "warrener_dead_letters")
}

func TestALookByALoginThatCannotLockOutlastsBackgroundWork(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue, reader := env.Queue("a", "b"), env.NewUser("management", "^$", "^$", ".*")
	config := agenttest.Config(t, env)
	dialer, err := config.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	management, err := mgmt.New(config.ManagementSettings, dialer)
	if err != nil {
		t.Fatal(err)
	}
	defer management.Close()
	locks := lock.New(dialer, management, protocol.DefaultNames, lock.Patience)
	defer locks.Close()
	config.AmqpURL, config.ManagementURL = reader.AMQPURL, reader.ManagementURL
	direct, err := agent.NewDirect(config, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer direct.Close()

	sink := &crossingSink{cross: sync.OnceFunc(func() {
		work, stop := lock.Background(t.Context())
		_, unlock, err := locks.Lock(work, env.Vhost, queue)
		if err != nil {
			t.Error(err)
			return
		}
		time.AfterFunc(time.Second, func() { unlock(); stop(nil) })
	})}
	direct.Do(t.Context(), service.Request{Method: "messages.summary", Target: queue, Codec: protocol.JSON, Body: []byte(`{"progress": true}`)}, sink)
	if got := sink.outcome; got.Err != nil || got.Counts.Matched != 2 {
		t.Errorf("the look gave %+v and %v", got.Counts, got.Err)
	}
}

// crossingSink calls cross once a look has counted its queue.
type crossingSink struct {
	service.Sink
	cross   func()
	outcome service.Outcome
}

func (s *crossingSink) Reply(outcome service.Outcome) { s.outcome = outcome }

func (s *crossingSink) Progress(counts protocol.Counts) {
	if counts.Total > 0 {
		s.cross()
	}
}
