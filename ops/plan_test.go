package ops

import (
	"maps"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

// planned runs a method as a dry run, then meanwhile, and then for real with the dry run's plan.
func (r *rig) planned(queue string, method func(Call, protocol.Run) (protocol.Counts, error), meanwhile func()) (dry, run outcome) {
	r.t.Helper()
	call := r.call(queue)
	call.Draft = &plan.Plan{}
	dry = r.outcome(method(call, protocol.Run{DryRun: true}))
	meanwhile()
	second := r.call(queue)
	second.Plan = call.Draft
	return dry, r.outcome(method(second, protocol.Run{}))
}

func (r *rig) deleting(selection protocol.Selection) func(Call, protocol.Run) (protocol.Counts, error) {
	return func(call Call, run protocol.Run) (protocol.Counts, error) {
		return r.messages.Delete(r.t.Context(), call, protocol.DeleteRequest{Selection: selection, Run: run})
	}
}

func (r *rig) requeueing(selection protocol.Selection) func(Call, protocol.Run) (protocol.Counts, error) {
	return func(call Call, run protocol.Run) (protocol.Counts, error) {
		return r.messages.Requeue(r.t.Context(), call, protocol.RequeueRequest{Selection: selection, Run: run})
	}
}

// failIn dead-letters the bodies from a new queue into dlq, and returns that queue.
func (r *rig) failIn(dlq string, bodies ...string) string {
	depth := r.Depth(dlq)
	work := r.QueueWith(amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dlq}, bodies...)
	r.Reject(work, len(bodies))
	r.WaitDepth(dlq, depth+len(bodies))
	return work
}

func TestAPlanTakesNoLaterArrivalAndCountsWhatHasGone(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		for _, selection := range []protocol.Selection{all, {Limit: 10}, where("size > 0")} {
			queue := r.filled(10, nil)

			_, deleted := r.planned(queue, r.deleting(selection), func() {
				channel := r.Channel()
				for range 4 {
					_, _, _ = channel.Get(queue, true)
				}
				r.Publish("", queue, testenv.Messages("a", "b", "c", "d", "e", "f")...)
			})

			if deleted.want(6, 6); deleted.Missing != 4 || *deleted.Remaining != 6 {
				t.Errorf("got %+v", deleted.Counts)
			}
			r.WantBodies(queue, "a", "b", "c", "d", "e", "f")
		}
	})
}

func TestAPlanTakesNoLaterArrivalThatIsIdenticalToItsOwn(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		// A quorum queue with a delivery limit of 1 has the dry run rotate every message.
		for _, arguments := range []amqp.Table{nil, {"x-delivery-limit": 1}} {
			if arguments != nil && r.QueueType != testenv.Quorum {
				continue
			}
			queue := r.QueueWith(arguments, "twin", "twin", "twin", "twin")

			_, deleted := r.planned(queue, r.deleting(all), func() {
				_, _, _ = r.Channel().Get(queue, true)
				r.Publish("", queue, testenv.Messages("twin", "twin")...)
			})

			if deleted.want(3, 2); deleted.Missing != 1 {
				t.Errorf("got %+v", deleted.Counts)
			}
		}
	})
}

func TestASampleDoesNotShowAsARedelivery(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		queue := r.Queue("a")

		if first, second := r.list(queue, 1), r.list(queue, 1); first[0].Redelivered || !second[0].Redelivered {
			t.Errorf("redelivered was %v, and then %v", first[0].Redelivered, second[0].Redelivered)
		}
	})
}

func TestAPlanFindsItsMessagesWhereverTheyNowAre(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	dlq := r.QueueWith(amqp.Table{"x-delivery-limit": 1}) // The dry run rotates what it reads to the back.
	first, second := r.failIn(dlq, "a", "b", "c"), r.failIn(dlq, "d", "e", "f")

	dry, requeued := r.planned(dlq, r.requeueing(protocol.Selection{Limit: 2}), func() {})

	if want := map[string]int{first: 2}; !maps.Equal(dry.ok().Destinations, want) || !maps.Equal(requeued.ok().Destinations, want) {
		t.Errorf("the preview was %v, and the run %v", dry.Destinations, requeued.Destinations)
	}
	r.WantBodies(first, "a", "b")
	r.WantBodies(second)
}

func TestAPlanEndsWhereItsDryRunStopped(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		queue := r.filled(300, nil)
		r.holding(100, 1<<20)

		dry, deleted := r.planned(queue, r.deleting(where("body.n >= 90")), func() {})

		if dry.Complete || dry.Matched != 10 || deleted.ok().Removed != 10 {
			t.Errorf("got %+v, then %+v", dry.Counts, deleted.Counts)
		}
		r.wantNumbersInAnyOrder(queue, numbers(300, func(i int) bool { return i < 90 || i >= 100 }))
	})
}

func TestAPlanLeavesWhatItsDryRunSkipped(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		dlq := r.Queue()
		gone, there := r.failIn(dlq, "a", "b"), r.failIn(dlq, "c")
		if _, err := r.Channel().QueueDelete(gone, false, false, false); err != nil {
			t.Fatal(err)
		}

		_, requeued := r.planned(dlq, r.requeueing(all), func() { r.Declare(gone, nil) })

		requeued.want(1, 2)
		r.WantBodies(there, "c")
		r.WantBodies(dlq, "a", "b")
	})
}

func TestSkippedMessagesDoNotUseUpTheLimit(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		dlq := r.Queue("no", "origin", "in", "these", "five")
		work := r.failIn(dlq, "a", "b", "c", "d", "e", "f", "g")

		requeued := r.requeue(dlq, protocol.RequeueRequest{Selection: protocol.Selection{Limit: 5}}).ok()

		if requeued.Removed != 5 || requeued.Skipped[protocol.SkippedNoOrigin] != 5 || *requeued.Remaining != 7 {
			t.Errorf("got %+v", requeued.Counts)
		}
		r.WantBodies(work, "a", "b", "c", "d", "e")
	})
}

func TestAChecksumOrItsStartTellsTwinsWithOtherRoutesApart(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		queue, first, second := r.Queue(), r.Exchange(amqp.ExchangeFanout, nil), r.Exchange(amqp.ExchangeFanout, nil)
		r.Bind(queue, first, "", nil)
		r.Bind(queue, second, "", nil)
		for _, route := range [][2]string{{first, "a"}, {first, "b"}, {second, "b"}, {first, "c"}} {
			r.Publish(route[0], route[1], testenv.Messages("twin")...)
		}
		listed := r.list(queue, 4)
		nearMiss := []byte(listed[0].Checksum)
		nearMiss[63] = '0' + (nearMiss[63]+1)%2 // This differs from any digit that it replaces.

		r.delete(queue, protocol.Selection{Checksums: []string{string(nearMiss)}}).wantCode(protocol.CodeMessageNotFound)
		r.delete(queue, protocol.Selection{Checksums: []string{listed[0].Checksum[:15]}}).wantCode(protocol.CodeBadRequest)
		r.delete(queue, protocol.Selection{Checksums: []string{listed[2].Checksum[:16], listed[3].Checksum[:17]}}).want(2, 2)

		if left := checksums(r.list(queue, 4)); !slices.Equal(left, checksums(listed[:2])) {
			t.Errorf("left %v of %v", left, checksums(listed))
		}
	})
}
