package origin_test

import (
	"maps"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

var all = protocol.Selection{All: true}

// operator works on queues that hold one message, through a real agent.
type operator struct {
	*testenv.Env
	t      *testing.T
	client *client.Client
}

func newOperator(t *testing.T, env *testenv.Env, change ...func(*agent.Config)) operator {
	return operator{env, t, agenttest.Start(t, env, change...).Client}
}

func call[Req, Res any](o operator, method protocol.Method[Req, Res], queue string, request Req) Res {
	o.t.Helper()
	return callOn(o, 1, method, queue, request)
}

// callOn first waits until the queue holds that many messages.
func callOn[Req, Res any](o operator, messages int, method protocol.Method[Req, Res], queue string, request Req) Res {
	o.t.Helper()
	o.WaitDepth(queue, messages)
	result, err := client.Call(o.t.Context(), o.client, method, queue, request)
	if err != nil {
		o.t.Fatal(err)
	}
	return result
}

func (o operator) origin(queue string) protocol.Origin {
	o.t.Helper()
	listed := call(o, protocol.MessagesList, queue, protocol.ListRequest{}).Messages
	if len(listed) != 1 || listed[0].Origin == nil {
		o.t.Fatalf("%s holds %+v, want one message with an origin", queue, listed)
	}
	return *listed[0].Origin
}

func (o operator) requeue(queue string, request protocol.RequeueRequest) {
	o.t.Helper()
	request.Selection = all
	if counts := call(o, protocol.MessagesRequeue, queue, request); counts.Removed != 1 {
		o.t.Fatalf("requeue from %s: %+v", queue, counts)
	}
}

func (o operator) wantSkipped(queue, reason string) {
	o.t.Helper()
	group := call(o, protocol.MessagesSummary, queue, protocol.SummaryRequest{}).Groups[0]
	wantEqual(o.t, "the summary's forecast", map[string]int{group.SkipReason: group.Skipped}, map[string]int{reason: 1})
	counts := call(o, protocol.MessagesRequeue, queue, protocol.RequeueRequest{Selection: all})
	wantEqual(o.t, "skipped", counts.Skipped, map[string]int{reason: 1})
	o.WaitDepth(queue, 1)
}

func (o operator) move(from, to string) {
	o.t.Helper()
	wantEqual(o.t, "moved", call(o, protocol.MessagesMove, from, protocol.MoveRequest{Selection: all, ToQueue: to}).Removed, 1)
}

func (o operator) take(queue string) amqp.Delivery {
	o.t.Helper()
	o.WaitDepth(queue, 1)
	return o.Drain(queue)[0]
}

// bound declares a queue, and a direct exchange that leads to it with key.
func (o operator) bound(queue, exchange, key string, args amqp.Table) {
	o.t.Helper()
	o.Declare(queue, args)
	if exchange == "" {
		return
	}
	channel := o.Channel()
	defer channel.Close()
	if err := channel.ExchangeDeclare(exchange, amqp.ExchangeDirect, true, false, false, false, nil); err != nil {
		o.t.Fatal(err)
	}
	o.Bind(queue, exchange, key, nil)
}

// fail puts a failed message of the format in its error queue, and declares its work queue.
func (o operator) fail(f format) {
	o.t.Helper()
	o.bound(f.source, f.source, f.key, nil)
	o.bound(f.work, f.origin.Exchange, f.workKey, nil)
	f.failed.DeliveryMode = amqp.Persistent
	o.Publish(f.source, f.key, f.failed)
}

func (o operator) wantRetried(f format) {
	o.t.Helper()
	delivery := o.take(f.work)
	got := amqp.Publishing((&message.Message{Delivery: delivery}).Copy())
	maps.DeleteFunc(got.Headers, func(header string, _ any) bool {
		return strings.HasPrefix(header, "x-rmqmgmt-") || strings.HasPrefix(header, "x-warrener-")
	})
	f.retried.DeliveryMode = amqp.Persistent
	wantEqual(o.t, f.name+": message", got, f.retried)
	wantEqual(o.t, f.name+": key", delivery.RoutingKey, f.workKey)
}

func TestEveryFormatIsRequeuedResetToItsQueue(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.QueueType = testenv.Quorum // The next test has classic queues.
	o := newOperator(t, env)
	for _, f := range formats() {
		o.fail(f)

		o.requeue(f.source, protocol.RequeueRequest{})

		o.wantRetried(f)
	}
}

func TestParkingTwiceKeepsEveryOriginAndTheWayBack(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	parked, shelved, every := o.Queue(), o.Queue(), formats()
	for _, f := range every {
		o.fail(f)
		o.move(f.source, parked)
	}
	callOn(o, len(every), protocol.MessagesMove, parked, protocol.MoveRequest{Selection: all, ToQueue: shelved})

	listed := callOn(o, len(every), protocol.MessagesList, shelved, protocol.ListRequest{Selection: protocol.Selection{Limit: len(every)}})
	callOn(o, len(every), protocol.MessagesRequeue, shelved, protocol.RequeueRequest{Selection: all})

	for i, f := range every {
		wantEqual(t, f.name, listed.Messages[i].Origin, &f.origin)
		o.wantRetried(f)
	}
}

func TestAmbiguousOriginWaitsForToQueue(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	o.bound("billing", "shop", "placed", nil)
	o.bound("shipping", "shop", "placed", nil)
	errors := o.Queue()
	for _, headers := range []amqp.Table{
		{"x-original-exchange": "shop", "x-original-routingKey": "placed"},
		{"exception-type": "System.Exception", "failed-at": "1"},
	} {
		o.Publish("", errors, withHeaders(headers))
		o.wantSkipped(errors, "ambiguous_origin")

		o.requeue(errors, protocol.RequeueRequest{ToQueue: "billing"})

		for header := range o.take("billing").Headers {
			if headers[header] != nil {
				t.Errorf("%s was not reset", header)
			}
		}
	}
	o.WantBodies("shipping")
}

func TestExpiredTaskWaitsUntilItsDeadlineIsRemoved(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	way := o.DeadLetters(withHeaders(amqp.Table{"task": "a", "id": "1", "retries": int32(0), "expires": "2020-01-01T00:00:00+00:00"}))
	o.wantSkipped(way.DLQ, "expired")

	o.requeue(way.DLQ, protocol.RequeueRequest{Edit: protocol.Edit{RemoveHeaders: []string{"expires"}}})

	wantEqual(t, "expires", o.take(way.Work).Headers["expires"], nil)
}

func TestOriginSurvivesRotationsMovesAndRequeues(t *testing.T) {
	t.Parallel()
	// Each kind of key takes another way back: the default exchange or the agent's fanout.
	for name, way := range map[string]struct{ exchange, key string }{
		"default exchange": {"", "work"}, "queue's name as key": {"shop", "work"}, "another key": {"shop", "placed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := testenv.New(t)
			env.QueueType = testenv.Quorum
			o := newOperator(t, env)
			o.bound("work", way.exchange, way.key, amqp.Table{"x-dead-letter-exchange": "dlx"})
			o.bound("dlq", "dlx", way.key, amqp.Table{"x-delivery-limit": int32(1)}) // every look rotates
			o.Declare("parked", nil)
			check := func(queue, step string) {
				t.Helper()
				for range 2 {
					found := o.origin(queue)
					wantEqual(t, "after "+step, []string{found.Queue, found.Exchange, found.RoutingKey}, []string{"work", way.exchange, way.key})
				}
			}
			die := func(step string) {
				t.Helper()
				o.Reject("work", 1)
				check("dlq", step)
			}

			o.Publish(way.exchange, way.key, testenv.Messages("a")...)
			die("the first death")
			if way.key == "work" { // a move gives it that key
				o.move("dlq", "work")
				die("a move back")
			}
			o.move("dlq", "parked")
			check("parked", "parking")
			o.requeue("parked", protocol.RequeueRequest{})
			die("a requeue")
			o.requeue("dlq", protocol.RequeueRequest{Via: "exchange"})
			die("a requeue via the exchange")
			o.requeue("dlq", protocol.RequeueRequest{})
			die("another requeue")
		})
	}
}
