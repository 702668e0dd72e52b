package watch_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

const watchDeadLetters = `watch: [{queues: '\.dlq$', every: 1s}]`

// rig has the queue orders, which dead-letters to orders.dlq, and a configuration file that watches that.
type rig struct {
	*testenv.Env
	t    *testing.T
	file string
}

func newRig(t *testing.T, env *testenv.Env) *rig {
	r := &rig{Env: env, t: t, file: filepath.Join(t.TempDir(), "config.yaml")}
	r.Declare("orders.dlq", nil)
	r.Declare("orders", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.dlq"})
	r.configure(watchDeadLetters)
	return r
}

func (r *rig) configure(yaml string) {
	if err := os.WriteFile(r.file, []byte(yaml), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start(changes ...func(*agent.Config)) *agenttest.Agent {
	return agenttest.Start(r.t, r.Env, append(changes, func(c *agent.Config) { c.ConfigFile = r.file })...)
}

// fail has the broker dead-letter a message for each error.
func (r *rig) fail(errors ...string) {
	for _, text := range errors {
		r.Publish("", "orders", amqp.Publishing{Body: []byte("secret body"), Headers: amqp.Table{"x-error": text}})
	}
	r.Reject("orders", len(errors))
}

// series gives the lines of a metric, in order and without its name and the vhost.
func (r *rig) series(a *agenttest.Agent, metric string) (lines []string) {
	for line := range strings.Lines(a.Metrics(r.t)) {
		if rest, found := strings.CutPrefix(strings.TrimSpace(line), metric); found && strings.ContainsAny(rest[:1], "{ ") {
			lines = append(lines, strings.TrimSpace(strings.Replace(rest, fmt.Sprintf(",vhost=%q", r.Vhost), "", 1)))
		}
	}
	return lines
}

func (r *rig) await(a *agenttest.Agent, metric string, want ...string) {
	r.t.Helper()
	var last []string
	defer func() {
		if r.t.Failed() {
			r.t.Logf("%s was %q", metric, last)
		}
	}()
	testenv.Eventually(r.t, fmt.Sprintf("%s to be %q", metric, want), func() bool {
		last = r.series(a, metric)
		return slices.Equal(last, want)
	})
}

func (r *rig) awaitSeries(a *agenttest.Agent, metric string) {
	r.t.Helper()
	testenv.Eventually(r.t, metric, func() bool { return len(r.series(a, metric)) > 0 })
}

// awaitLetters waits until orders.dlq is counted with that many rejected from orders, and that many others.
func (r *rig) awaitLetters(a *agenttest.Agent, rejected, other int) {
	r.t.Helper()
	want := []string{fmt.Sprintf(`{origin="other",queue="orders.dlq",reason="other"} %d`, other)}
	if rejected > 0 {
		want = slices.Insert(want, 0, fmt.Sprintf(`{origin="orders",queue="orders.dlq",reason="rejected"} %d`, rejected))
	}
	r.await(a, "warrener_dead_letters", want...)
}

// awaitListings waits until the agent has listed the queues twice more.
func (r *rig) awaitListings(a *agenttest.Agent) {
	const metric = "warrener_watch_listings_total"
	for range 2 {
		before := r.series(a, metric)
		testenv.Eventually(r.t, "another listing", func() bool { return !slices.Equal(r.series(a, metric), before) })
	}
}

// subscribe returns a function that waits for the next new kind.
func (r *rig) subscribe() func() (protocol.NewKind, string) {
	queue, channel := r.Queue(), r.Channel()
	r.Bind(queue, protocol.DefaultNames.Events(), protocol.EventNewKind, nil)
	return func() (kind protocol.NewKind, body string) {
		r.t.Helper()
		testenv.Eventually(r.t, "a new kind", func() bool {
			d, found, _ := channel.Get(queue, true)
			body = string(d.Body)
			return found
		})
		if err := json.Unmarshal([]byte(body), &kind); err != nil {
			r.t.Fatal(err)
		}
		return kind, body
	}
}
