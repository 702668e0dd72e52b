package topology_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/topology"
	"github.com/warrener/warrener/protocol"
)

// oneVhost are the rights of a caller who has only that vhost.
type oneVhost struct {
	ops.Rights
	name string
}

func (v oneVhost) SeesQueue(vhost, _ string) bool { return vhost == v.name }
func (v oneVhost) SeesVhost(vhost string) bool    { return vhost == v.name }

func newReader(t *testing.T, env *testenv.Env, target string) (topology.Reader, ops.Call) {
	t.Helper()
	dialer, err := broker.Settings{AmqpURL: env.AMQPURL}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	management, err := mgmt.New(mgmt.Settings{ManagementURL: env.ManagementURL}, dialer)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(management.Close)
	pool := broker.NewPool(dialer)
	t.Cleanup(pool.Close)
	return topology.Reader{Management: management, Pool: pool, Names: protocol.DefaultNames},
		ops.Call{Vhost: env.Vhost, Target: target, Rights: oneVhost{name: env.Vhost}}
}

func TestQueuesAreListedAsTheyAreNow(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		dlx := env.Exchange("direct", nil)
		env.Declare("a", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "c"})
		for _, name := range []string{"b", "c", "d", "e"} {
			env.Declare(name, nil)
		}
		env.Bind("d", dlx, "failed", nil)
		env.Bind("e", dlx, "other", nil)
		env.Policy("p", "^[ab]$", map[string]any{"dead-letter-exchange": dlx, "dead-letter-routing-key": "failed"})
		env.Fill("d", 3, 1)
		if _, err := env.Channel().Consume("b", "", false, false, false, false, nil); err != nil {
			t.Fatal(err)
		}

		want := []protocol.Queue{
			{Name: "a", DeadLetterExchange: new(""), DeadLetterRoutingKey: new("c")},
			{Name: "b", DeadLetterExchange: &dlx, DeadLetterRoutingKey: new("failed"), Consumers: 1},
			{Name: "c", ReceivesDeadLetters: true},
			{Name: "d", ReceivesDeadLetters: true, Messages: 3},
			{Name: "e"},
		}
		for i := range want {
			want[i].Vhost, want[i].Type = env.Vhost, env.QueueType
		}
		reader, call := newReader(t, env, "")
		got, err := reader.Queues(t.Context(), call, protocol.QueuesRequest{})
		if diff := cmp.Diff(want, got.Queues); err != nil || diff != "" {
			t.Error(err, diff)
		}
	})
}

func TestListingsFilterAndPage(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	for name, depth := range map[string]int{"Orders": 9, "orders.dlq": 1, "orders_error": 2, "payments": 0, "payments.dlq": 0} {
		env.Declare(name, nil)
		env.Fill(name, depth, 1)
	}
	reader, call := newReader(t, env, "")
	for _, test := range []struct {
		request protocol.ListingRequest
		dead    bool
		want    []string
		paging  protocol.Paging
	}{
		{protocol.ListingRequest{Name: " ORDERS "}, false, []string{"Orders", "orders.dlq", "orders_error"}, protocol.Paging{Total: 3, Page: 1, Pages: 1}},
		{protocol.ListingRequest{Name: ".", Page: 2, PageSize: 1}, false, []string{"payments.dlq"}, protocol.Paging{Total: 2, Page: 2, Pages: 2}},
		{protocol.ListingRequest{Page: 1 << 62}, false, nil, protocol.Paging{Total: 5, Page: 1 << 62, Pages: 1}},
		{
			protocol.ListingRequest{PageSize: 3}, true,
			[]string{"orders_error", "orders.dlq", "Orders"}, protocol.Paging{Total: 5, Page: 1, Pages: 2},
		},
	} {
		test.request.Vhost = env.Vhost
		got, err := reader.Queues(t.Context(), call, protocol.QueuesRequest{ListingRequest: test.request, DeadLettersFirst: test.dead})
		var names []string
		for _, queue := range got.Queues {
			names = append(names, queue.Name)
		}
		if err != nil || got.Queues == nil || !slices.Equal(names, test.want) || got.Paging != test.paging {
			t.Errorf("%+v: got %v, %+v, %v", test.request, names, got.Paging, err)
		}
	}
}

func TestEveryDeadLetterExchangeIsFollowed(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	reader, call := newReader(t, env, "")
	var want []string
	dlx := env.Exchange("fanout", nil) // Each queue gets the dead letters of the one before, and no name gives that away.
	env.Declare("first", amqp.Table{"x-dead-letter-exchange": dlx})
	for _, exchanges := range []int{10, 66} { // on both sides of the number that get a router each
		for len(want) < exchanges {
			name, own := fmt.Sprintf("stage-%02d", len(want)), env.Exchange("fanout", nil)
			env.Declare(name, amqp.Table{"x-dead-letter-exchange": own})
			env.Bind(name, dlx, "", nil)
			want, dlx = append(want, name), own
		}
		got, err := reader.Queues(t.Context(), call, protocol.QueuesRequest{ListingRequest: protocol.ListingRequest{Scope: protocol.Scope{Vhost: env.Vhost}}})
		var marked []string
		for _, queue := range got.Queues {
			if queue.ReceivesDeadLetters {
				marked = append(marked, queue.Name)
			}
		}
		if diff := cmp.Diff(want, marked); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestQueuesAreRankedByTheFailuresThatTheyHold(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	deadLettersTo := func(queue string) amqp.Table {
		return amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
	}
	loop := deadLettersTo("live")
	loop["x-message-ttl"] = int32(600_000)
	for name, queue := range map[string]struct {
		args     amqp.Table
		messages int
	}{
		"live": {deadLettersTo("loop"), 9}, "loop": {loop, 1}, "jobs": {deadLettersTo("a.dlq"), 8}, "jobs.wait": {deadLettersTo("jobs"), 0},
		"a.dlq": {}, "z.dlq": {nil, 2}, "unsorted": {nil, 5}, "log": {amqp.Table{"x-queue-type": "stream"}, 3},
	} {
		env.Declare(name, queue.args)
		env.Fill(name, queue.messages, 1)
		env.WaitDepth(name, queue.messages)
	}
	reader, call := newReader(t, env, "")

	listed, err := reader.Queues(t.Context(), call,
		protocol.QueuesRequest{ListingRequest: protocol.ListingRequest{Scope: protocol.Scope{Vhost: env.Vhost}}, DeadLettersFirst: true})

	var got []string
	for _, queue := range listed.Queues {
		got = append(got, fmt.Sprintf("%s %d %t", queue.Name, queue.Messages, queue.ReceivesDeadLetters))
	}
	want := []string{"z.dlq 2 true", "loop 1 true", "unsorted 5 false", "log 3 false", "live 9 false", "jobs 8 false", "a.dlq 0 true", "jobs.wait 0 false"}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestEveryQueueOfALongPageIsRecounted(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	channel := env.Channel()
	const queues = 25
	for range queues {
		if _, err := channel.Consume(env.Queue(), "", false, false, false, false, nil); err != nil {
			t.Fatal(err)
		}
	}
	env.ManagementURL = env.RewrittenAPI(`"queue":{`, `"other":{`) // The statistics never show the consumers.
	reader, call := newReader(t, env, "")

	got, err := reader.Queues(t.Context(), call, protocol.QueuesRequest{ListingRequest: protocol.ListingRequest{Scope: protocol.Scope{Vhost: env.Vhost}}})
	if err != nil || len(got.Queues) != queues || slices.ContainsFunc(got.Queues, func(q protocol.Queue) bool { return q.Consumers != 1 }) {
		t.Errorf("got %+v, %v", got.Queues, err)
	}
}

func TestExchangesAndBindingsShowWhatRoutes(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue, exchange := env.Queue(), env.Exchange("headers", nil)
	env.Bind(queue, exchange, "k", amqp.Table{"n": 7})
	env.API(http.MethodPut, mgmt.Path("policies", env.Vhost, "p"),
		map[string]any{"pattern": exchange, "definition": map[string]any{"alternate-exchange": "spare"}})
	reader, call := newReader(t, env, exchange)

	exchanges, err := reader.Exchanges(t.Context(), call, protocol.ListingRequest{Name: exchange})
	want := []protocol.Exchange{{Vhost: env.Vhost, Name: exchange, Type: "headers", AlternateExchange: "spare"}}
	if diff := cmp.Diff(want, exchanges.Exchanges); err != nil || diff != "" {
		t.Error(err, diff)
	}
	bindings, err := reader.Bindings(t.Context(), call, protocol.ListingRequest{})
	bound := []protocol.Binding{{Source: exchange, Destination: queue, DestinationType: "queue", RoutingKey: "k", Arguments: protocol.Headers{"n": int64(7)}}}
	if diff := cmp.Diff(bound, bindings.Bindings); err != nil || diff != "" {
		t.Error(err, diff)
	}
	call.Target = "missing"
	if _, err := reader.Bindings(t.Context(), call, protocol.ListingRequest{}); !errors.Is(err, protocol.CodeExchangeNotFound) {
		t.Errorf("bindings of a missing exchange: %v", err)
	}
}

func TestListingKeepsNoExpiringQueueAlive(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.OperatorPolicy("o", ".", map[string]any{"expires": 1500})
	env.Declare("brief", nil)
	reader, call := newReader(t, env, "")
	testenv.Eventually(t, "the queue to expire", func() bool {
		got, err := reader.Queues(t.Context(), call, protocol.QueuesRequest{ListingRequest: protocol.ListingRequest{Scope: protocol.Scope{Vhost: env.Vhost}}})
		return err == nil && got.Total == 0
	})
}

func TestExplainSaysWhenItCannotTell(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	front, plugin := env.Exchange("fanout", nil), env.Exchange("headers", nil)
	sure, possible := env.Queue(), env.Queue()
	env.Bind(sure, front, "", nil)
	env.Bind(possible, plugin, "1", nil)
	if err := env.Channel().ExchangeBind(plugin, "", front, false, nil); err != nil {
		t.Fatal(err)
	}
	env.ManagementURL = env.RewrittenAPI(`"type":"headers"`, `"type":"x-consistent-hash"`) // The test broker has no such plugin.
	reader, call := newReader(t, env, front)

	got, err := reader.Explain(t.Context(), call, protocol.ExplainRequest{})
	want := protocol.ExplainResult{
		Queues: []string{sure}, Exchanges: []string{front, plugin}, PossibleQueues: []string{possible},
		Uncertain: `cannot tell: exchange "` + plugin + `" has the type x-consistent-hash, which a plugin routes`,
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
