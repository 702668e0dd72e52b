package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// crossing is one drain of a queue to another broker, which is a second vhost behind a proxy.
type crossing struct {
	*testing.T
	near, far *testenv.Env
	link      *testenv.Proxy
	settings  []string
	agent     *process
	// gate is the link's connection, stalled at a seeded byte among the messages.
	gate   *testenv.ProxyConn
	hangUp func()
}

var crossingFaults = []struct {
	name   string
	strike func(*crossing)
}{
	{"link cut", func(c *crossing) {
		c.link.Refuse(true)
		c.link.CutAll()
	}},
	{"link stalled", func(*crossing) {}},
	{"agent killed", func(c *crossing) {
		c.agent.signal(syscall.SIGKILL)
		c.gate.Resume()
		_ = c.agent.wait()
		c.hangUp()
		c.startAgent()
	}},
}

// A plain test run cuts the link once. A full run has one such trial for every twenty other faults.
func TestAMoveBetweenBrokersLosesNothingAndCarriesOn(t *testing.T) {
	t.Parallel()
	seed := setting(t, "WARRENER_CHAOS_SEED", 1)
	for n := range 1 + setting(t, "WARRENER_CHAOS_FAULTS", 0)/20 {
		fault := crossingFaults[n%len(crossingFaults)]
		t.Run(fmt.Sprintf("%s %03d", fault.name, n), func(t *testing.T) {
			t.Parallel()
			newCrossing(t, []string{testenv.Quorum, testenv.Classic}[n%2]).run(rand.New(rand.NewPCG(uint64(seed), uint64(n))), fault.strike)
		})
	}
}

func newCrossing(t *testing.T, queueType string) *crossing {
	c := &crossing{T: t, near: testenv.New(t), far: testenv.New(t)}
	c.near.QueueType, c.far.QueueType, c.link = queueType, queueType, testenv.NewProxy(t, c.far.AMQPURL)
	file := filepath.Join(t.TempDir(), "config.yaml")
	entry := fmt.Sprintf("brokers: {new: {amqp_url: %q, management_url: %q}}", c.link.URL+"?heartbeat=3", c.far.ManagementURL)
	if err := os.WriteFile(file, []byte(entry), 0o600); err != nil {
		t.Fatal(err)
	}
	c.settings = []string{"WARRENER_AMQP_URL=" + c.near.AMQPURL, "WARRENER_MANAGEMENT_URL=" + c.near.ManagementURL, "WARRENER_CONFIG_FILE=" + file}
	c.startAgent()
	return c
}

func (c *crossing) startAgent() {
	c.agent = startProcess(c.T, c.settings)
	c.agent.awaitReady()
}

func (c *crossing) drain(ctx context.Context, caller *client.Client) (protocol.Counts, error) {
	request := protocol.MoveRequest{Selection: protocol.Selection{All: true}, ToBroker: "new", ToQueue: source}
	return client.Call(ctx, caller, protocol.MessagesMove, source, request, client.OnProgress(func(protocol.Counts) {}))
}

func (c *crossing) run(random *rand.Rand, strike func(*crossing)) {
	messages := window + 200 + random.IntN(600)
	c.near.Declare(source, nil)
	c.far.Declare(source, nil)
	c.near.Fill(source, messages, bodySize)
	caller, err := client.Dial(c.Context(), client.Config{URL: c.near.AMQPURL, Timeout: 2 * testenv.Patience})
	if err != nil {
		c.Fatal(err)
	}
	defer caller.Close()
	offset := earliestGate + random.Int64N(int64(messages*wireSize-earliestGate))
	c.link.OnAccept(func(conn *testenv.ProxyConn) { conn.StallAfter(testenv.ToServer, offset) })

	var first protocol.Counts
	var failure error
	ctx, hangUp := context.WithCancel(c.Context())
	defer hangUp()
	c.hangUp = hangUp
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		first, failure = c.drain(ctx, caller)
	}()
	testenv.Eventually(c, "the messages to reach the gate", func() bool {
		conns := c.link.Conns()
		if i := slices.IndexFunc(conns, (*testenv.ProxyConn).IsStalled); i >= 0 {
			c.gate = conns[i]
		}
		return c.gate != nil
	})
	c.link.OnAccept(nil)
	strike(c)
	<-answered
	c.link.Refuse(false)
	c.link.ResumeAll()
	c.Logf("with the gate at byte %d of %d messages: %+v, %v", offset, messages, first, failure)

	excused := window
	if ctx.Err() == nil {
		excused = first.InDoubt
		if !errors.Is(failure, protocol.CodeBrokerUnavailable) || !strings.Contains(failure.Error(), `broker "new"`) || first.Complete {
			c.Error("the answer does not say what happened")
		}
	}
	testenv.Eventually(c, "the same command to empty the queue", func() bool {
		_, err := c.drain(c.Context(), caller)
		state, _ := c.near.Channel().QueueDeclarePassive(source, true, false, false, false, nil)
		return err == nil && state.Messages+state.Consumers == 0
	})
	testenv.Eventually(c, "the link to be given up", func() bool { return len(c.link.Conns()) == 0 })
	arrived, distinct := c.far.Drain(source), map[string]bool{}
	for _, delivery := range arrived {
		distinct[delivery.MessageId] = true
	}
	if len(distinct) != messages || len(arrived) > messages+min(excused, window) {
		c.Errorf("%d messages arrived, %d of them distinct", len(arrived), len(distinct))
	}
}
