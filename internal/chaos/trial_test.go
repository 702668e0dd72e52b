package chaos

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
)

const (
	source, destination = "source", "destination"
	bodySize            = 512
	// wireSize is a little less than a message takes on any connection.
	wireSize = bodySize + 80
	// earliestGate is more than a connection carries before its first message.
	earliestGate = 3000
)

// trial is one piece of work that one fault hits, with a virtual host and an agent of its own.
//
// The agent reaches the broker through a proxy, which stops the stream of messages at a seeded
// byte: the gate. The work cannot end while that is shut, so a slow fault lands as surely as a quick one.
type trial struct {
	*testing.T
	slot
	random   *rand.Rand
	op       *operation
	messages int
	amqp10   bool // they were published over AMQP 1.0

	env                *testenv.Env
	far                *testenv.Env      // the one that has the destination: env, unless the operation prepares another
	node               *testenv.Broker   // the one that holds the queues, unless that is the common broker
	peers              []*testenv.Broker // the other nodes of its cluster
	broker, management *testenv.Proxy
	redis              *testenv.RedisServer
	toRedis            *testenv.Proxy
	census             census
	settings           []string
	agent              *process
	client             *client.Client

	gate    *testenv.ProxyConn
	gateWay testenv.Direction
	// The work sets these for the fault.
	working     func() bool
	awaitAnswer func()
	hangUp      func() // stops waiting for an answer that cannot come
	// forfeit is how many messages may have reached a destination before it was deleted.
	forfeit int
	// later is what the commands after the first have done.
	later struct {
		sync.Mutex
		removed, published int
	}
}

// result is what a trial adds to the figures.
type result struct {
	landed                              bool
	messages, lost, duplicates, inDoubt int
}

func newTrial(test *testing.T, slot slot, random *rand.Rand, nodes []*testenv.Broker) *trial {
	t := &trial{T: test, slot: slot, random: random, op: slot.operation(), messages: 300 + random.IntN(300)}
	// Only more than a window can show too many duplicates, but such trials cost twice as much.
	if slot.on != common || random.IntN(3) == 0 {
		t.messages += window
	}
	if nodes == nil {
		t.env = testenv.New(t)
	} else {
		t.node = nodes[slot.n%len(nodes)]
		t.env = t.node.Env(t) // a queue's first leader is on the node that declares it
	}
	t.far = t.env
	if slot.turn%2 == 1 || slot.on == cluster {
		t.env.QueueType = testenv.Quorum
	}
	urls, managementURL := []string{t.env.AMQPURL}, t.env.ManagementURL
	for _, other := range nodes {
		if other != t.node {
			t.peers = append(t.peers, other)
			urls, managementURL = append(urls, other.AMQPURL+t.env.Vhost), other.ManagementURL
		}
	}
	var err error
	t.client, err = client.Dial(t.Context(), client.Config{URL: urls[len(urls)-1], Timeout: 2 * testenv.Patience})
	t.must(err)
	t.Cleanup(t.client.Close)

	t.census.open = map[*tally]bool{}
	for i := range urls {
		urls[i] = t.census.watch(t, urls[i])
	}
	if slot.turn%2 == 0 {
		slices.Reverse(urls) // the agent's own node survives
	}
	t.broker, t.management = testenv.NewProxy(t, urls[0]), testenv.NewProxy(t, managementURL)
	urls[0] = t.broker.URL
	if slot.heartbeat {
		urls[0] += "?heartbeat=3"
	} else {
		urls[0] += "?heartbeat=60" // a gate that waits for a slow fault must not become a stall
	}
	t.settings = []string{"WARRENER_AMQP_URL=" + strings.Join(urls, ","), "WARRENER_MANAGEMENT_URL=" + t.management.URL}
	return t
}

func (t *trial) run() result {
	switch {
	case t.work != nil:
		return t.work(t)
	case t.ships:
		return t.ship()
	}
	return t.runOperation()
}

func (t *trial) startAgent() {
	t.agent = startProcess(t.T, t.settings)
	t.agent.awaitReady()
}

// interrupt begins the work, and strikes once some of its first messages have gone that way.
func (t *trial) interrupt(way testenv.Direction, messages int, begin func()) (landed bool) {
	if t.forgetsAcks() {
		// A node that is killed moments after a quorum queue or stream was declared comes back without it.
		t.node.Ctl("eval", "[dets:sync(Table) || Table <- dets:all()].")
	}
	if t.random.IntN(8) == 0 {
		messages = 32 // a walk changes its window early on
	}
	offset := earliestGate + t.random.Int64N(int64(messages*wireSize-earliestGate))
	t.Logf("%d messages on %s queues, with the gate at byte %d in direction %d", t.messages, t.env.QueueType, offset, way)
	var first sync.Once // A second connection that reached the byte would stay stalled for good.
	arm := func(conn *testenv.ProxyConn) { conn.After(way, offset, func() { first.Do(conn.Stall) }) }
	t.broker.OnAccept(arm)
	for _, conn := range t.named("ship", 0) {
		arm(conn)
	}
	begin()
	shut := t.whileWorking(func() bool {
		for _, conn := range t.broker.Conns() {
			if conn.IsStalled() {
				t.gate, t.gateWay = conn, way
			}
		}
		return t.gate != nil
	})
	if !shut {
		t.Fatal("the work ended before it reached the gate")
	}
	t.broker.OnAccept(nil)
	for _, conn := range t.broker.Conns() {
		disarm(conn)
	}
	return t.strike(t)
}

func disarm(conn *testenv.ProxyConn) {
	conn.StallAfter(testenv.ToServer, math.MaxInt32)
	conn.StallAfter(testenv.ToClient, math.MaxInt32)
}

// whileWorking reports whether something happens before the work ends. It looks
// often, so that the broker is still busy with what came before the gate.
func (t *trial) whileWorking(happened func() bool) bool {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	for pause := time.Millisecond; ctx.Err() == nil; pause += 20 * time.Microsecond {
		if working := t.working(); happened() {
			return true
		} else if !working {
			return false
		}
		time.Sleep(pause)
	}
	t.Fatal("the work neither ends nor gets on")
	return false
}

// named waits for that many of the agent's connections with a purpose. Those that have received less come first.
func (t *trial) named(purpose string, atLeast int) (conns []*testenv.ProxyConn) {
	testenv.Eventually(t, "the connection for "+purpose, func() bool {
		conns = slices.DeleteFunc(t.broker.Conns(), func(c *testenv.ProxyConn) bool { return !c.OpenedWith("warrener " + purpose) })
		return len(conns) >= atLeast
	})
	slices.SortFunc(conns, func(a, b *testenv.ProxyConn) int {
		return cmp.Compare(a.Forwarded(testenv.ToClient), b.Forwarded(testenv.ToClient))
	})
	return conns
}

func (t *trial) direction() testenv.Direction { return testenv.Direction(t.random.IntN(2)) }

func (t *trial) killNode() {
	t.must(syscall.Kill(t.node.PID(), syscall.SIGKILL))
	t.gate.Resume()
	t.node.Kill()
}

// forgetsAcks reports whether the fault kills or cuts off a node, which forgets the acknowledgements that it had not stored.
func (t *trial) forgetsAcks() bool { return t.on == restarted || t.on == cluster }

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) wantBetween(what string, got, least, most int) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s: %d, want %d to %d", what, got, least, most)
	}
}
