package ops

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

// withAMQP10 runs a test on both kinds of queue. RabbitMQ 3 cannot store an AMQP 1.0 message,
// so there it checks that asking for that protocol leaves the usual path working.
func withAMQP10(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	eachType(t, func(t *testing.T, r *rig) {
		if r.Major() >= 4 {
			test(t, r)
			return
		}
		r.summary(r.filled(3, nil), protocol.Run{Protocol: protocol.ProtocolAMQP10}).want(0, 3)
	})
}

// kind is how a test's message is published.
type kind int

const (
	over091     kind = iota // with a table in a header, which AMQP 1.0 hides
	withDecimal             // the same, and RabbitMQ ends an AMQP 1.0 session that reads it
	over10                  // with no sign of that over 0-9-1
	withUUID                // the same, and RabbitMQ closes a 0-9-1 connection that reads it
	withSign                // with a body that shows as converted
)

func (k kind) headers() amqp.Table {
	headers := amqp.Table{"trace": amqp.Table{"spans": []any{"a", int32(1)}}}
	if k == withDecimal {
		headers["price"] = amqp.Decimal{Scale: 2, Value: 995}
	}
	return headers
}

func (k kind) message(number int) *goamqp.Message {
	m := testenv.AMQP10Message(number)
	switch k {
	case withUUID:
		m.ApplicationProperties["trace"] = goamqp.UUID{1, 2, 3}
	case withSign:
		m.Data, m.Value = nil, `{"n":`+strconv.Itoa(number)+"}"
	}
	return m
}

// layout gives the kind of each message by its number.
type layout func(number int) kind

func only(k kind) layout { return func(int) kind { return k } }

func among091(k kind, at ...int) layout {
	return func(number int) kind {
		if slices.Contains(at, number) {
			return k
		}
		return over091
	}
}

// runs cuts numbers where their protocol changes.
func (l layout) runs(numbers []int) (runs [][]int) {
	for i, number := range numbers {
		if i == 0 || l(number) >= over10 != (l(numbers[i-1]) >= over10) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], number)
	}
	return runs
}

func (r *rig) fillMixed(queue string, n int, l layout) string {
	r.t.Helper()
	for _, run := range l.runs(numbers(n)) {
		var old []amqp.Publishing
		var modern []*goamqp.Message
		for _, number := range run {
			id := strconv.Itoa(number)
			old = append(old, amqp.Publishing{MessageId: id, DeliveryMode: amqp.Persistent, Headers: l(number).headers(), Body: []byte(`{"n":` + id + "}")})
			modern = append(modern, l(number).message(number))
		}
		if l(run[0]) >= over10 {
			r.PublishAMQP10(queue, modern...)
		} else {
			r.Publish("", queue, old...)
		}
	}
	return queue
}

func (r *rig) mixed(n int, l layout) string { return r.fillMixed(r.Queue(), n, l) }

// wantWhole empties a queue, which must have those messages in that order, each as it was published.
func (r *rig) wantWhole(queue string, want []int, l layout) {
	r.t.Helper()
	r.WaitDepth(queue, len(want))
	channel := r.Channel()
	for _, run := range l.runs(want) {
		if l(run[0]) >= over10 {
			for i, got := range r.TakeAMQP10(queue, len(run), false) {
				r.wantSameBareMessage(got, l(run[i]).message(run[i]))
			}
			continue
		}
		for _, number := range run {
			got, _, err := channel.Get(queue, true)
			if err != nil || got.MessageId != strconv.Itoa(number) {
				r.t.Fatalf("%s has message %q where %d belongs: %v", queue, got.MessageId, number, err)
			}
			for name, value := range l(number).headers() {
				if !reflect.DeepEqual(got.Headers[name], value) {
					r.t.Fatalf("message %d has the headers %v", number, got.Headers)
				}
			}
		}
	}
}

func (r *rig) wantSameBareMessage(got, want *goamqp.Message) {
	r.t.Helper()
	outside := cmpopts.IgnoreFields(goamqp.Message{}, "DeliveryTag", "Header", "Annotations")
	if diff := cmp.Diff(want, got, outside, cmpopts.IgnoreUnexported(goamqp.Message{})); diff != "" {
		r.t.Fatalf("a message was changed (-published +got):\n%s", diff)
	}
}

// restart forgets what was learnt about the queues, as another replica or a new process would not know it.
func (r *rig) restart() { r.messages = NewMessages(r.messages.config) }

func everyKind(number int) kind {
	return []kind{over091, over10, over10, over091, withSign, over091, over091, withUUID}[number%8]
}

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

func TestASmallDeliveryLimitDoesNotStripAMessage(t *testing.T) {
	withAMQP10(t, func(_ *testing.T, r *rig) {
		var limit amqp.Table
		if r.QueueType == testenv.Quorum {
			limit = amqp.Table{"x-delivery-limit": int32(3)}
		}
		for _, l := range []layout{among091(over10, 2), among091(withUUID, 2)} {
			queue := r.fillMixed(r.QueueWith(limit), 5, l)
			for range 5 {
				r.restart()
				r.summary(queue, protocol.Run{}).want(0, 5)
			}
			r.wantWhole(queue, numbers(5), l)
		}
	})
}

func TestAMessageThatBreaksAMQP091CostsItsNeighboursNothing(t *testing.T) {
	withAMQP10(t, func(_ *testing.T, r *rig) {
		l := among091(withUUID, 50)
		queue, destination := r.mixed(120, l), r.Queue()
		for range 12 {
			r.restart()
			r.summary(queue, protocol.Run{}).want(0, 120)
		}
		r.moveTo(queue, destination, all).want(120, 0)
		r.wantNumbersOf(destination, numbers(120))
	})
}

// wantNumbersOf checks by a list that a queue has those messages in any order.
func (r *rig) wantNumbersOf(queue string, want []int) {
	r.t.Helper()
	var got []int
	for _, m := range r.list(queue, 2*len(want)) {
		number, _ := strconv.Atoi(m.Properties.MessageID)
		got = append(got, number)
	}
	r.compare(queue, slices.Sorted(slices.Values(got)), want)
}

func TestAWalkChangesItsProtocolBeyondTheSample(t *testing.T) {
	withAMQP10(t, func(_ *testing.T, r *rig) {
		const before = 5100
		for _, k := range []kind{withSign, withUUID} {
			source, destination := r.filled(before, nil), r.Queue()
			r.PublishAMQP10(source, k.message(before), over10.message(before+1))
			r.copy(source, protocol.MoveRequest{Selection: where("int(properties.message_id) >= 5100"), ToQueue: destination}).want(0, before+2)
			got := r.TakeAMQP10(destination, 2, false)
			r.wantSameBareMessage(got[0], k.message(before))
			r.wantSameBareMessage(got[1], over10.message(before+1))
			r.WaitDepth(source, before+2)
		}
	})
}

func TestAConnectedAMQP10ClientMakesAWalkLookAtEveryMessage(t *testing.T) {
	r := oneType(t, testenv.Classic)
	source, destination := r.filled(5100, nil), r.Queue()
	hasClients := func() bool {
		has, err := r.messages.config.Management.HasAMQP10Clients(t.Context(), r.Vhost)
		return has && err == nil
	}
	r.list(source, 1)
	if hasClients() {
		t.Fatal("Warrener takes its own connections for those of a client")
	}
	if r.Major() < 4 {
		return
	}
	r.PublishAMQP10(source, over10.message(5100))
	_, end := r.AMQP10()
	defer end()
	testenv.Eventually(t, "the client is listed", hasClients)
	r.moveTo(source, destination, where(`properties.message_id == "5100"`)).want(1, 5100)
	r.wantSameBareMessage(r.TakeAMQP10(destination, 1, false)[0], over10.message(5100))
}

func TestMessagesThatOutgrowABatchAreDrawnAgain(t *testing.T) {
	withAMQP10(t, func(t *testing.T, r *rig) {
		const small, large = 20, 12
		source, destination := r.mixed(small, only(over10)), r.Queue()
		for number := small; number < small+large; number++ {
			m := over10.message(number)
			m.Data = [][]byte{make([]byte, 4<<20)}
			r.PublishAMQP10(source, m)
		}
		r.moveTo(source, destination, all).want(small+large, 0)
		for number, got := range r.TakeAMQP10(destination, small+large, false) {
			if *got.Properties.GroupSequence != uint32(number) || (len(got.Data[0]) == 4<<20) != (number >= small) {
				t.Fatalf("message %d is at %d with %d bytes", *got.Properties.GroupSequence, number, len(got.Data[0]))
			}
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

func TestAQueueThatAMQP10CannotReadKeepsItsAMQP10Messages(t *testing.T) {
	r := oneType(t, testenv.Classic)
	source, destination := r.Name("auto"), r.Queue()
	if _, err := r.Channel().QueueDeclare(source, true, true, false, false, nil); err != nil {
		t.Fatal(err)
	}
	l := among091(withSign, 1)
	if r.Major() < 4 {
		r.moveTo(r.fillMixed(source, 1, l), destination, all).want(1, 0)
		return
	}
	r.fillMixed(source, 3, l)
	request := protocol.MoveRequest{Selection: all, ToQueue: destination, Run: protocol.Run{Protocol: protocol.ProtocolAMQP10}}
	r.move(source, request).wantCode(protocol.CodeUnsupportedQueue)
	if moved := r.moveTo(source, destination, all).want(2, 1); moved.Skipped[protocol.SkippedPartial] != 1 {
		t.Errorf("skipped %v", moved.Skipped)
	}
	r.wantWhole(source, []int{1}, l)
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

func TestTheConfigurationNamesAQueuesProtocol(t *testing.T) {
	t.Parallel()
	entry := QueueProtocol{Queues: `\.dlq$`, Vhosts: "^prod$", Protocol: " AMQP-1.0 "}
	if err := entry.Check(); err != nil {
		t.Fatal(err)
	}
	m := NewMessages(Config{HoldMessages: 1, HoldBytes: 1, Protocols: func() []QueueProtocol { return []QueueProtocol{entry} }})
	for _, test := range []struct{ vhost, queue, given, want string }{
		{"prod", "orders.dlq", "", protocol.ProtocolAMQP10},
		{"test", "orders.dlq", "", protocol.ProtocolAuto},
		{"prod", "orders", "", protocol.ProtocolAuto},
		{"prod", "orders.dlq", protocol.ProtocolAMQP091, protocol.ProtocolAMQP091},
	} {
		if got := m.protocolOf(Call{Vhost: test.vhost, Target: test.queue}, all, protocol.Run{Protocol: test.given}); got != test.want {
			t.Errorf("%+v gives %s", test, got)
		}
	}
}

func TestAnAMQP10ConnectionThatDiedWhileIdleIsReplaced(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	r := newRig(t, env, proxy.URL)
	l := only(over10)
	if r.Major() < 4 {
		l = only(over091)
	}
	source := r.mixed(2, l)
	before := r.list(source, 2)
	for _, conn := range proxy.Conns() {
		if conn.OpenedWith("warrener AMQP 1.0") {
			conn.CutAfter(testenv.ToServer, 0) // as a firewall does that has forgotten it
		}
	}

	after := r.list(source, 2)

	if (after[0].AMQP10 == nil) != (before[0].AMQP10 == nil) {
		t.Errorf("the message was %+v, and is now %+v", before[0], after[0])
	}
}
