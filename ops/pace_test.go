package ops

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestRateIsNeverExceeded(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination, start := r.filled(101, nil), r.Queue(), time.Now()

		r.move(source, protocol.MoveRequest{Selection: all, ToQueue: destination, Pacing: protocol.Pacing{Rate: 200}}).want(101, 0)

		// A slow machine only makes this longer.
		if took := time.Since(start); took < 480*time.Millisecond {
			t.Errorf("101 messages at 200 a second took %v", took)
		}
		r.wantNumbers(destination, numbers(101))
	})
}

func TestJobWaitsForItsDestinationWithEmptyHands(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.filled(30, nil), r.Queue()
		r.messages.scanner.MaxPacedHold = 100 * time.Millisecond
		var reports atomic.Int64
		call := r.call(source)
		call.Progress = func(protocol.Counts) { reports.Add(1) }
		done := make(chan outcome, 1)
		go func() {
			done <- r.outcome(r.messages.Move(t.Context(), call, protocol.MoveRequest{
				Selection: where("body.n % 2 == 0"), ToQueue: destination, Pacing: protocol.Pacing{MaxDestinationDepth: 5},
			}))
		}()

		var arrived []int
		for moved := 5; moved <= 15; moved += 5 {
			r.WaitDepth(destination, 5)
			r.WaitDepth(source, 30-moved) // every other message is ready, so none is held
			if moved < 15 {
				since := reports.Load()
				testenv.Eventually(t, "a waiting job to report", func() bool { return reports.Load() > since })
			}
			channel := r.Channel()
			for range 5 {
				delivery, _, _ := channel.Get(destination, true)
				number, _ := strconv.Atoi(delivery.MessageId)
				arrived = append(arrived, number)
			}
		}

		(<-done).want(15, 15)
		r.compare(destination, arrived, numbers(30, even))
		r.wantNumbers(source, numbers(30, odd))
	})
}

func trialOf(count int, wait time.Duration) protocol.Pacing {
	return protocol.Pacing{Canary: &protocol.Canary{Count: count, Wait: protocol.Duration(wait)}}
}

// duringCanaryWait returns a call that runs meanwhile once its trial copies are sent, and before it looks for them.
func (r *rig) duringCanaryWait(source string, meanwhile func()) Call {
	call, once := r.call(source), sync.OnceFunc(meanwhile)
	call.Progress = func(counts protocol.Counts) {
		if counts.Waiting == protocol.WaitingCanary {
			once()
		}
	}
	return call
}

func TestCanaryThatBouncesStopsTheJob(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		route := r.DeadLetters()
		r.rejectAll(route.Work)
		r.Publish(route.Exchange, route.Key, make([]amqp.Publishing, 200)...)
		r.WaitDepth(route.DLQ, 200)
		r.holding(50, 1<<20) // the bounced copies are out of reach without rotation
		call := r.duringCanaryWait(route.DLQ, func() { r.WaitDepth(route.DLQ, 200) })

		requeued := r.outcome(r.messages.Requeue(t.Context(), call, protocol.RequeueRequest{Selection: all, Pacing: trialOf(3, time.Millisecond)}))

		requeued.wantCode(protocol.CodeBounced)
		if requeued.Removed != 3 || requeued.Complete {
			t.Errorf("got %+v", requeued.Counts)
		}
		r.WaitDepth(route.DLQ, 200)
	})
}

func TestCanaryIgnoresOtherArrivalsAndSendsEachMessageOnce(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, copied, moved := r.filled(40, nil), r.Queue(), r.Queue()

		r.copy(source, protocol.MoveRequest{
			Selection: protocol.Selection{Limit: 30}, ToQueue: copied, Pacing: trialOf(4, time.Millisecond),
		}).want(0, 30)
		r.wantNumbers(copied, numbers(30))

		call := r.duringCanaryWait(source, func() { r.Publish("", source, testenv.Messages("unrelated")...) })
		r.outcome(r.messages.Move(t.Context(), call, protocol.MoveRequest{Selection: all, ToQueue: moved, Pacing: trialOf(4, time.Millisecond)})).want(40, 0)
		r.wantNumbersInAnyOrder(moved, numbers(40))
		r.WantBodies(source, "unrelated")
	})
}

func TestDryRunIsNotPaced(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source := r.filled(300, nil)
		r.messages.scanner.MaxPacedHold = 0

		dry := r.move(source, protocol.MoveRequest{
			Selection: all, Run: protocol.Run{DryRun: true}, ToQueue: r.Queue(), Pacing: protocol.Pacing{Rate: 1},
		})

		dry.want(0, 300)
		if dry.Rotated != 0 {
			t.Errorf("rotated %d messages", dry.Rotated)
		}
	})
}

func TestWaitingJobLeavesLaterMessagesThoughItHasToRotate(t *testing.T) {
	t.Parallel()
	for name, pacing := range map[string]protocol.Pacing{"depth": {MaxDestinationDepth: 20}, "canary": trialOf(2, time.Millisecond)} {
		t.Run(name, func(t *testing.T) {
			r := oneType(t, testenv.Quorum)
			source, destination := r.filled(10, amqp.Table{"x-delivery-limit": 1}), r.Queue(make([]string, 20)...)
			r.messages.scanner.MaxPacedHold = 0
			call, reports := r.call(source), 0
			call.Progress = func(protocol.Counts) {
				reports++
				switch reports {
				case 1:
					r.Publish("", source, testenv.Messages("later", "later")...)
				case 3:
					_, _ = r.Channel().QueuePurge(destination, false)
				}
			}

			r.outcome(r.messages.Move(t.Context(), call, protocol.MoveRequest{Selection: all, ToQueue: destination, Pacing: pacing})).want(10, 0)

			r.WantBodies(source, "later", "later")
		})
	}
}

func TestExpiringQueuesOutliveASlowJob(t *testing.T) {
	r := oneType(t, testenv.Classic)
	lease := amqp.Table{"x-expires": 4000}
	source, destination := r.filled(2, lease), r.QueueWith(lease)

	r.move(source, protocol.MoveRequest{Selection: all, ToQueue: destination, Pacing: trialOf(1, 5*time.Second)}).want(2, 0)

	r.wantNumbers(destination, numbers(2))
}
