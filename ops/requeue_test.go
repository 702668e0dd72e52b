package ops

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestRequeueReachesOnlyTheOriginAndFailsAgainAlike(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		route, sibling := r.DeadLetters(testenv.Messages("a")...), r.Queue()
		r.Bind(sibling, route.Exchange, route.Key, nil)

		for range 2 {
			r.requeue(route.DLQ, protocol.RequeueRequest{Selection: all}).want(1, 0)
			r.Reject(route.Work, 1)
			r.WaitDepth(route.DLQ, 1)
		}
		if origin := r.list(route.DLQ, 1)[0].Origin; origin.Exchange != route.Exchange || origin.Queue != route.Work {
			t.Errorf("the origin became %+v", origin)
		}
		r.WaitDepth(sibling, 0)
		r.requeue(route.DLQ, protocol.RequeueRequest{Selection: all, Via: "exchange"}).want(1, 0)

		r.WantBodies(sibling, "a")
		got := r.Drain(route.Work)[0]
		if got.Exchange != route.Exchange || got.RoutingKey != route.Key || got.Headers[protocol.HeaderRequeueCount] != int32(3) {
			t.Errorf("got %+v", got)
		}
		for name := range got.Headers {
			if strings.Contains(name, "death") {
				t.Errorf("%s was kept", name)
			}
		}
	})
}

func TestOddMessagesDoNotBlockARequeue(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		gone, live := r.DeadLetters(testenv.Messages("orphan")...), r.DeadLetters(testenv.Messages("a", "b")...)
		queue := r.Queue("no history")
		r.moveTo(gone.DLQ, queue, all).want(1, 0)
		r.moveTo(live.DLQ, queue, all).want(2, 0)
		if _, err := r.Channel().QueueDelete(gone.Work, false, false, false); err != nil {
			t.Fatal(err)
		}

		requeued := r.requeue(queue, protocol.RequeueRequest{Selection: all}).want(2, 2)

		if !maps.Equal(requeued.Skipped, map[string]int{protocol.SkippedNoOrigin: 1, protocol.SkippedOriginMissing: 1}) {
			t.Errorf("skipped %v", requeued.Skipped)
		}
		r.requeue(queue, protocol.RequeueRequest{Selection: all, ToQueue: live.Work}).want(2, 0)
		r.WantBodies(live.Work, "a", "b", "no history", "orphan")
	})
}

func TestRequeueEndsThoughEveryMessageBouncesBack(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		route := r.DeadLetters()
		r.rejectAll(route.Work)
		r.Publish(route.Exchange, route.Key, slices.Repeat(testenv.Messages("m"), 1500)...)
		r.WaitDepth(route.DLQ, 1500)

		r.requeue(route.DLQ, protocol.RequeueRequest{Selection: all}).want(1500, 0)

		r.WaitDepth(route.DLQ, 1500)
		for _, delivery := range r.Drain(route.DLQ) {
			if count := delivery.Headers[protocol.HeaderRequeueCount]; count != int32(1) {
				t.Fatalf("a message was requeued %v times", count)
			}
		}
	})
}

func TestMovedMessageCanStillBeDeadLettered(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		route, parked := r.DeadLetters(testenv.Messages("direct", "parked first")...), r.Queue()
		r.moveTo(route.DLQ, route.Work, protocol.Selection{Limit: 1}).want(1, 0)
		r.moveTo(route.DLQ, parked, all).want(1, 0)
		r.moveTo(parked, route.Work, all).want(1, 0)

		r.Reject(route.Work, 2)

		r.WantBodies(route.DLQ, "direct", "parked first")
	})
}

func TestMovedMessageIsNotDroppedAsACycle(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		expiringInto := func(queue string) amqp.Table {
			return amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
		}
		parked := r.Queue()
		work, delay := r.QueueWith(expiringInto(parked)), r.Name("delay")
		delayed := expiringInto(work)
		delayed["x-message-ttl"] = 1
		r.Declare(delay, delayed)
		r.Publish("", work, amqp.Publishing{Expiration: "1", Body: []byte("a")})
		r.WaitDepth(parked, 1)

		r.moveTo(parked, delay, all).want(1, 0)

		r.WantBodies(work, "a")
	})
}

func TestRequeueRefusesAShortcutThatLeadsElsewhereToo(t *testing.T) {
	r := oneType(t, testenv.Classic)
	route, other := r.DeadLetters(testenv.Messages("a", "b")...), r.Queue()
	r.requeue(route.DLQ, protocol.RequeueRequest{Selection: protocol.Selection{Limit: 1}}).want(1, 0)
	r.Bind(other, protocol.DefaultNames.To(route.Work), "", nil)

	r.requeue(route.DLQ, protocol.RequeueRequest{Selection: all}).want(0, 1)

	r.WaitDepth(other, 0)
}

func TestRequeueSkipsAnOriginWhoseShortcutIsAnotherKindOfExchange(t *testing.T) {
	r := oneType(t, testenv.Classic)
	route := r.DeadLetters(testenv.Messages("a")...)
	if err := r.Channel().ExchangeDeclare(protocol.DefaultNames.To(route.Work), amqp.ExchangeDirect, true, false, false, false, nil); err != nil {
		t.Fatal(err)
	}

	for range 20 { // the refusal races the binding
		if requeued := r.requeue(route.DLQ, protocol.RequeueRequest{Selection: all}).want(0, 1); requeued.Skipped[protocol.SkippedUnreachable] != 1 {
			t.Fatalf("skipped %v", requeued.Skipped)
		}
	}
}

func TestManyOriginsEachGetTheirOwnAndOnlyThoseSelectedGetAnExchange(t *testing.T) {
	r := oneType(t, testenv.Classic)
	queue, origins := r.Queue(), make([]string, 12)
	for i := range origins {
		origins[i] = r.Queue()
		death := amqp.Table{
			"queue": origins[i], "reason": "rejected", "count": int64(1), "time": time.Now(), "exchange": "orders", "routing-keys": []any{"created"},
		}
		r.Publish("", queue, amqp.Publishing{Body: []byte(origins[i]), Headers: amqp.Table{"n": int32(i), "x-death": []any{death}}})
	}

	r.requeue(queue, protocol.RequeueRequest{Selection: where("headers.n % 3 != 1")}).want(8, 4)

	exchanges := string(r.API(http.MethodGet, "exchanges/"+r.Vhost, nil))
	for i, name := range origins {
		selected := i%3 != 1
		if strings.Contains(exchanges, strconv.Quote(protocol.DefaultNames.To(name))) != selected {
			t.Errorf("origin %d: an exchange should exist only if it was selected (%v)", i, selected)
		}
		if selected {
			r.WantBodies(name, name)
		}
	}
}
