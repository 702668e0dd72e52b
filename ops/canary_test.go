package ops

import (
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// moveOnTrial moves a queue with a canary of two, and runs meanwhile during the wait.
func (r *rig) moveOnTrial(source, destination string, meanwhile func()) outcome {
	r.t.Helper()
	call := r.duringCanaryWait(source, meanwhile)
	return r.outcome(r.messages.Move(r.t.Context(), call, protocol.MoveRequest{Selection: all, ToQueue: destination, Pacing: trialOf(2, time.Millisecond)}))
}

func (r *rig) deadLetteringTo(queue string) string {
	return r.QueueWith(amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue})
}

func TestCanaryNoticesFailuresThatLandOutsideTheSource(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		parked, dead := r.filled(10, nil), r.Queue("older")
		work := r.deadLetteringTo(dead)

		r.moveOnTrial(parked, work, func() {
			r.Reject(work, 2)
			r.WaitDepth(dead, 3)
		}).wantCode(protocol.CodeBounced)
		r.WaitDepth(parked, 8)

		// Neither the last job's failures nor an unrelated one count against the next.
		r.moveOnTrial(parked, work, func() { r.Publish("", dead, testenv.Messages("unrelated")...) }).want(8, 0)
		r.WaitDepth(dead, 4)
	})
}

func TestCanaryNoticesAMessageThatWasPublishedAnew(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		first := amqp.Publishing{MessageId: "m", CorrelationId: "c", Headers: amqp.Table{"id": "task"}, Body: []byte("work")}
		for _, retry := range []amqp.Publishing{{Headers: amqp.Table{"id": "task"}}, {MessageId: "m"}, {CorrelationId: "c"}, {Body: []byte("work")}} {
			source := r.Queue()
			r.Publish("", source, first, first, first, first, first, first)

			r.moveOnTrial(source, r.Queue(), func() { r.Publish("", source, testenv.Messages("unrelated")...) }).want(6, 0)

			r.Drain(source)
			r.Publish("", source, first, first, first)
			r.moveOnTrial(source, r.Queue(), func() { r.Publish("", source, retry) }).wantCode(protocol.CodeBounced)
		}
	})
}

func TestCanaryTakesNoOlderLookalikeForAFailureInAQueueWithLimits(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		alike := amqp.Publishing{CorrelationId: "batch"}
		for _, limits := range []amqp.Table{{"x-max-length": 6}, {"x-message-ttl": 3_600_000}} {
			source := r.QueueWith(limits)
			r.Publish("", source, slices.Repeat([]amqp.Publishing{alike}, 6)...)
			r.moveOnTrial(source, r.Queue(), func() {}).want(6, 0)

			r.Publish("", source, slices.Repeat([]amqp.Publishing{alike}, 6)...)
			r.moveOnTrial(source, r.Queue(), func() { r.Publish("", source, alike) }).wantCode(protocol.CodeBounced)
		}
	})
}

func TestCanaryGoesByTheCountsOfAQueueThatItMayNotLookAt(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	dead := r.QueueWith(amqp.Table{"x-delivery-limit": 5, "x-message-ttl": 3_600_000, "x-dead-letter-exchange": "amq.fanout"}, "older")
	work := r.deadLetteringTo(dead)

	r.moveOnTrial(r.filled(5, nil), work, func() {}).want(5, 0)
	r.moveOnTrial(r.filled(5, nil), work, func() {
		r.Reject(work, 1)
		r.WaitDepth(dead, 2)
	}).wantCode(protocol.CodeBounced)
}

func TestCanaryOfParkedMessagesWatchesTheFrameworksErrorQueue(t *testing.T) {
	r := oneType(t, testenv.Classic)
	work := r.Queue()
	parkedWith := func(headers amqp.Table) string {
		queue := r.Queue()
		r.Publish("", queue, slices.Repeat([]amqp.Publishing{{Headers: headers}}, 5)...)
		return queue
	}
	failInto := func(errorQueue string) func() {
		return func() {
			r.Declare(errorQueue, nil)
			r.Publish("", errorQueue, amqp.Publishing{Headers: r.Drain(work)[0].Headers})
		}
	}
	massTransit := amqp.Table{"MT-Reason": "fault"}

	// The framework declares its error queue at the first failure, and finds it there at the second.
	for range 2 {
		r.moveOnTrial(parkedWith(massTransit), work, failInto(work+"_error")).wantCode(protocol.CodeBounced)
	}
	r.moveOnTrial(parkedWith(massTransit), work, func() {}).want(5, 0)
	r.Drain(work)

	// An error queue with a name of its own is known from the move that parked the messages.
	custom, parked := parkedWith(amqp.Table{"NServiceBus.FailedQ": work}), r.Queue()
	r.moveTo(custom, parked, all).want(5, 0)
	r.moveOnTrial(parked, work, failInto(custom)).wantCode(protocol.CodeBounced)

	r.rejectAll(work + "_error")
	r.moveOnTrial(parkedWith(massTransit), work, func() {}).wantCode(protocol.CodeUnsupportedQueue)
}

func TestCanaryDoesNotPassWhatItCannotCheck(t *testing.T) {
	r := oneType(t, testenv.Classic)
	source, dead := r.filled(10, nil), r.Queue()
	work := r.deadLetteringTo(dead)
	r.messages.config.Locks = busy{queue: dead}

	unchecked := r.moveOnTrial(source, work, func() { r.Publish("", dead, testenv.Messages("whose?")...) }).wantCode(protocol.CodeBounced)
	if unchecked.Removed != 2 || !strings.Contains(unchecked.err.Error(), "could not be checked") {
		t.Errorf("got %+v, %v", unchecked.Counts, unchecked.err)
	}

	r.rejectAll(dead)
	r.moveOnTrial(source, work, func() {}).wantCode(protocol.CodeUnsupportedQueue)
	r.WaitDepth(source, 8)
}

func TestCanaryNoticesAFailureThatOnlyPassesThroughARetryQueue(t *testing.T) {
	r := oneType(t, testenv.Classic)
	source, wait := r.filled(10, nil), r.Name("wait")
	work := r.deadLetteringTo(wait)
	r.Declare(wait, amqp.Table{"x-message-ttl": 3000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": work})
	call := r.duringCanaryWait(source, func() { r.Reject(work, 1) })

	r.outcome(r.messages.Move(t.Context(), call, protocol.MoveRequest{
		Selection: all, ToQueue: work, Pacing: trialOf(2, 10*time.Second),
	})).wantCode(protocol.CodeBounced)
}

// beforePublish lets a test act each time that an operation asks whether it may publish.
type beforePublish struct {
	unrestricted
	act func()
}

func (b beforePublish) MayPublish(_, _, _ string, _ ...string) error {
	b.act()
	return nil
}

func TestReturnedTrialCopyDoesNotEndTheJob(t *testing.T) {
	r := oneType(t, testenv.Classic)
	source, doomed, healthy := r.Queue(), r.Queue(), r.Queue()
	for _, queue := range []string{doomed, doomed, healthy, healthy, healthy, healthy} {
		death := amqp.Table{"queue": queue, "reason": "rejected", "count": int64(1), "time": time.Now(), "exchange": "", "routing-keys": []any{queue}}
		r.Publish("", source, amqp.Publishing{Headers: amqp.Table{"x-death": []any{death}}})
	}
	call, asked := r.call(source), 0
	call.Rights = beforePublish{act: func() {
		if asked++; asked == 2 {
			_, _ = r.Channel().QueueDelete(doomed, false, false, false)
		}
	}}

	requeued := r.outcome(r.messages.Requeue(t.Context(), call, protocol.RequeueRequest{Selection: all, Pacing: trialOf(2, time.Millisecond)}))

	if requeued.ok(); requeued.Destinations[healthy] != 4 || requeued.Kept == 0 {
		t.Errorf("got %+v", requeued.Counts)
	}
}
