package route_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRouter(t *testing.T, env *testenv.Env) *route.Router {
	t.Helper()
	dialer, err := broker.Settings{AmqpURL: env.AMQPURL}.Dialer()
	must(t, err)
	client, err := mgmt.New(mgmt.Settings{ManagementURL: env.ManagementURL}, dialer)
	must(t, err)
	t.Cleanup(client.Close)
	return route.New(client, env.Vhost)
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) key() string {
	words := make([]string, d.IntN(4))
	for i := range words {
		words[i] = pick(d, "a", "a", "b", "é", "", "*", "#")
	}
	// RabbitMQ 4.3 refuses a binding with more than two of these wildcards.
	return strings.Replace(strings.Join(words, "."), "#.#.#", "#.#", 1)
}

func (d dice) headers() amqp.Table {
	headers := amqp.Table{}
	for range d.IntN(4) {
		headers[pick(d, "h", "i", "x-j")] = pick[any](d, "1", []byte("1"), int8(1), int64(1), int32(2), 2.5, float32(2.5), true, false, nil)
	}
	return headers
}

// randomTopology has every type of exchange, cycles, and alternates by argument and by policy, some of them missing.
func randomTopology(t *testing.T, env *testenv.Env, d dice) (exchanges, queues []string) {
	for i := range 8 {
		exchanges, queues = append(exchanges, fmt.Sprint("x", i)), append(queues, fmt.Sprint("q", i))
		env.Declare(queues[i], nil)
	}
	channel := env.Channel()
	for i, name := range exchanges {
		arguments := amqp.Table{}
		if d.IntN(3) == 0 {
			arguments["alternate-exchange"] = pick(d, pick(d, exchanges...), pick(d, exchanges...), "missing", "")
		}
		kind := []string{"direct", "topic", "headers", "topic", "headers", "direct", "fanout", "topic"}[i]
		must(t, channel.ExchangeDeclare(name, kind, false, false, false, false, arguments))
		if d.IntN(3) == 0 {
			env.API(http.MethodPut, mgmt.Path("policies", env.Vhost, name), map[string]any{
				"pattern": name, "apply-to": "exchanges", "definition": map[string]any{"alternate-exchange": pick(d, exchanges...)},
			})
		}
	}
	for range 40 {
		arguments := d.headers()
		if mode := pick(d, "", "all", "any", "all-with-x", "any-with-x"); mode != "" {
			arguments["x-match"] = mode
		}
		if d.IntN(5) == 0 {
			must(t, channel.ExchangeBind(pick(d, exchanges...), d.key(), pick(d, exchanges...), false, arguments))
		} else {
			must(t, channel.QueueBind(pick(d, queues...), d.key(), pick(d, exchanges...), false, arguments))
		}
	}
	return exchanges, queues
}

func TestRoutesAreWhereTheBrokerDelivers(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			env, d := testenv.New(t), dice{rand.New(rand.NewPCG(seed, 0))}
			exchanges, queues := randomTopology(t, env, d)
			sent := make([]broker.Message, 400)
			channel := env.Channel()
			must(t, channel.Tx())
			for i := range sent {
				m := &sent[i]
				m.Exchange, m.Key, m.Headers, m.Body = pick(d, exchanges...), d.key(), d.headers(), []byte(strconv.Itoa(i))
				if d.IntN(10) == 0 {
					m.Exchange, m.Key = "", pick(d, "q0", "q1", d.key())
				}
				if d.IntN(5) == 0 {
					m.Headers[pick(d, "CC", "BCC")] = []any{d.key(), pick(d, queues...)}
				}
				must(t, channel.Publish(m.Exchange, m.Key, false, false, m.Publishing))
			}
			must(t, channel.TxCommit())
			delivered := map[string][]string{}
			for _, queue := range queues {
				for _, body := range testenv.Bodies(env.Drain(queue)) {
					delivered[body] = append(delivered[body], queue)
				}
			}

			router := newRouter(t, env)
			for _, m := range sent {
				got, err := router.Route(t.Context(), m.Exchange, m.Key, m.Headers)
				must(t, err)
				// 3.10 can put a message into a queue once for each way that leads there.
				if want := slices.Compact(delivered[string(m.Body)]); !slices.Equal(got.Queues, want) || got.Uncertain != "" {
					t.Fatalf("exchange %q, key %q, headers %#v: got %+v, but the broker chose %v", m.Exchange, m.Key, m.Headers, got, want)
				}
			}
		})
	}
}

func TestAnUncertainRouteNamesAllThatItMightReach(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	spare := env.Exchange("fanout", nil)
	exchange := env.Exchange("headers", amqp.Table{"alternate-exchange": spare})
	bound, fallback := env.Queue(), env.Queue()
	env.Bind(bound, exchange, "", amqp.Table{"n": 1.0})
	env.Bind(fallback, spare, "", nil)

	router := newRouter(t, env)
	got, err := router.Route(t.Context(), exchange, "", amqp.Table{"n": int32(1)})
	if err != nil || got.Uncertain == "" || !slices.Equal(got.Queues, []string{bound, fallback}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := router.Surely(t.Context(), exchange, "", amqp.Table{"n": int32(1)}); err != nil || len(got.Queues) > 0 {
		t.Errorf("sure of %+v, %v", got, err)
	}
}

func TestRoutesStayRightOnceTheWholeVhostIsLoaded(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue, exchange := env.Queue(), env.Exchange("topic", nil)
	// RabbitMQ 4.3 refuses to make a binding with so many wildcards, but earlier versions have them.
	env.Bind(queue, exchange, "wildcards.z", nil)
	env.ManagementURL = env.RewrittenAPI("wildcards.", strings.Repeat("#.", 60))
	router := newRouter(t, env)
	for i := range 100 {
		if _, err := router.Route(t.Context(), fmt.Sprint("missing", i), "", nil); !errors.Is(err, protocol.CodeExchangeNotFound) {
			t.Fatal(err)
		}
	}
	for exchange, key := range map[string]string{"": queue, exchange: strings.Repeat("a.", 120) + "z"} {
		if got, err := router.Route(t.Context(), exchange, key, nil); err != nil || !slices.Equal(got.Queues, []string{queue}) {
			t.Errorf("exchange %q: got %+v, %v", exchange, got, err)
		}
	}
}
