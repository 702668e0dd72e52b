package ops

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

func TestAMoveKeepsEachKindWholeAndInOrder(t *testing.T) {
	withAMQP10(t, func(t *testing.T, r *rig) {
		for name, test := range map[string]struct {
			n int
			layout
		}{
			"only AMQP 1.0":                   {40, only(over10)},
			"mixed":                           {24, everyKind},
			"one far from the head":           {300, among091(over10, 280)},
			"beside one that 1.0 cannot read": {6, func(number int) kind { return []kind{over091, withDecimal, over10}[number%3] }},
		} {
			t.Log(name)
			source, destination := r.mixed(test.n, test.layout), r.Queue()
			r.moveTo(source, destination, all).want(test.n, 0)
			r.wantWhole(destination, numbers(test.n), test.layout)
		}
	})
}

func TestAFilteredMoveAndACopyKeepWhatTheyLeaveWhole(t *testing.T) {
	withAMQP10(t, func(_ *testing.T, r *rig) {
		source, moved, copied := r.mixed(24, everyKind), r.Queue(), r.Queue()
		r.moveTo(source, moved, where("body.n % 2 == 1")).want(12, 12)
		r.restart()
		r.copy(source, protocol.MoveRequest{Selection: all, ToQueue: copied}).want(0, 12)
		r.wantWhole(moved, numbers(24, odd), everyKind)
		r.wantWhole(copied, numbers(24, even), everyKind)
		r.wantWhole(source, numbers(24, even), everyKind)
	})
}

func TestRepeatedLooksKeepMessagesAndChecksums(t *testing.T) {
	withAMQP10(t, func(t *testing.T, r *rig) {
		for _, l := range []layout{only(over10), among091(over10, 3, 7), everyKind} {
			queue := r.mixed(10, l)
			var first []string
			for look := range 13 {
				r.restart()
				var checksums []string
				for _, m := range r.list(queue, 10) {
					checksums = append(checksums, m.Checksum)
				}
				if look == 0 {
					first = checksums
				}
				if !slices.Equal(checksums, first) {
					t.Fatalf("look %d gives %v, and the first gave %v", look, checksums, first)
				}
			}
			r.wantWhole(queue, numbers(10), l)
		}
	})
}

func TestARequeueFindsTheOriginInTheDeathAnnotations(t *testing.T) {
	withAMQP10(t, func(t *testing.T, r *rig) {
		route := r.DeadLetters()
		r.Bind(route.DLQ, route.DLX, route.Work, nil)
		r.fillMixed(route.Work, 3, only(withUUID))
		r.TakeAMQP10(route.Work, 3, true)
		r.WaitDepth(route.DLQ, 3)
		if origin := r.list(route.DLQ, 3)[0].Origin; origin == nil || origin.Queue != route.Work || origin.Reason != "rejected" || origin.Time == nil {
			t.Fatalf("the origin is %+v", origin)
		}
		r.requeue(route.DLQ, protocol.RequeueRequest{Selection: all}).want(3, 0)
		got := r.TakeAMQP10(route.Work, 1, false)[0]
		r.wantSameBareMessage(got, withUUID.message(0))
		if got.Annotations[protocol.HeaderJob] == nil || got.Annotations[protocol.HeaderRequeueCount] != int32(1) {
			t.Errorf("the annotations are %v", got.Annotations)
		}
	})
}

func TestTheViewOfAMessageIsTheSameOverEitherProtocol(t *testing.T) {
	withAMQP10(t, func(t *testing.T, r *rig) {
		odd := over10.message(1)
		odd.Header = &goamqp.MessageHeader{Priority: 0, TTL: time.Hour}
		odd.Properties.MessageID, odd.Properties.CorrelationID = goamqp.UUID{9}, []byte{0, 255}
		odd.Properties.ReplyTo, odd.Properties.ContentType = new("/queues/a%20b"), new("text/plain")
		odd.Annotations = goamqp.Annotations{"x-tenant": "other", "x-list": []any{int8(-1), map[string]any{"k": 1.5}}, "x-basic-type": "order"}
		odd.ApplicationProperties = map[string]any{
			"x-tenant": "acme", "at": time.UnixMilli(1_700_000_000_999), "raw": []byte{255}, "none": nil, "yes": true, "small": int64(-3),
			"short": int16(-2), "u": uint32(0), "f": float32(0.5), "array": []string{"a", "b"}, strings.Repeat("k", 300): "long",
		}
		sequence := &goamqp.Message{Sequence: [][]any{{"a"}, {int32(1)}}, Properties: &goamqp.MessageProperties{MessageID: strings.Repeat("i", 300)}}
		route := r.DeadLetters()
		r.Bind(route.DLQ, route.DLX, route.Work, nil)
		messages := []*goamqp.Message{over10.message(0), odd, withSign.message(2), sequence}
		r.PublishAMQP10(route.Work, messages...)
		r.TakeAMQP10(route.Work, len(messages), true)
		r.PublishAMQP10(route.DLQ, messages...)
		r.WaitDepth(route.DLQ, 2*len(messages))
		checksums := func(over string) (checksums []string) {
			result, err := r.messages.List(t.Context(), r.call(route.DLQ), protocol.ListRequest{Run: protocol.Run{Protocol: over}})
			r.outcome(result.Counts, err).want(0, 2*len(messages))
			for _, m := range result.Messages {
				if (m.AMQP10 != nil) != (over == protocol.ProtocolAMQP10) {
					t.Fatalf("over %s a message has %+v", over, m.AMQP10)
				}
				checksums = append(checksums, m.Checksum)
			}
			return checksums
		}
		if diff := cmp.Diff(checksums(protocol.ProtocolAMQP091), checksums(protocol.ProtocolAMQP10)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestExportedMessagesArePublishedWhole(t *testing.T) {
	withAMQP10(t, func(t *testing.T, r *rig) {
		source, destination := r.mixed(8, everyKind), r.Queue()
		var request protocol.PublishRequest
		call := r.call(source)
		call.Page = func(_ context.Context, page protocol.Page) error {
			command, err := json.Marshal(protocol.PublishRequest{ToQueue: destination, Messages: page.Messages})
			if err != nil {
				return err
			}
			return protocol.JSON.Decode(command, &request)
		}
		r.outcome(r.messages.Export(t.Context(), call, protocol.ScanRequest{})).want(0, 8)
		if got := request.Messages[1].AMQP10; got.Subject != "subject 1" || *got.GroupSequence != 1 || got.Footer["x-digest"] != "sum 1" {
			t.Errorf("the export shows %+v", got)
		}
		r.outcome(r.messages.Publish(t.Context(), r.call(""), request)).ok()
		r.wantWhole(destination, numbers(8), everyKind)

		request.Messages[1].AMQP10.Sections = []byte("made up")
		r.outcome(r.messages.Publish(t.Context(), r.call(""), request)).wantCode(protocol.CodeBadRequest)
	})
}

func TestAPlanTellsApartMessagesThatDifferOnlyInTheirSubject(t *testing.T) {
	withAMQP10(t, func(t *testing.T, r *rig) {
		queue, first, second := r.Queue(), over10.message(0), over10.message(0)
		second.Properties.Subject = new("second")
		r.PublishAMQP10(queue, first, second)
		dry, meant := r.call(queue), r.call(queue)
		dry.Draft = &plan.Plan{}
		request := protocol.DeleteRequest{Selection: where(`amqp10.subject == "second" && amqp10.footer["x-digest"] == "sum 0"`), Run: protocol.Run{DryRun: true}}
		r.outcome(r.messages.Delete(t.Context(), dry, request)).want(0, 2)
		r.restart()
		meant.Plan, request.Run = dry.Draft, protocol.Run{}
		r.outcome(r.messages.Delete(t.Context(), meant, request)).want(1, 1)
		r.wantWhole(queue, []int{0}, only(over10))
	})
}

func TestAnEditChangesOnlyWhatItNames(t *testing.T) {
	withAMQP10(t, func(t *testing.T, r *rig) {
		l := func(number int) kind { return []kind{withUUID, withSign}[number] }
		source, destination := r.mixed(2, l), r.Queue()
		var request protocol.MoveRequest
		err := json.Unmarshal([]byte(`{"set_headers": {"region": "eu"}, "remove_headers": ["attempt"]}`), &request.Edit)
		if err != nil {
			t.Fatal(err)
		}
		request.Selection, request.ToQueue, request.Patch = all, destination, `{"n": 77}`
		r.move(source, request).want(2, 0)
		for i, got := range r.TakeAMQP10(destination, 2, false) {
			want := l(i).message(i)
			want.ApplicationProperties["region"] = "eu"
			delete(want.ApplicationProperties, "attempt")
			if want.Value != nil {
				want.Value = `{"n":77}`
			} else {
				want.Data = [][]byte{[]byte(`{"n":77}`)}
			}
			r.wantSameBareMessage(got, want)
		}
	})
}

func TestAMessageStaysWhereItsDestinationRefusesIt(t *testing.T) {
	withAMQP10(t, func(_ *testing.T, r *rig) {
		source := r.mixed(5, only(over10))
		full, sibling, fanout := r.Name("full"), r.Queue(), r.Exchange(amqp.ExchangeFanout, nil)
		r.Declare(full, amqp.Table{"x-queue-type": "classic", "x-max-length": int32(2), "x-overflow": "reject-publish"})
		r.Bind(full, fanout, "", nil)
		r.Bind(sibling, fanout, "", nil)
		moved := r.move(source, protocol.MoveRequest{Selection: all, ToExchange: &fanout}).wantCode(protocol.CodeDestinationFull).Removed
		r.wantWhole(full, numbers(moved), only(over10))
		r.wantWhole(source, numbers(5)[moved:], only(over10))
	})
}

func TestAStreamsMessagesAreCopiedWhole(t *testing.T) {
	withAMQP10(t, func(_ *testing.T, r *rig) {
		stream := r.Name("stream")
		r.Declare(stream, amqp.Table{"x-queue-type": "stream"})
		r.Fill(stream, 250, 0)
		r.PublishAMQP10(stream, withUUID.message(250))
		destination := r.Queue()
		r.copy(stream, protocol.MoveRequest{Selection: where(`int(properties.message_id) >= 250`), ToQueue: destination}).want(0, 251)
		r.wantWhole(destination, []int{250}, only(withUUID))
	})
}
