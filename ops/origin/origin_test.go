package origin_test

import (
	"bytes"
	"encoding/base64"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// alone goes by the message, with no topology and no configuration.
var alone *origin.Finder

func retry(delivery *amqp.Delivery, source string) (origin.Plan, amqp.Publishing) {
	out, plan := (&message.Message{Delivery: *delivery, Queue: source}).Retry()
	return plan, amqp.Publishing(out)
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(want, got) && !cmp.Equal(want, got) { // the first is far quicker, and the second knows times
		t.Errorf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}

func TestHeadersAreReadAsStringsOrBytes(t *testing.T) {
	for _, f := range formats() {
		t.Run(f.name, func(t *testing.T) {
			delivery := f.delivery()
			wantEqual(t, "from strings", alone.Find(delivery, f.source).Origin, &f.origin)
			for header, value := range delivery.Headers {
				if s, ok := value.(string); ok {
					delivery.Headers[header] = []byte(s)
				}
			}
			wantEqual(t, "from bytes", alone.Find(delivery, f.source).Origin, &f.origin)
		})
	}
}

func TestOriginIsTheNewestRejectionElseTheNewestDeath(t *testing.T) {
	wait, work := died("wait", "expired", "retry", "k"), died("work", "rejected", "shop", "k")
	for name, test := range map[string]struct {
		headers amqp.Table
		queue   string
	}{
		"after a retry queue": {amqp.Table{"x-death": []any{wait, work}}, "work"},
		"after a delay queue": {amqp.Table{"x-death": []any{work, wait}}, "work"},
		"delivery limit":      {amqp.Table{"x-death": []any{wait, died("limited", "delivery_limit", "", "k"), work}}, "limited"},
		"no rejection":        {amqp.Table{"x-death": []any{died("full", "maxlen", "", "k"), wait}}, "full"},
		"hidden by a move":    {amqp.Table{"x-death": []any{wait}, protocol.HeaderOriginalDeath: []any{work}}, "work"},
		"Celery's delays":     {amqp.Table{"x-death": []any{died("a_celery_delayed_27", "expired", "", "k"), wait}}, "wait"},
		"malformed entries": {amqp.Table{"x-death": []any{
			nil, "text", int32(1), amqp.Table{"queue": true}, died(strings.Repeat("q", 256), "rejected", "", "k"), work,
		}}, "work"},
	} {
		wantEqual(t, name, alone.Find(&amqp.Delivery{Headers: test.headers}, "dlq").Origin.Queue, test.queue)
	}
}

func TestRoutingKeyIsTheFirstAndDeathsAddUp(t *testing.T) {
	entry := died("work", "rejected", "shop", "k")
	entry["routing-keys"], entry["count"] = []any{"k", "cc"}, int64(3)
	headers := amqp.Table{"x-death": []any{entry}, protocol.HeaderOriginalDeath: []any{died("work", "rejected", "shop", "k")}}

	wantEqual(t, "origin", alone.Find(&amqp.Delivery{Headers: headers}, "dlq").Origin, &protocol.Origin{
		Queue: "work", Exchange: "shop", RoutingKey: "k", Reason: "rejected", Deaths: 4, Time: protocol.At(failedAt), Convention: "x-death",
	})
}

func TestOnlyTheAgentsFanoutIsSeenThrough(t *testing.T) {
	long := strings.Repeat("q", 250)
	for name, test := range map[string]struct{ queue, exchange, want string }{
		"its own":         {"billing", "ops.to.billing", "remembered"},
		"hashed":          {long, protocol.Names("ops").To(long), "remembered"},
		"infix in a name": {"a.to.b", "ops.to.a.to.b", "remembered"},
		"a user's":        {"billing", "orders.to.billing", "orders.to.billing"},
	} {
		rotated := &amqp.Delivery{Exchange: "ops.to.dlq", Headers: amqp.Table{
			"x-death": []any{died(test.queue, "rejected", test.exchange, "k")}, protocol.HeaderOriginalExchange: "remembered",
		}}
		wantEqual(t, name, alone.Find(rotated, "dlq").Origin.Exchange, test.want)
	}
}

func TestARequeuesExchangeIsNotPairedWithALaterMovesKey(t *testing.T) {
	found := alone.Find(&amqp.Delivery{Exchange: "dlx", Headers: amqp.Table{
		"x-death":                       []any{died("other", "rejected", "", "other")},
		protocol.HeaderOriginalDeath:    []any{died("work", "rejected", "warrener.to.work", "k")},
		protocol.HeaderOriginalExchange: "shop", protocol.HeaderRequeueCount: int32(1), protocol.HeaderMoveCount: int32(1),
	}}, "dlq").Origin

	wantEqual(t, "route", [2]string{found.Exchange, found.RoutingKey}, [2]string{"", "other"})
}

func TestFrameworkAndBrokerRecordsAreReconciled(t *testing.T) {
	nServiceBus := func(at string) amqp.Table {
		return amqp.Table{"NServiceBus.FailedQ": "work", "NServiceBus.TimeOfFailure": at + " 00:00:00:000000 Z"}
	}
	for name, test := range map[string]struct {
		headers    amqp.Table
		death      amqp.Table
		queue, key string
	}{
		"expiry never wins":               {nServiceBus("2020-01-01"), died("other", "expired", "", "k"), "work", ""},
		"nor an earlier rejection":        {nServiceBus("2030-01-01"), died("other", "rejected", "", "k"), "work", ""},
		"nor one from the error queue":    {nServiceBus("2020-01-01"), died("error", "delivery_limit", "", "k"), "work", ""},
		"a later rejection wins":          {nServiceBus("2020-01-01"), died("other", "rejected", "", "k"), "other", "k"},
		"the same queue gives the key":    {nServiceBus("2030-01-01"), died("work", "rejected", "", "k"), "work", "k"},
		"a rejection supplies the queue":  {amqp.Table{"exception-type": "E", "failed-at": "1"}, died("other", "rejected", "", "k"), "other", "k"},
		"without a time it is ambiguous":  {amqp.Table{"rbs2-source-queue": "work"}, died("other", "rejected", "", "k"), "", ""},
		"a framework may leave no record": {amqp.Table{"rbs2-msg-id": "m1"}, died("other", "expired", "", "k"), "other", "k"},
	} {
		test.headers["x-death"] = []any{test.death}
		found := alone.Find(&amqp.Delivery{Headers: test.headers}, "dlq").Origin
		wantEqual(t, name, [2]string{found.Queue, found.RoutingKey}, [2]string{test.queue, test.key})
	}
}

func TestOrdinaryMessagesHaveNoOriginAndKeepTheirHeaders(t *testing.T) {
	for _, headers := range []amqp.Table{
		{"task": "a", "retries": int32(3)}, {"attempts": "3", "retry-count": int32(1)}, {"retry_info": "soon"},
	} {
		plan, out := retry(&amqp.Delivery{Headers: headers, Body: []byte(`{"error":"none"}`)}, "work-error")
		wantEqual(t, "origin", plan.Origin, nil)
		wantEqual(t, "headers", out.Headers, headers)
	}
}

func TestUnsafeResetsAreRefusedWithAReason(t *testing.T) {
	easyNetQ := func(body string) amqp.Delivery { return amqp.Delivery{Type: easyNetQType, Body: []byte(body)} }
	task := func(expires string) amqp.Delivery {
		return amqp.Delivery{Headers: amqp.Table{"task": "a", "id": "1", "retries": int32(0), "expires": expires}}
	}
	php := `O:36:\"Symfony\\Component\\Messenger\\Envelope\":2:{s:61:\"Symfony\\Component\\Messenger\\Stamp\\SentToFailureTransportStamp\"`
	for name, test := range map[string]struct {
		delivery amqp.Delivery
		skip     string
	}{
		"expired task":  {task("2020-01-01T00:00:00.123456+02:00"), origin.SkipExpired},
		"without zone":  {task("2020-01-01T00:00:00"), origin.SkipExpired},
		"task in time":  {task(time.Now().Add(time.Hour).Format(time.RFC3339)), ""},
		"no deadline":   {amqp.Delivery{Headers: amqp.Table{"wolverine-protocol-version": "1.0", "deliver-by": "2020-01-01 00:00:00:000000 Z"}}, ""},
		"job too late":  {amqp.Delivery{Headers: amqp.Table{"laravel": amqp.Table{}}, Body: []byte(`{"retryUntil":1600000000}`)}, origin.SkipExpired},
		"job in time":   {amqp.Delivery{Headers: amqp.Table{"laravel": amqp.Table{}}, Body: []byte(`{"retryUntil":null}`)}, ""},
		"not JSON":      {easyNetQ(`<error/>`), origin.SkipUnreadableEnvelope},
		"no message":    {easyNetQ(`{"Queue":"work"}`), origin.SkipUnreadableEnvelope},
		"too deep":      {easyNetQ(`{"Message":"","BasicProperties":{"Headers":` + strings.Repeat("[", 1<<16)), origin.SkipUnreadableEnvelope},
		"out of range":  {easyNetQ(`{"Message":"","BasicProperties":{"Headers":{"a":{"Type":3,"Value":256}}}}`), origin.SkipUnreadableEnvelope},
		"maybe base64":  {easyNetQ(`{"Message":"ping"}`), origin.SkipAmbiguousBody},
		"was binary":    {easyNetQ(`{"Message":"\ufffd\u0001"}`), origin.SkipDamagedBody},
		"plain text":    {easyNetQ(`{"Message":"hello, world"}`), ""},
		"cut record":    {amqp.Delivery{Headers: amqp.Table{"retry_info": `{"num_attempts":`}}, origin.SkipUnreadableEnvelope},
		"PHP":           {amqp.Delivery{Body: []byte(php)}, origin.SkipPHPSerializer},
		"PHP in base64": {amqp.Delivery{Body: base64.StdEncoding.AppendEncode(nil, []byte(php))}, origin.SkipPHPSerializer},
	} {
		plan, out := retry(&test.delivery, "dlq")
		wantEqual(t, name, plan.Skip, test.skip)
		if test.skip != "" && !bytes.Equal(out.Body, test.delivery.Body) {
			t.Errorf("%s: the body changed", name)
		}
	}
}

func TestRequeueCountSurvivesANewEnvelope(t *testing.T) {
	plan, out := retry(&amqp.Delivery{Type: easyNetQType, Body: []byte(`{"Queue":"work","Exchange":"warrener.to.work",
		"RoutingKey":"k","Message":"{}","BasicProperties":{"Headers":{"x-rmqmgmt-requeue-count":{"Type":6,"Value":2},
		"x-warrener-original-exchange":{"Type":14,"Value":"c2hvcA=="}}}}`)}, "errors")

	wantEqual(t, "exchange", plan.Origin.Exchange, "shop")
	wantEqual(t, "headers", out.Headers, amqp.Table{protocol.HeaderRequeueCount: int32(2), protocol.HeaderOriginalExchange: "shop"})
}

func TestSpringNamesTheQueueOfARequeuedMessage(t *testing.T) {
	found := alone.Find(&amqp.Delivery{Exchange: "errors", Headers: amqp.Table{
		"x-original-exchange": "warrener.to.work", "x-original-routingKey": "k",
		protocol.HeaderOriginalExchange: "shop", protocol.HeaderRequeueCount: int32(1),
	}}, "errors").Origin

	wantEqual(t, "origin", [2]string{found.Queue, found.Exchange}, [2]string{"work", "shop"})
}

func TestHistoryKeptAsAStringGivesTheSameOrigin(t *testing.T) {
	dead := amqp.Table{"_watermill_message_uuid": "m1", "x-death": []any{died("work", "rejected", "shop", "k")}, "CC": []any{"a"}}
	parked := maps.Clone(dead)
	for range 2 {
		origin.KeepStrings(parked)
		wantEqual(t, "origin", alone.Find(&amqp.Delivery{Headers: parked}, "dlq").Origin, alone.Find(&amqp.Delivery{Headers: dead}, "dlq").Origin)
		wantEqual(t, "CC", parked["CC"], any(`["a"]`))
	}
}

func TestErrorQueuesAreKnownByName(t *testing.T) {
	for _, name := range []string{
		"orders.dlq", "DLQ.orders", "error", "orders_error", "orders_skipped", "mail-error", "EasyNetQ_Default_Error_Queue",
		"wolverine-dead-letter-queue", "failed", "poison_queue", "ordersDLQ", "OrdersDeadLetterQueue", "parking-lot", "default.XQ",
	} {
		wantEqual(t, name, origin.IsErrorQueue(name), true)
	}
	for _, name := range []string{"orders", "terror", "deadline", "mirror", "orders.retry", ""} {
		wantEqual(t, name, origin.IsErrorQueue(name), false)
	}
}

func TestWaitQueuesAreKnownByName(t *testing.T) {
	for name, want := range map[string]bool{
		"jobs.wait": true, "RETRY_5s": true, "ordersDelayedQueue": true, "q-retry2": true, "waiters": false, "orders": false, "": false,
	} {
		wantEqual(t, name, origin.IsWaitQueue(name), want)
	}
}

func TestWolverineNamesAQueueUnderAnyBrokersName(t *testing.T) {
	for address, want := range map[string]string{"secondary://queue/orders": "orders", "rabbitmq://queue/a/b": "a/b", "rabbitmq://exchange/orders": ""} {
		headers := amqp.Table{"exception-type": "E", "failed-at": "1", "original-destination": address}
		wantEqual(t, address, alone.Find(&amqp.Delivery{Headers: headers}, "dlq").Origin.Queue, want)
	}
}

func TestUsualErrorHeadersGiveTheErrorAndStay(t *testing.T) {
	for _, header := range []string{"x-exception-message", "x-error", "X-Error-Message", "errorMessage", "failure_reason"} {
		only := &amqp.Delivery{Headers: amqp.Table{header: "no stock\n\tat Shop.handle", "x-rejection-reason": "less telling", "error": true}}
		wantEqual(t, header, alone.Find(only, "dlq").Origin, &protocol.Origin{Reason: "failed", Error: "no stock", Deaths: 1, Convention: "headers"})
		wantEqual(t, header, alone.Obstacle(only, alone.Find(only, "dlq")), protocol.SkippedNoOrigin)

		dead := &amqp.Delivery{Headers: amqp.Table{header: "no stock", "x-death": []any{died("work", "rejected", "", "k")}}}
		plan, out := retry(dead, "dlq")
		wantEqual(t, header, []any{plan.Origin.Queue, alone.Find(dead, "dlq").Origin.Error, out.Headers[header]}, []any{"work", "no stock", "no stock"})
	}
}

func TestAStreamsLastDeathIsEnoughForAnOrigin(t *testing.T) {
	found := alone.Find(&amqp.Delivery{Headers: amqp.Table{"x-first-death-queue": "work", "x-first-death-reason": "rejected"}}, "stream").Origin

	wantEqual(t, "origin", found, &protocol.Origin{Queue: "work", Reason: "rejected", Deaths: 1, Convention: "x-death"})
}

func TestFindAllocatesOnlyItsResult(t *testing.T) {
	plain := &amqp.Delivery{Headers: amqp.Table{"tenant": "a"}, Body: []byte(order)}
	dead := &amqp.Delivery{Headers: amqp.Table{"x-death": []any{died("wait", "expired", "", "k"), died("work", "rejected", "shop", "k")}}}

	wantEqual(t, "without an origin", testing.AllocsPerRun(100, func() { alone.Find(plain, "dlq") }), 0)
	if allocations := testing.AllocsPerRun(100, func() { alone.Find(dead, "dlq") }); allocations > 2 {
		t.Errorf("a dead letter takes %v allocations, want the origin and its time", allocations)
	}
}
