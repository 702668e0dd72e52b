package integration

import (
	"context"
	"errors"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/ThreeDotsLabs/watermill"
	watermillamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// operator works on queues that hold one message, through a real agent.
type operator struct {
	*testenv.Env
	t      *testing.T
	client *client.Client
}

var all = protocol.Selection{All: true}

func newOperator(t *testing.T, env *testenv.Env) operator {
	return operator{env, t, agenttest.Start(t, env).Client}
}

// call waits for the queue's message to arrive first.
func call[Req, Res any](o operator, method protocol.Method[Req, Res], queue string, request Req) Res {
	o.t.Helper()
	o.WaitDepth(queue, 1)
	return must(client.Call(o.t.Context(), o.client, method, queue, request))(o.t)
}

func (o operator) origin(queue string) *protocol.Origin {
	o.t.Helper()
	return call(o, protocol.MessagesList, queue, protocol.ListRequest{}).Messages[0].Origin
}

func (o operator) requeue(queue string, request protocol.RequeueRequest) {
	o.t.Helper()
	request.Selection = all
	wantEqual(o.t, "requeued", call(o, protocol.MessagesRequeue, queue, request).Removed, 1)
}

// bound declares a queue, and a direct exchange that leads to it with key.
func (o operator) bound(queue, exchange, key string, args amqp.Table) {
	o.t.Helper()
	check(o.t, o.Channel().ExchangeDeclare(exchange, amqp.ExchangeDirect, true, false, false, false, nil))
	o.Declare(queue, args)
	o.Bind(queue, exchange, key, nil)
}

func TestCeleryRunsARequeuedTaskWithItsRetriesBack(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	o.bound("work", "tasks", "charge", amqp.Table{"x-dead-letter-exchange": "dlx"})
	o.bound("dlq", "dlx", "charge", nil)
	for _, queue := range []string{"attempts", "fixed", "done"} {
		o.Declare(queue, nil)
	}
	worker := exec.CommandContext(t.Context(), "/usr/bin/python3", "testdata/celery_app.py", o.AMQPURL)
	worker.Stderr = t.Output()
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = worker.Wait() }) // killed with the test's context

	for _, fixed := range []bool{false, true} {
		found := o.origin("dlq")
		wantEqual(t, "origin", []string{found.Convention, found.Queue, found.RoutingKey}, []string{"celery", "work", "charge"})
		if fixed {
			o.Publish("", "fixed", testenv.Messages("yes")...)
		}
		o.requeue("dlq", protocol.RequeueRequest{})
	}

	o.WaitDepth("done", 1)
	o.WantBodies("done", "order 7")
	o.WaitDepth("attempts", 6)
	o.WantBodies("attempts", "0", "1", "0", "1", "0", "1")
}

func TestRascalHandlesAMessageThatItHadMarkedForRejection(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	o.bound("orders.work", "shop", "placed", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"})
	for _, queue := range []string{"dlq", "attempts"} {
		o.Declare(queue, nil)
	}
	consumer := exec.CommandContext(t.Context(), "node", "testdata/rascal/app.js", o.AMQPURL, "6")
	consumer.Stderr = t.Output()
	check(t, consumer.Start())
	t.Cleanup(func() { _ = consumer.Wait() }) // killed with the test's context
	wantFailure := func() {
		t.Helper()
		o.WaitDepth("attempts", 2)
		o.WantBodies("attempts", "failed placed", "failed placed")
		group := call(o, protocol.MessagesSummary, "dlq", protocol.SummaryRequest{}).Groups[0]
		wantEqual(t, "group", []string{*group.Key[0], *group.Key[1], *group.Key[2]}, []string{"orders.work", "rejected", "no stock"})
		found := o.origin("dlq")
		wantEqual(t, "origin", []string{found.Convention, found.Exchange, found.RoutingKey}, []string{"rascal", "shop", "placed"})
	}

	o.Publish("shop", "placed", testenv.Messages("order 7")...)
	wantFailure()
	o.requeue("dlq", protocol.RequeueRequest{})
	wantFailure()
	call(o, protocol.MessagesMove, "dlq", protocol.MoveRequest{Selection: all, ToQueue: "orders.work"})
	wantFailure()
	o.requeue("dlq", protocol.RequeueRequest{})

	o.WaitDepth("attempts", 1)
	o.WantBodies("attempts", "handled placed")
}

func TestWatermillHandlesAPoisonedMessageAgain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		config         func(url string) watermillamqp.Config
		work, poisoned string
	}{
		"queues": {watermillamqp.NewDurableQueueConfig, "orders", "poison"},
		"fanouts": {func(url string) watermillamqp.Config {
			return watermillamqp.NewDurablePubSubConfig(url, watermillamqp.GenerateQueueNameTopicNameWithSuffix("shop"))
		}, "orders_shop", "poison_shop"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t, testenv.New(t))
			var attempts atomic.Int32
			publisher := runWatermill(t, test.config(o.AMQPURL), func(m *message.Message) error {
				if m.UUID != "m1" || attempts.Add(1) < 3 {
					return errors.New("no stock")
				}
				return nil
			})
			if err := publisher.Publish("orders", message.NewMessage("m1", []byte(`{"order":7}`))); err != nil {
				t.Fatal(err)
			}
			for range 2 {
				wantEqual(t, "error", o.origin(test.poisoned).Error, "no stock")
				o.requeue(test.poisoned, protocol.RequeueRequest{})
			}
			testenv.Eventually(t, "the third attempt", func() bool { return attempts.Load() == 3 })

			dead := amqp.Publishing{Headers: amqp.Table{"_watermill_message_uuid": "m1"}, Body: []byte(`{"order":7}`)}
			call(o, protocol.MessagesMove, o.DeadLetters(dead).DLQ, protocol.MoveRequest{Selection: all, ToQueue: test.work})
			testenv.Eventually(t, "a moved dead letter", func() bool { return attempts.Load() == 4 })
			o.requeue(o.DeadLetters(dead).DLQ, protocol.RequeueRequest{ToQueue: test.work})
			testenv.Eventually(t, "a requeued dead letter", func() bool { return attempts.Load() == 5 })
		})
	}
}

// runWatermill handles the topic "orders", and publishes what fails to the topic "poison".
func runWatermill(t *testing.T, config watermillamqp.Config, handle message.NoPublishHandlerFunc) message.Publisher {
	logger := watermill.NopLogger{}
	publisher := must(watermillamqp.NewPublisher(config, logger))(t)
	subscriber := must(watermillamqp.NewSubscriber(config, logger))(t)
	if err := subscriber.SubscribeInitialize("poison"); err != nil {
		t.Fatal(err)
	}
	router := must(message.NewRouter(message.RouterConfig{}, logger))(t)
	router.AddMiddleware(must(middleware.PoisonQueue(publisher, "poison"))(t))
	router.AddConsumerHandler("shop", "orders", subscriber, handle)
	stopped := make(chan error, 1)
	go func() { stopped <- router.Run(t.Context()) }()
	select {
	case <-router.Running():
	case err := <-stopped:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(<-stopped, subscriber.Close(), publisher.Close()); err != nil {
			t.Error(err)
		}
	})
	return publisher
}

func runSymfony(o operator, serializer, mode, want string) {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), testenv.Patience)
	defer cancel()
	worker := exec.CommandContext(ctx, "php", "testdata/symfony_app.php", o.AMQPURL, serializer, mode)
	worker.Stderr = o.t.Output()
	wantEqual(o.t, "attempts", string(must(worker.Output())(o.t)), want)
}

func TestSymfonyKeepsASecondFailureAndHandlesARequeue(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	for _, mode := range []string{"send", "fail"} {
		runSymfony(o, "json", mode, "failed\nfailed\n")
		found := o.origin("failed")
		wantEqual(t, "origin", []any{found.Queue, found.Error, found.Deaths}, []any{"work", `no "stock"`, 2})
		o.requeue("failed", protocol.RequeueRequest{})
	}
	runSymfony(o, "json", "succeed", "handled 7\n")
}

func TestSymfonysPHPEnvelopeIsReadButNotRequeued(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testenv.New(t))
	runSymfony(o, "php", "send", "failed\nfailed\n")

	found := o.origin("failed")

	wantEqual(t, "origin", []string{found.Queue, found.Error}, []string{"work", `no "stock"`})
	counts := call(o, protocol.MessagesRequeue, "failed", protocol.RequeueRequest{Selection: all})
	wantEqual(t, "skipped", counts.Skipped, map[string]int{"php_serializer": 1})
	o.WaitDepth("failed", 1)
}
