package ops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

func checksums(messages []protocol.Message) []string {
	var sums []string
	for _, message := range messages {
		sums = append(sums, message.Checksum)
	}
	return slices.Sorted(slices.Values(sums))
}

func TestLooksKeepTheOrder(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		queue := r.filled(2500, nil)

		listed, outcome := r.tryList(queue, protocol.Selection{})
		outcome.want(0, 10)
		if len(listed) != 10 || string(listed[9].Body) != `{"n":9}` || outcome.Total != 2500 {
			t.Errorf("listed %d of %d, ending with %s", len(listed), outcome.Total, listed[len(listed)-1].Body)
		}
		r.summary(queue, protocol.Run{}).want(0, 2500)

		r.wantNumbers(queue, numbers(2500))
	})
}

func TestLookingNeverUsesUpADeliveryLimit(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		args   amqp.Table
		policy map[string]any
		looks  int
	}{
		"default":     {looks: 45},
		"three":       {args: amqp.Table{"x-delivery-limit": 3}, looks: 12},
		"one":         {args: amqp.Table{"x-delivery-limit": 1}, looks: 5},
		"late policy": {policy: map[string]any{"delivery-limit": 2}, looks: 10},
	} {
		t.Run(name, func(t *testing.T) {
			r := oneType(t, testenv.Quorum)
			queue, exchange := r.QueueWith(test.args), r.Exchange(amqp.ExchangeFanout, nil)
			r.Bind(queue, exchange, "", nil)
			r.Publish(exchange, "its.key", testenv.Messages("a", "b", "c")...)
			before := checksums(r.list(queue, 10))
			if test.policy != nil {
				r.Policy("limit", ".*", test.policy)
			}

			for range test.looks {
				listed := r.list(queue, 10)
				if !slices.Equal(checksums(listed), before) || listed[0].Exchange != exchange || listed[0].RoutingKey != "its.key" {
					t.Fatalf("a look changed the messages: %+v", listed)
				}
			}

			r.WantBodiesInAnyOrder(queue, "a", "b", "c")
		})
	}
}

func TestMessagesDrawnPastAMatchKeepTheirDeliveries(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	queue := r.filled(300, amqp.Table{"x-delivery-limit": 1})

	for range 5 {
		_, outcome := r.tryList(queue, protocol.Selection{Where: "body.n % 50 == 30", Limit: 1})
		outcome.ok()
	}

	r.wantNumbersInAnyOrder(queue, numbers(300))
}

func TestRotationPushesNothingOutOfAQueueThatIsFullOfBytes(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	queue := r.QueueWith(amqp.Table{"x-delivery-limit": 2, "x-max-length-bytes": 10_500})
	r.Fill(queue, 10, 1000)

	for range 4 {
		if _, outcome := r.tryList(queue, all); outcome.err != nil {
			outcome.wantCode(protocol.CodeUnsupportedQueue)
		}
	}

	r.wantNumbersInAnyOrder(queue, numbers(10))
}

func TestQueuesThatAConsumerWouldHarmSurvive(t *testing.T) {
	r := oneType(t, testenv.Classic)
	channel := r.Channel()
	autoDelete, single, taken := "auto-delete", r.QueueWith(amqp.Table{"x-single-active-consumer": true}), r.Queue()
	_, err := channel.QueueDeclare(autoDelete, true, true, false, false, nil)
	err = errors.Join(err, channel.Qos(1, 0, false))
	for queue, exclusive := range map[string]bool{single: false, taken: true} {
		r.Publish("", queue, testenv.Messages("the consumer's")...)
		_, consumeErr := channel.Consume(queue, "", false, exclusive, false, false, nil)
		err = errors.Join(err, consumeErr)
		r.WaitDepth(queue, 0)
	}
	if err != nil {
		t.Fatal(err)
	}

	for _, queue := range []string{autoDelete, single, taken} {
		r.Fill(queue, 40, 0)
		r.summary(queue, protocol.Run{}).want(0, 40)
		r.delete(queue, where("body.n % 2 == 0")).want(20, 20)
		r.WaitDepth(queue, 20)
	}
}

func TestSingleActiveQuorumQueueIsReadOnlyWhenIdle(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	queue := r.filled(100, amqp.Table{"x-single-active-consumer": true})
	r.summary(queue, protocol.Run{}).want(0, 100)

	if _, err := r.Channel().Consume(queue, "", false, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	r.summary(queue, protocol.Run{}).wantCode(protocol.CodeUnsupportedQueue)
}

func TestWalkEndsWhenCountedMessagesHaveExpired(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		queue := r.Queue("lasting")
		r.Publish("", queue, amqp.Publishing{Expiration: "1"}, amqp.Publishing{Expiration: "1"})
		time.Sleep(20 * time.Millisecond)
		destination := r.Queue()

		r.moveTo(queue, destination, all).want(1, 0)

		r.WantBodies(destination, "lasting")
	})
}

func TestNewMessagesDoNotStandInForExpiredOnes(t *testing.T) {
	r := oneType(t, testenv.Classic)
	queue, channel := r.Queue("lasting"), r.Channel()
	r.Publish("", queue, slices.Repeat([]amqp.Publishing{{Expiration: "1"}}, 3000)...)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			_ = channel.Publish("", queue, false, false, amqp.Publishing{})
		}
	}()

	if looked := r.summary(queue, protocol.Run{}).ok(); looked.Scanned > looked.Total/2 {
		t.Errorf("looked at %d messages where %d, nearly all expired, had been counted", looked.Scanned, looked.Total)
	}
}

func TestStreamIsReadButNotChanged(t *testing.T) {
	r := oneType(t, testenv.Classic)
	stream, destination := r.filled(500, amqp.Table{"x-queue-type": "stream"}), r.Queue()

	if listed := r.list(stream, 3); len(listed) != 3 || string(listed[0].Body) != `{"n":0}` {
		t.Errorf("listed %+v", listed)
	}
	r.delete(stream, all).wantCode(protocol.CodeUnsupportedQueue)
	r.moveTo(stream, destination, all).wantCode(protocol.CodeUnsupportedQueue)
	r.copy(stream, protocol.MoveRequest{Selection: all, ToQueue: destination}).want(0, 500)
	r.moveTo(destination, stream, all).wantCode(protocol.CodeUnsupportedQueue)

	r.wantNumbers(destination, numbers(500))
}

func TestAStallIsNotTakenForTheEndOfAStream(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	proxy.OnAccept(func(conn *testenv.ProxyConn) { conn.StallAfter(testenv.ToClient, 20_000) })
	r := newRig(t, env, proxy.URL)
	stream := r.QueueWith(amqp.Table{"x-queue-type": "stream"})
	r.Fill(stream, 100, 1000)
	defer time.AfterFunc(4*time.Second, proxy.ResumeAll).Stop()

	r.summary(stream, protocol.Run{Protocol: protocol.ProtocolAMQP091}).want(0, 100)
}

func TestExclusiveAndMissingQueuesAreNamed(t *testing.T) {
	r := oneType(t, testenv.Classic)
	if _, err := r.Channel().QueueDeclare("private", false, false, true, false, nil); err != nil {
		t.Fatal(err)
	}
	r.summary("private", protocol.Run{}).wantCode(protocol.CodeUnsupportedQueue)
	r.summary("missing", protocol.Run{}).wantCode(protocol.CodeQueueNotFound)
}

func TestRepliesStayWithinTheBrokersLimit(t *testing.T) {
	r := oneType(t, testenv.Classic)
	queue := r.Queue()
	// Quotes double in JSON. Zeros would take six bytes each, so they go as base64.
	quotes := amqp.Publishing{Body: bytes.Repeat([]byte(`"`), 3<<20)}
	r.Publish("", queue, quotes, amqp.Publishing{Body: make([]byte, 3<<20)}, quotes)

	result, err := r.messages.List(t.Context(), r.call(queue), protocol.ListRequest{MaxBody: 1 << 30})
	reply, _ := protocol.JSON.Marshal(result)
	if err != nil || len(result.Messages) != 2 || result.Stopped != protocol.StoppedReplySize || len(reply) > protocol.MaxReplyBytes {
		t.Errorf("%d messages in %d bytes: %+v, %v", len(result.Messages), len(reply), result.Counts, err)
	}
	if cut := r.list(queue, 1)[0]; !cut.Truncated || len(cut.Body) != protocol.DefaultMaxBody || cut.Size != 3<<20 {
		t.Errorf("truncated is %v with %d of %d bytes", cut.Truncated, len(cut.Body), cut.Size)
	}
}

func TestExportThenPublishRestoresEveryMessage(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		route := r.DeadLetters(richMessage(), amqp.Publishing{Body: []byte("plain")})
		var exported []protocol.Message
		call := r.call(route.DLQ)
		call.Page = func(_ context.Context, page protocol.Page) error {
			exported = append(exported, page.Messages...)
			return nil
		}
		r.outcome(r.messages.Export(t.Context(), call, protocol.ScanRequest{})).want(0, 2)

		for _, codec := range []protocol.Codec{protocol.JSON, protocol.Msgpack} {
			restored := r.Queue()
			encoded, err := codec.Marshal(protocol.PublishRequest{Messages: exported, ToQueue: restored})
			var request protocol.PublishRequest
			err = errors.Join(err, codec.Decode(encoded, &request))
			if err != nil {
				t.Fatal(err)
			}
			published := r.outcome(r.messages.Publish(t.Context(), r.call(""), request)).ok()
			listed := r.list(restored, 10)
			if !slices.Equal(checksums(listed), checksums(exported)) || !maps.Equal(published.Destinations, map[string]int{restored: 2}) {
				t.Errorf("%s restored %s", codec, fmt.Sprint(listed))
			}
			if listed[0].Exchange != route.DLX || listed[0].RoutingKey != route.Key || listed[0].Origin.Exchange != route.Exchange {
				t.Errorf("%s changed the route: %+v from %+v", codec, listed[0], listed[0].Origin)
			}
		}
	})
}

func TestLargeMessagesAreHandledAsTheyComeWhenTheFirstIsLate(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		proxy := testenv.NewProxy(t, env.AMQPURL)
		proxy.OnAccept(func(conn *testenv.ProxyConn) { conn.StallAfter(testenv.ToClient, size/2) })
		r := newRig(t, env, proxy.URL)
		arguments := amqp.Table{}
		if env.QueueType == testenv.Quorum {
			arguments["x-delivery-limit"] = 0 // A message that is released, not rotated, is gone.
		}
		queue := r.QueueWith(arguments)
		r.Fill(queue, 8, size)
		var pages atomic.Int32
		call := r.call(queue)
		call.Page = func(context.Context, protocol.Page) error { pages.Add(1); return nil }
		exported := sync.OnceValues(func() (protocol.Counts, error) {
			return r.messages.Export(t.Context(), call, protocol.ScanRequest{Run: protocol.Run{Force: true, Protocol: protocol.ProtocolAMQP091}})
		})
		go func() { _, _ = exported() }()

		testenv.Eventually(t, "the stall", func() bool { return len(proxy.Conns()) == 1 && proxy.Conns()[0].IsStalled() })
		conn := proxy.Conns()[0]
		time.Sleep(300 * time.Millisecond) // the walk asks whether the queue is empty, and the answer is behind all eight
		conn.StallAfter(testenv.ToClient, 4*size)
		conn.Resume()

		testenv.Eventually(t, "a page before the answer", func() bool { return pages.Load() > 0 })
		testenv.Eventually(t, "the second stall", conn.IsStalled)
		conn.Resume()
		r.outcome(exported()).want(0, 8)
		r.wantNumbers(queue, numbers(8))
	})
}

func TestCancelIsHeededAmongDeliveriesThatCameLate(t *testing.T) {
	t.Parallel()
	const cancelAt = 100
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		proxy := testenv.NewProxy(t, env.AMQPURL)
		r := newRig(t, env, proxy.URL)
		queue := r.Queue()
		r.Fill(queue, 500, 1000)
		source, err := r.messages.config.Management.Queue(t.Context(), r.Vhost, queue)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		acted := 0
		link := r.messages.place(r.Vhost).Open(ctx)
		defer link.Close()
		task := scan.Task{Source: source, Mark: "mark", Changes: true, Removes: true, Force: true}
		task.Act = func(context.Context, *message.Message) (scan.Step, error) {
			acted++
			switch acted {
			case 1:
				conn := proxy.Conns()[0]
				conn.StallAfter(testenv.ToClient, 20_000)
				go func() {
					for !conn.IsStalled() && ctx.Err() == nil {
						time.Sleep(10 * time.Millisecond)
					}
					time.AfterFunc(500*time.Millisecond, conn.Resume) // By then the walk is asking whether the queue is empty.
				}()
			case cancelAt:
				cancel()
			}
			return scan.Step{Remove: true}, nil
		}

		counts, err := r.messages.scanner.Run(ctx, link, task)

		if err == nil || counts.Complete || counts.Removed != cancelAt {
			t.Errorf("got %+v, %v", counts, err)
		}
		r.WaitDepth(queue, 500-cancelAt)
	})
}
