package ops

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// richMessage has every property but expiration and user_id, and a header of every type.
func richMessage() amqp.Publishing {
	return amqp.Publishing{
		ContentType: "application/x-thing", ContentEncoding: "identity", DeliveryMode: amqp.Persistent, Priority: 3,
		CorrelationId: "\xff\x00binary", ReplyTo: "answers", MessageId: "m1", Type: "thing", AppId: "shop",
		Timestamp: time.Unix(1_700_000_000_123, 0), Body: []byte{0, 1, 0xff},
		Headers: amqp.Table{
			"bool": true, "i8": int8(-8), "u8": uint8(8), "i16": int16(-16), "u16": uint16(16), "i32": int32(-32),
			"u32": uint32(32), "i64": int64(1<<53 + 1), "f32": float32(0.1), "f64": 2.0, "decimal": amqp.Decimal{Scale: 3, Value: -50},
			"time": time.Unix(1_700_000_000, 0), "bytes": []byte{0xfe}, "void": nil, "text": "é", "raw": "\xfe\xff", "\xffkey": "v",
			"a/b~": []any{int16(1), amqp.Table{"deep": []byte("x")}},
		},
	}
}

func TestMoveKeepsOrderAndLeavesNothingBehind(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.filled(3000, nil), r.Queue()

		// Odd limits leave hundreds of acks for after the consumer has ended, which a quorum queue drops unless they are committed.
		r.moveTo(source, destination, protocol.Selection{Limit: 1}).want(1, 0)
		r.moveTo(source, destination, protocol.Selection{Limit: 701}).want(701, 0)
		moved := r.moveTo(source, destination, all).want(2298, 0)

		if moved.Matched != 2298 || moved.Published != 2298 || !maps.Equal(moved.Destinations, map[string]int{destination: 2298}) {
			t.Errorf("got %+v", moved.Counts)
		}
		r.wantNumbers(destination, numbers(3000))
		r.wantNumbers(source, nil)
	})
}

func TestSingleAcksBehindHeldMessagesAreNotLost(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		queue := r.filled(2400, nil)

		r.delete(queue, where("body.n % 2 == 0")).want(1200, 1200)

		r.wantNumbers(queue, numbers(2400, odd))
	})
}

func TestCopyIsFaithful(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.Queue(), r.Queue()
		sent := richMessage()
		sent.Expiration, sent.UserId = "600000", r.User
		r.Publish("", source, sent)
		r.list(source, 1) // gives it a delivery count

		r.moveTo(source, destination, all).want(1, 0)
		r.moveTo(destination, source, all).want(1, 0)

		got := r.Drain(source)[0]
		sent.Headers[protocol.HeaderMoveCount], sent.Headers[protocol.HeaderJob] = int32(2), got.Headers[protocol.HeaderJob]
		sent.Headers[protocol.HeaderMoved] = got.Headers[protocol.HeaderMoved]
		if count, ok := got.Headers["x-delivery-count"]; ok && count == int64(0) {
			delete(got.Headers, "x-delivery-count") // this delivery's own
		}
		want := amqp.Delivery{
			Headers: sent.Headers, ContentType: sent.ContentType, ContentEncoding: sent.ContentEncoding, DeliveryMode: sent.DeliveryMode,
			Priority: sent.Priority, CorrelationId: sent.CorrelationId, ReplyTo: sent.ReplyTo, Expiration: sent.Expiration,
			MessageId: sent.MessageId, Timestamp: sent.Timestamp, Type: sent.Type, UserId: sent.UserId, AppId: sent.AppId,
			Body: sent.Body, RoutingKey: source,
		}
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(got, "Acknowledger", "ConsumerTag", "DeliveryTag")); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestWhatWouldMisleadTheBrokerMovesIntoHeaders(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		agent := newRig(t, r.Env, r.NewUser("", ".*", ".*", ".*").AMQPURL)
		source, destination, sibling := r.Queue(), r.Queue(), r.Queue()
		r.Publish("", source, amqp.Publishing{UserId: r.User, Headers: amqp.Table{"CC": []any{sibling}}})

		agent.moveTo(source, destination, all).want(1, 0)

		got := r.Drain(destination)[0]
		if got.UserId != "" || got.Headers[protocol.HeaderOriginalUserID] != r.User || got.Headers["CC"] != nil ||
			!cmp.Equal(got.Headers[protocol.HeaderOriginalCC], []any{sibling}) {
			t.Errorf("user_id %q, headers %v", got.UserId, got.Headers)
		}
		if persistent := got.DeliveryMode == amqp.Persistent; persistent != (r.QueueType == testenv.Quorum) {
			t.Errorf("delivery mode is %d", got.DeliveryMode)
		}
		r.WaitDepth(sibling, 1)
	})
}

func TestBadDestinationKeepsEveryMessage(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source := r.Queue("a", "b", "c")
		names := protocol.DefaultNames
		detour, channel := r.Exchange(amqp.ExchangeFanout, nil), r.Channel()
		r.Declare(names.Commands(), nil)
		if err := errors.Join(channel.ExchangeDeclare(names.Control(), "topic", true, false, false, false, nil),
			channel.ExchangeBind(names.Control(), "", detour, false, nil)); err != nil {
			t.Fatal(err)
		}

		for _, test := range []struct {
			request protocol.MoveRequest
			want    protocol.Code
		}{
			{protocol.MoveRequest{ToQueue: "missing"}, protocol.CodeQueueNotFound},
			{protocol.MoveRequest{ToExchange: new("missing")}, protocol.CodeExchangeNotFound},
			{protocol.MoveRequest{ToExchange: new("amq.direct")}, protocol.CodeUnroutable},
			{protocol.MoveRequest{ToQueue: r.QueueWith(amqp.Table{"x-message-ttl": 0})}, protocol.CodeUnsupportedQueue},
			{protocol.MoveRequest{ToQueue: r.QueueWith(amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "missing"})}, protocol.CodeUnsupportedQueue},
			{protocol.MoveRequest{ToQueue: names.Commands()}, protocol.CodeForbidden},
			{protocol.MoveRequest{ToExchange: new(""), ToRoutingKey: new(names.Commands())}, protocol.CodeForbidden},
			{protocol.MoveRequest{ToExchange: new(names.Control())}, protocol.CodeForbidden},
			{protocol.MoveRequest{ToExchange: &detour}, protocol.CodeForbidden},
		} {
			test.request.Selection = all
			r.move(source, test.request).wantCode(test.want)
		}
		r.moveTo(names.Commands(), source, all).wantCode(protocol.CodeForbidden)

		r.WantBodies(source, "a", "b", "c")
	})
}

func TestReturnedCopiesStayInTheSource(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination, exchange := r.filled(3000, nil), r.Queue(), r.Exchange(amqp.ExchangeFanout, nil)
		r.Bind(destination, exchange, "", nil)
		// The first progress report comes after the route was checked, so only the broker's returns can tell.
		call := r.call(source)
		call.Progress = func(protocol.Counts) { _ = r.Channel().QueueUnbind(destination, "", exchange, nil) }

		moved := r.outcome(r.messages.Move(t.Context(), call, protocol.MoveRequest{Selection: all, ToExchange: &exchange}))

		moved.wantCode(protocol.CodeUnroutable)
		if moved.Removed != 0 || moved.Matched == 0 {
			t.Errorf("got %+v", moved.Counts)
		}
		r.wantNumbers(source, numbers(3000))
	})
}

func TestFullDestinationPushesNothingOut(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		for _, limit := range []amqp.Table{
			{"x-max-length": 10},
			{"x-max-length": 10, "x-overflow": "reject-publish"},
			{"x-max-length-bytes": 10_500},
			{"x-max-length-bytes": 10_500, "x-overflow": "reject-publish"},
		} {
			for _, viaExchange := range []bool{false, true} {
				source, destination := r.Queue(), r.QueueWith(limit)
				r.Fill(source, 300, 1000)
				request := protocol.MoveRequest{Selection: all, ToQueue: destination}
				if viaExchange {
					request.ToQueue, request.ToExchange = "", new(r.Exchange(amqp.ExchangeFanout, nil))
					r.Bind(destination, *request.ToExchange, "", nil)
				}

				moved := r.move(source, request).wantCode(protocol.CodeDestinationFull)

				if moved.Removed < 5 || r.Depth(destination) != moved.Removed {
					t.Fatalf("%v: removed %d, and %d arrived", limit, moved.Removed, r.Depth(destination))
				}
				r.WaitDepth(source, 300-moved.Removed)
			}
		}
	})
}

func TestDestinationsOwnMessagesCountAgainstItsLimit(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		source, destination := r.Queue("c", "d"), r.Queue("a", "b")
		r.Policy("short", "^"+destination+"$", map[string]any{"max-length": 3})

		r.moveTo(source, destination, all).wantCode(protocol.CodeDestinationFull)

		r.WantBodies(destination, "a", "b", "c")
		r.WantBodies(source, "d")
	})
}

func TestMoveIntoItsOwnSourceEnds(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		args := amqp.Table{"x-max-priority": 9}
		if r.QueueType == testenv.Quorum {
			args = nil
		}
		queue := r.QueueWith(args)
		r.Publish("", queue, slices.Repeat([]amqp.Publishing{{Priority: 9}, {Priority: 1}}, 100)...)

		r.moveTo(queue, queue, all).want(200, 0)

		r.WaitDepth(queue, 200)
		for _, delivery := range r.Drain(queue) {
			if count := delivery.Headers[protocol.HeaderMoveCount]; count != int32(1) {
				t.Fatalf("a message of priority %d was moved %v times", delivery.Priority, count)
			}
		}
	})
}

func TestChecksumsPickSingleMessages(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		queue := r.Queue("head", "twin", "twin", "twin", "tail")
		r.Policy("many-looks", "^"+queue+"$", map[string]any{"delivery-limit": 100})
		listed := r.list(queue, 10)
		head, twin, tail := listed[0].Checksum, listed[1].Checksum, listed[4].Checksum
		unknown := strings.Repeat("0", 64)

		if r.QueueType == testenv.Classic {
			r.delete(queue, protocol.Selection{First: tail}).wantCode(protocol.CodeChecksumMismatch)
		}
		r.delete(queue, protocol.Selection{First: unknown}).wantCode(protocol.CodeChecksumMismatch)
		r.delete(queue, protocol.Selection{Checksums: []string{unknown}}).wantCode(protocol.CodeMessageNotFound)
		r.delete(queue, protocol.Selection{}).wantCode(protocol.CodeBadRequest)
		r.delete(queue, protocol.Selection{First: " " + strings.ToUpper(head)}).want(1, 0)
		r.delete(queue, protocol.Selection{Checksums: []string{twin, twin}}).want(2, 0)

		r.WantBodies(queue, "twin", "tail")
	})
}

func TestDryRunsChangeNothingAndPurgeEverything(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		route, dry := r.DeadLetters(testenv.Messages("a", "b")...), protocol.Run{DryRun: true}

		deleted := r.outcome(r.messages.Delete(t.Context(), r.call(route.DLQ), protocol.DeleteRequest{Selection: all, Run: dry})).want(0, 2)
		moved := r.move(route.DLQ, protocol.MoveRequest{Selection: all, Run: dry, ToExchange: &route.Exchange}).want(0, 2)
		requeued := r.requeue(route.DLQ, protocol.RequeueRequest{Selection: all, Run: dry}).want(0, 2)

		if want := map[string]int{route.Work: 2}; deleted.Matched != 2 || !maps.Equal(moved.Destinations, want) || !maps.Equal(requeued.Destinations, want) {
			t.Errorf("got %+v, %+v, %+v", deleted.Counts, moved.Counts, requeued.Counts)
		}
		if r.Channel().ExchangeDeclarePassive(protocol.DefaultNames.To(route.Work), "fanout", true, true, false, false, nil) == nil {
			t.Error("a dry run declared an exchange")
		}
		r.WaitDepth(route.Work, 0)
		r.delete(route.DLQ, all).want(2, 0)
		r.summary(route.DLQ, protocol.Run{}).want(0, 0)
	})
}

func TestEditsApplyToTheCopyOnly(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.Queue(), r.Queue()
		r.Publish("", source, amqp.Publishing{UserId: r.User, Headers: amqp.Table{"old": "x"}, Body: []byte("before")})

		r.copy(source, protocol.MoveRequest{
			Selection: protocol.Selection{First: r.list(source, 1)[0].Checksum}, ToQueue: destination,
			Edit: protocol.Edit{SetHeaders: protocol.Headers{"new": 1}, RemoveHeaders: []string{"old"}, Body: new("after")},
		}).want(0, 1)

		got := r.Drain(destination)[0]
		if string(got.Body) != "after" || got.Headers["new"] != int64(1) || got.Headers["old"] != nil || got.UserId != "" {
			t.Errorf("got %+v", got)
		}
		r.WantBodies(source, "before")
	})
}

func TestMessageWithNoRoomForAHeaderDoesNotBlockTheRest(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.Queue("a"), r.Queue()
		r.Publish("", source, amqp.Publishing{Headers: amqp.Table{"h": strings.Repeat("x", 130_950)}, Body: []byte("odd")}, amqp.Publishing{Body: []byte("b")})

		if moved := r.moveTo(source, destination, all).want(2, 1); moved.Skipped[protocol.SkippedUnpublishable] != 1 {
			t.Errorf("skipped %v", moved.Skipped)
		}

		r.WantBodies(destination, "a", "b")
		r.WantBodies(source, "odd")
	})
}

func TestCancelledMoveSettlesWhatIsInFlight(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.filled(3000, nil), r.Queue()
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		call := r.call(source)
		call.Progress = func(counts protocol.Counts) {
			if counts.Matched > 0 {
				cancel(protocol.Errorf(protocol.CodeCancelled, "enough"))
			}
		}

		moved := r.outcome(r.messages.Move(ctx, call, protocol.MoveRequest{Selection: all, ToQueue: destination, Pacing: protocol.Pacing{Rate: 1000}}))

		moved.wantCode(protocol.CodeCancelled)
		if moved.InDoubt != 0 || moved.Complete {
			t.Errorf("got %+v", moved.Counts)
		}
		r.wantNumbers(destination, numbers(moved.Removed))
		r.wantNumbers(source, numbers(3000)[moved.Removed:])
	})
}

func TestPublishChecksEveryMessageFirst(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		queue := r.QueueWith(amqp.Table{"x-max-length": 2})
		publish := func(messages ...protocol.Message) outcome {
			return r.outcome(r.messages.Publish(t.Context(), r.call(""), protocol.PublishRequest{Messages: messages}))
		}
		good := protocol.Message{RoutingKey: queue, Properties: protocol.Properties{UserID: r.User}}

		publish(good, protocol.Message{RoutingKey: "missing"}).wantCode(protocol.CodeUnroutable)
		publish(good, protocol.Message{RoutingKey: queue, Properties: protocol.Properties{Expiration: "soon"}}).wantCode(protocol.CodeBadRequest)
		publish(good, protocol.Message{RoutingKey: queue, Headers: amqp.Table{"BCC": []any{"other"}}}).wantCode(protocol.CodeBadRequest)
		r.WaitDepth(queue, 0)
		if full := publish(good, good, good).wantCode(protocol.CodeDestinationFull); full.Published != 2 {
			t.Errorf("got %+v", full.Counts)
		}

		if got := r.Drain(queue)[0]; got.UserId != "" {
			t.Errorf("published the caller's user_id %q", got.UserId)
		}
	})
}
