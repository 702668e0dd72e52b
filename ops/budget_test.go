package ops

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestLookStopsAtTheBudgetUnlessItMayRotate(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		queue := r.filled(300, nil)
		r.holding(300, 1<<20)
		if fits := r.summary(queue, protocol.Run{Rotate: true}).want(0, 300); fits.Rotated != 0 {
			t.Errorf("rotated %d messages that fit the budget", fits.Rotated)
		}

		r.holding(100, 1<<20)
		if short := r.summary(queue, protocol.Run{}); short.err != nil || short.Scanned != 100 || short.Stopped != protocol.StoppedHoldBudget {
			t.Errorf("got %+v, %v", short.Counts, short.err)
		}
		if whole := r.summary(queue, protocol.Run{Rotate: true}).want(0, 300); whole.Rotated < 200 {
			t.Errorf("held %d messages", 300-whole.Rotated)
		}

		r.wantNumbersInAnyOrder(queue, numbers(300))
	})
}

func TestBytesCountAgainstTheBudget(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		queue := r.Queue()
		r.Fill(queue, 200, 10_000)
		r.holding(50_000, 500_000)

		if short := r.summary(queue, protocol.Run{}); short.Scanned != 50 || short.Stopped != protocol.StoppedHoldBudget {
			t.Errorf("got %+v, %v", short.Counts, short.err)
		}
		r.delete(queue, where("body.n % 10 == 0")).want(20, 180)

		r.WaitDepth(queue, 180)
	})
}

func TestDeepFilteredMoveRotatesTheRestInOrder(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.filled(2000, nil), r.Queue()
		r.holding(500, 1<<20)

		if moved := r.moveTo(source, destination, where("body.n % 2 == 0")).want(1000, 1000); moved.Rotated != 1000 {
			t.Errorf("rotated %d, want every kept message", moved.Rotated)
		}

		r.wantNumbers(destination, numbers(2000, even))
		r.wantNumbers(source, numbers(2000, odd))
	})
}

func TestLapIsFinishedOnceRotationHasBegun(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		r.holding(100, 1<<20)
		without := func(gone int) []int { return numbers(600, func(i int) bool { return i != gone }) }

		early := r.filled(600, nil)
		if deleted := r.delete(early, protocol.Selection{Where: "body.n == 5", Limit: 1}).want(1, 5); deleted.Rotated != 0 {
			t.Errorf("rotated %d for a match within the budget", deleted.Rotated)
		}
		r.wantNumbers(early, without(5))

		late := r.filled(600, nil)
		r.delete(late, protocol.Selection{Where: "body.n == 300", Limit: 1}).want(1, 599)
		r.wantNumbers(late, without(300))

		refused, full := r.filled(600, nil), r.QueueWith(amqp.Table{"x-max-length": 1})
		r.moveTo(refused, full, where("body.n >= 200")).wantCode(protocol.CodeDestinationFull)
		r.wantNumbers(refused, without(200))
	})
}

func TestDeepCopyKeepsBothQueuesInOrder(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		source, destination := r.filled(600, nil), r.Queue()
		r.holding(100, 1<<20)

		r.copy(source, protocol.MoveRequest{Selection: all, ToQueue: destination}).want(0, 600)

		r.wantNumbers(destination, numbers(600))
		r.wantNumbers(source, numbers(600))
	})
}

// slowExport is an export that calls pause at each page.
func (r *rig) slowExport(queue string, pause func()) (protocol.Counts, error) {
	call := r.call(queue)
	call.Page = func(context.Context, protocol.Page) error {
		pause()
		return nil
	}
	return r.messages.Export(r.t.Context(), call, protocol.ScanRequest{})
}

func TestOperationWaitsForRoomBeforeItsFirstDelivery(t *testing.T) {
	r := oneType(t, testenv.Classic)
	r.holding(3, 1<<30)
	holding, done := make(chan struct{}, 2), make(chan struct{})
	var others sync.WaitGroup
	for range 2 {
		queue := r.Queue()
		r.Fill(queue, 3, 1<<20)
		others.Go(func() { _, _ = r.slowExport(queue, sync.OnceFunc(func() { holding <- struct{}{}; <-done })) })
		<-holding
	}
	waiting := r.Queue("a")

	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	result, err := r.messages.List(ctx, r.call(waiting), protocol.ListRequest{})
	close(done)
	others.Wait()

	if err == nil || result.Begun() || r.Drain(waiting)[0].Redelivered {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestHoldEndsBeforeTheConsumerTimeout(t *testing.T) {
	r := oneType(t, testenv.Quorum) // RabbitMQ 4.3 refuses the argument on a classic queue.
	queue := r.QueueWith(amqp.Table{"x-consumer-timeout": 600})
	r.Fill(queue, 4, 1<<20)

	counts, err := r.slowExport(queue, func() { time.Sleep(400 * time.Millisecond) })

	if err != nil || counts.Stopped != protocol.StoppedHoldTime {
		t.Errorf("got %+v, %v", counts, err)
	}
}

func TestHeadersCountAgainstTheBudget(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.Queue(), r.Queue()
		r.Publish("", source, slices.Repeat([]amqp.Publishing{{Headers: amqp.Table{"trace": strings.Repeat("at ", 10_000)}}}, 100)...)
		r.holding(50_000, 1_000_000)

		if short := r.summary(source, protocol.Run{}); short.Scanned > 34 || short.Stopped != protocol.StoppedHoldBudget {
			t.Errorf("got %+v, %v", short.Counts, short.err)
		}
		paced := protocol.MoveRequest{Selection: where("size > 0"), ToQueue: destination, Pacing: protocol.Pacing{Rate: 1000}}
		if moved := r.move(source, paced).want(0, 100); moved.Rotated < 100-34 {
			t.Errorf("a paced move kept %d messages in memory", 100-moved.Rotated)
		}
	})
}

func TestLargeMessagesBehindSmallOnesStopALookWithinOneMessageOfTheBudget(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		const large = 200_000
		queue := r.filled(100, nil)
		r.Fill(queue, 30, large)
		r.holding(50_000, 5*large)

		short := r.summary(queue, protocol.Run{})

		if short.err != nil || short.Scanned != 105 || short.Stopped != protocol.StoppedHoldBudget {
			t.Errorf("got %+v, %v", short.Counts, short.err)
		}
		r.wantNumbers(queue, append(numbers(100), numbers(30)...))
	})
}

// priorities is a classic queue with 300 messages of priority 4, and then 700 of priority 0.
func (r *rig) priorities() string {
	queue := r.QueueWith(amqp.Table{"x-max-priority": 9})
	messages := make([]amqp.Publishing, 1000)
	for i := range messages {
		messages[i] = amqp.Publishing{MessageId: strconv.Itoa(i), Body: fmt.Appendf(nil, `{"n":%d}`, i), ContentType: "application/json"}
		if i < 300 {
			messages[i].Priority, messages[i].Headers = 4, amqp.Table{"x-first-death-queue": "work"}
		}
	}
	exchange := r.Exchange(amqp.ExchangeFanout, nil)
	r.Bind(queue, exchange, "", nil)
	r.Publish(exchange, "its.key", messages...)
	return queue
}

func TestAPriorityQueueDeeperThanTheBudgetIsWalkedToItsEnd(t *testing.T) {
	r := oneType(t, testenv.Classic)
	queue := r.priorities()
	before := checksums(r.list(queue, 990))
	r.holding(200, 1<<30)

	r.delete(queue, where("body.n >= 990")).want(10, 990)

	r.holding(1000, 1<<30)
	if after := checksums(r.list(queue, 1000)); !slices.Equal(after, before) {
		t.Error("the kept messages have changed")
	}
	r.wantNumbers(queue, numbers(990))
	if left := r.QueuesContaining("aside"); len(left) > 0 {
		t.Errorf("a queue was left behind: %q", left)
	}
}

func TestAnAsideQueueThatCouldNotBeMadeSafeIsRemoved(t *testing.T) {
	r := oneType(t, testenv.Classic)
	queue := r.priorities()
	r.holding(200, 1<<30)
	r.API(http.MethodPut, "vhost-limits/"+r.Vhost+"/max-queues", map[string]int{"value": 2})

	if got := r.summary(queue, protocol.Run{Rotate: true}); got.err != nil || got.Complete {
		t.Errorf("got %+v, %v", got.Counts, got.err)
	}

	r.WaitDepth(queue, 1000)
	if left := r.QueuesContaining("aside"); len(left) > 0 {
		t.Errorf("a queue was left behind: %q", left)
	}
}

func TestMessagesSetAsideComeBackByThemselvesAfterACrash(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	crashing, r := newRig(t, env, proxy.URL), newRig(t, env, env.AMQPURL)
	queue := r.priorities()
	before := checksums(r.list(queue, 1000))
	crashing.holding(200, 1<<30)
	crashing.messages.scanner.ShortestStay = time.Second
	call := r.call(queue)
	call.Page = func(context.Context, protocol.Page) error {
		proxy.Refuse(true)
		proxy.CutAll()
		return nil
	}
	// The first page fills among the messages of priority 0, by when the others have been set aside.
	_, err := crashing.messages.Export(t.Context(), call, protocol.ScanRequest{Run: protocol.Run{Rotate: true}})

	if !errors.Is(err, protocol.CodeBrokerUnavailable) || len(r.QueuesContaining("aside")) == 0 {
		t.Fatalf("nothing was aside at the crash: %v", err)
	}
	testenv.Eventually(t, "every message to be back unchanged", func() bool {
		listed, _ := r.tryList(queue, all)
		return slices.Equal(slices.Compact(checksums(listed)), before)
	})
}
