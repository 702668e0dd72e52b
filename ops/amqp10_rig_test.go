package ops

import (
	"reflect"
	"slices"
	"strconv"
	"testing"

	goamqp "github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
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
