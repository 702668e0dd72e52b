package chaos

import (
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/warrener/warrener/internal/testenv"
)

// stage is the broker that a fault needs. On all but the common one, trials take turns.
type stage string

const (
	common    stage = "common"
	restarted stage = "restarted"
	alarmed   stage = "alarmed"
	cluster   stage = "cluster"
)

type fault struct {
	name   string
	weight int // its share of a full run
	on     stage
	// strike is called while the trial's gate holds the work up. It opens the gate, mends
	// what it broke once that has had its effect, and reports whether it hit work in flight.
	strike func(*trial) (landed bool)

	quick     bool // part of every test run
	ships     bool // it hits shipping from Redis, not a job
	paced     bool // the job must last until the agent notices
	heartbeat bool // only missed heartbeats reveal it
	exact     bool // it excuses no duplicate
	reorders  bool // shipped items may overtake each other
}

var faults = []*fault{
	{name: "agent killed", weight: 65, on: common, strike: killAgent, quick: true},
	{name: "agent terminated", weight: 40, on: common, strike: terminateAgent, quick: true, exact: true},
	{name: "reading connection cut", weight: 64, on: common, strike: cut(reading), quick: true},
	{name: "publishing connection cut", weight: 64, on: common, strike: cut(publishing), quick: true},
	{name: "control connection cut", weight: 40, on: common, strike: cut(control), quick: true, paced: true, heartbeat: true},
	{name: "reading connection stalled", weight: 32, on: common, strike: stall(reading), quick: true, heartbeat: true},
	{name: "publishing connection stalled", weight: 32, on: common, strike: stall(publishing), quick: true, heartbeat: true},
	{name: "control connection stalled", weight: 40, on: common, strike: stall(control), paced: true, heartbeat: true},
	{name: "management API away", weight: 16, on: common, strike: hideManagement, quick: true, paced: true, exact: true},
	{name: "destination deleted", weight: 32, on: common, strike: deleteDestination, quick: true},
	{name: "broker killed", weight: 6, on: restarted, strike: killBroker, quick: true},
	{name: "memory alarm", weight: 5, on: alarmed, strike: alarm(memory, time.Second), exact: true},
	{name: "disk alarm", weight: 5, on: alarmed, strike: alarm(disk, time.Second), exact: true},
	{name: "alarm of over a minute", weight: 1, on: alarmed, strike: alarm(memory, 65*time.Second)},
	{name: "leader killed", weight: 6, on: cluster, strike: killLeader},

	{name: "shipping agent killed", weight: 12, on: common, strike: killAgent, ships: true, quick: true},
	{name: "shipping connection cut", weight: 10, on: common, strike: cut(gated), ships: true},
	{name: "shipping broker killed", weight: 2, on: restarted, strike: killBroker, ships: true},
	{name: "Redis killed", weight: 10, on: common, strike: killRedis, ships: true, quick: true},
	{name: "Redis reply lost", weight: 12, on: common, strike: loseRedisReply, ships: true, quick: true, exact: true},
	{name: "shipping target rejects", weight: 6, on: common, strike: rejectItems, ships: true, quick: true, reorders: true},
}

func killAgent(t *trial) bool {
	t.agent.signal(syscall.SIGKILL)
	t.gate.Resume()
	_ = t.agent.wait()
	t.hangUp()
	t.startAgent()
	return true
}

func terminateAgent(t *trial) bool {
	t.agent.signal(syscall.SIGTERM)
	t.agent.awaitLog("stopping")
	t.gate.Resume()
	t.must(t.agent.wait())
	t.awaitAnswer()
	t.startAgent()
	return true
}

func cut(pick func(*trial) *testenv.ProxyConn) func(*trial) bool {
	return trap(pick, (*testenv.ProxyConn).CutAfter, (*testenv.ProxyConn).IsCut)
}

func stall(pick func(*trial) *testenv.ProxyConn) func(*trial) bool {
	return trap(pick, (*testenv.ProxyConn).StallAfter, (*testenv.ProxyConn).IsStalled)
}

// trap breaks a connection a few bytes further on in either direction, so mostly within a frame.
// A stall ends only after the answer, and what was stuck in it then arrives late.
func trap(pick func(*trial) *testenv.ProxyConn, arm func(*testenv.ProxyConn, testenv.Direction, int64), sprung func(*testenv.ProxyConn) bool) func(*trial) bool {
	return func(t *trial) bool {
		conn, direction, bytes := pick(t), t.direction(), t.random.Int64N(64)
		if t.paced {
			bytes %= 16 // two heartbeats may be all that it carries
		}
		t.Logf("breaking it after %d bytes in direction %d", bytes, direction)
		arm(conn, direction, bytes)
		t.gate.Resume()
		landed := t.whileWorking(func() bool { return sprung(conn) })
		if !landed {
			disarm(conn)
		}
		t.awaitAnswer()
		conn.Resume()
		return landed
	}
}

func gated(t *trial) *testenv.ProxyConn      { return t.gate }
func publishing(t *trial) *testenv.ProxyConn { return carriers(t)[0] }
func reading(t *trial) *testenv.ProxyConn    { return carriers(t)[1] }

// carriers are the two connections that the messages cross, as far as those are open yet.
func carriers(t *trial) []*testenv.ProxyConn {
	if conns := t.named("AMQP 1.0", 0); t.amqp10 && len(conns) >= 2 {
		return conns
	}
	return t.named("operation", 2)
}

func control(t *trial) *testenv.ProxyConn {
	purposes := []string{"locks", "commands", "replies", "journal", "events"}
	purpose := purposes[t.n%len(purposes)]
	t.Logf("the connection for %s", purpose)
	return t.named(purpose, 1)[0]
}

func deleteDestination(t *trial) bool {
	t.forfeit = int(t.gate.Forwarded(t.gateWay)) / bodySize
	t.env.API(http.MethodDelete, "queues/"+t.env.Vhost+"/"+destination, nil)
	t.gate.Resume()
	t.awaitAnswer()
	t.env.Declare(destination, nil)
	return true
}

func hideManagement(t *trial) bool {
	t.management.Refuse(true)
	t.management.CutAll()
	t.gate.Resume()
	t.awaitAnswer()
	t.management.Refuse(false)
	return true
}

func killBroker(t *trial) bool {
	t.killNode()
	t.hangUp()
	t.node.Restart()
	return true
}

func killLeader(t *trial) bool {
	t.killNode()
	t.awaitAnswer()
	t.agent.awaitReady() // with two nodes of three
	t.node.Restart()
	// RabbitMQ can forget to release what a cancelled consumer held on a node that died. A new leader does it.
	for _, peer := range t.peers {
		if state, err := t.env.Channel().QueueDeclarePassive(source, true, false, false, false, nil); err == nil && state.Consumers > 0 {
			t.Log("restarting another node, to free messages that are still held")
			peer.Restart()
			t.agent.awaitReady()
		}
	}
	return true
}

// limit is a rabbitmqctl command, with a value that raises an alarm and one that clears it.
type limit struct{ command, alarming, normal string }

var (
	memory = limit{"set_vm_memory_high_watermark", "0.0000001", "0.6"}
	disk   = limit{"set_disk_free_limit", "1000000GB", "50MB"}
)

func alarm(l limit, lasts time.Duration) func(*trial) bool {
	return func(t *trial) bool {
		t.node.Ctl(l.command, l.alarming)
		defer t.node.Ctl(l.command, l.normal)
		t.gate.Resume()
		if !t.whileWorking(func() bool { return t.agent.metric("warrener_blocked") > 0 }) {
			return false
		}
		time.Sleep(lasts)
		return true
	}
}

func killRedis(t *trial) bool {
	t.must(syscall.Kill(t.redis.PID(), syscall.SIGKILL))
	t.gate.Resume()
	t.redis.Kill()
	testenv.Eventually(t, "the agent to miss Redis", t.shippingFailed)
	t.redis.Restart()
	return true
}

// loseRedisReply lets Redis run the agent's next script, and cuts the connection in place of the reply.
func loseRedisReply(t *trial) bool {
	before := t.toRedis.Conns()
	t.toRedis.DropReplyTo("evalsha")
	t.gate.Resume()
	return t.whileWorking(func() bool { return slices.ContainsFunc(before, (*testenv.ProxyConn).IsCut) })
}

func rejectItems(t *trial) bool {
	t.env.Policy("full", "^"+destination+"$", map[string]any{"max-length": 1})
	t.gate.Resume()
	defer t.env.API(http.MethodDelete, "policies/"+t.env.Vhost+"/full", nil)
	return t.whileWorking(t.shippingFailed)
}
