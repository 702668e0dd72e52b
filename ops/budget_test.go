package ops

import (
	"context"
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

		if short := r.summary(queue, protocol.Run{}); short.Scanned < 50 || short.Scanned > 51 || short.Stopped != protocol.StoppedHoldBudget {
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
	r := oneType(t, testenv.Classic)
	queue := r.QueueWith(amqp.Table{"x-consumer-timeout": 600})
	r.Fill(queue, 4, 1<<20)

	counts, err := r.slowExport(queue, func() { time.Sleep(400 * time.Millisecond) })

	if err != nil || counts.Stopped != protocol.StoppedHoldTime {
		t.Errorf("got %+v, %v", counts, err)
	}
}
