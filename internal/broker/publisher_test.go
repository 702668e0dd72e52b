package broker

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func connect(t *testing.T, url string) *Conn {
	t.Helper()
	dialer, err := Settings{AmqpURL: url}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	conn, err := dialer.Dial(t.Context(), "", "test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// outcomes publishes the messages in one pipeline. between runs once they are all written.
func outcomes(t *testing.T, conn *Conn, between func(), messages ...Message) []Outcome {
	t.Helper()
	publisher, err := NewPublisher[int](conn)
	if err != nil {
		t.Fatal(err)
	}
	defer publisher.Close()
	for i, message := range messages {
		if err := publisher.Publish(t.Context(), message, i); err != nil {
			t.Fatal(err)
		}
	}
	between()
	got := make([]Outcome, len(messages))
	for publisher.Pending() > 0 {
		i, outcome, err := publisher.Wait(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		got[i] = outcome
	}
	return got
}

func TestEveryReturnInAFullWindowFindsItsMessage(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		queue := env.Queue()
		env.Bind(queue, "amq.match", "", amqp.Table{"routed": true})
		var messages []Message
		var want []Outcome
		for i := range Window {
			// Only a header tells the returned from the routed.
			routed := i%10 == 0
			messages = append(messages, Message{Exchange: "amq.match", Publishing: amqp.Publishing{Headers: amqp.Table{"routed": routed}}})
			want = append(want, map[bool]Outcome{true: Confirmed, false: Returned}[routed])
		}

		if got := outcomes(t, connect(t, env.AMQPURL), func() {}, messages...); !slices.Equal(got, want) {
			t.Errorf("got %v", got)
		}
	})
}

func TestReturnThatTheBrokerAlteredConfirmsNothing(t *testing.T) {
	t.Parallel()
	blind := Message{Exchange: "amq.direct", Publishing: amqp.Publishing{Headers: amqp.Table{"BCC": []any{"nowhere"}}}}

	if got := outcomes(t, connect(t, testenv.New(t).AMQPURL), func() {}, blind); got[0] == Confirmed {
		t.Error("an unroutable message counts as confirmed")
	}
}

func TestRejectionIsToldFromALostConnection(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	message := Message{Key: env.QueueWith(amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})}
	proxy := testenv.NewProxy(t, env.AMQPURL)
	conn := connect(t, proxy.URL)

	if got := outcomes(t, conn, func() {}, message, message); !slices.Equal(got, []Outcome{Confirmed, Rejected}) {
		t.Errorf("into a full queue: %v", got)
	}
	if got := outcomes(t, conn, proxy.CutAll, message); got[0] != Unknown || conn.Unreadable() {
		t.Errorf("over a cut connection: %v, unreadable: %v", got, conn.Unreadable())
	}
}

func TestOversizeMessageLeavesItsNeighboursInNoDoubt(t *testing.T) {
	t.Parallel()
	env := testenv.StartBroker(t, "max_message_size = 100000", "frame_max = 16384").Env(t)
	sized := func(size int) Message {
		return Message{Key: "queue", Publishing: amqp.Publishing{Body: make([]byte, size)}}
	}
	env.Declare("queue", nil)

	got := outcomes(t, connect(t, env.AMQPURL), func() {}, sized(1), sized(90_000), sized(8<<20), sized(1), sized(100_001), sized(1))

	if !slices.Equal(got, []Outcome{Confirmed, Confirmed, TooLarge, Confirmed, TooLarge, Confirmed}) {
		t.Errorf("got %v", got)
	}
	env.WaitDepth("queue", 4)
}

func TestCheckRefusesWhatWouldCloseTheConnection(t *testing.T) {
	t.Parallel()
	conn := connect(t, testenv.New(t).AMQPURL)
	deep := amqp.Table{}
	for range maxTableDepth + 1 {
		deep = amqp.Table{"d": deep}
	}
	long := strings.Repeat("x", protocol.MaxName+1)
	for name, publishing := range map[string]amqp.Publishing{
		"long property": {MessageId: long}, "long header name": {Headers: amqp.Table{long: nil}}, "expiration": {Expiration: "-1"},
		"NaN": {Headers: amqp.Table{"n": []any{math.NaN()}}}, "deep": {Headers: deep}, "truncated int": {Headers: amqp.Table{"n": 1}},
		"direct reply-to": {ReplyTo: "amq.rabbitmq.reply-to"},
		"past the frame":  {Headers: amqp.Table{"h": make([]byte, conn.Config.FrameSize)}},
	} {
		if conn.Check(&Message{Publishing: publishing}) == nil {
			t.Errorf("%s passes", name)
		}
	}
}

func TestDialTriesEachNodeAndKeepsThePasswordToItself(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	down := testenv.NewProxy(t, env.AMQPURL)
	down.Refuse(true)
	if conn := connect(t, down.URL+","+env.AMQPURL); conn.Major() != env.Major() {
		t.Errorf("connected to version %d", conn.Major())
	}

	dialer, _ := Settings{AmqpURL: strings.Replace(env.AMQPURL, ":"+env.Password+"@", ":hunter2@", 1)}.Dialer()
	_, err := dialer.Dial(t.Context(), "", "test")
	if !errors.Is(err, protocol.CodeBrokerUnavailable) || !strings.Contains(err.Error(), "refused the login") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestHeadersFillTheWindow(t *testing.T) {
	t.Parallel()
	const trace = 100_000
	env := testenv.New(t)
	publisher, err := NewPublisher[int](connect(t, env.AMQPURL))
	succeed(t, err)
	defer publisher.Close()
	m := Message{Key: env.Queue(), Publishing: amqp.Publishing{Headers: amqp.Table{"trace": strings.Repeat("t", trace)}}}

	for !publisher.Full() {
		succeed(t, publisher.Publish(t.Context(), m, 0))
	}

	if held := publisher.Pending() * trace; held > WindowBytes+trace || held < WindowBytes*9/10 {
		t.Errorf("the window holds %d bytes of headers", held)
	}
}
