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
	weight int // its share of a full run; on a private broker, where a trial costs twenty times as much, also the most that a run has
	on     stage
	// strike is called while the trial's gate holds the work up. It opens the gate, mends
	// what it broke once that has had its effect, and reports whether it hit work in flight.
	strike func(*trial) (landed bool)

	needs traits              // of the operations that it can hit
	only  *operation          // if set, the one operation that it hits
	work  func(*trial) result // if set, what it hits in place of an operation

	quick     bool // part of every test run
	ships     bool // it hits shipping from Redis, not a job
	paced     bool // the job must last until the agent notices
	heartbeat bool // only missed heartbeats reveal it
	exact     bool // it excuses no duplicate
	reorders  bool // shipped items may overtake each other
}

var faults = []*fault{
	{name: "agent killed", weight: 56, on: common, strike: killAgent, quick: true},
	{name: "agent terminated", weight: 36, on: common, strike: terminateAgent, quick: true, exact: true},
	{name: "reading connection cut", weight: 60, on: common, strike: cut(reading), needs: reads, quick: true},
	{name: "publishing connection cut", weight: 60, on: common, strike: cut(publishing), needs: sends, quick: true},
	{name: "control connection cut", weight: 20, on: common, strike: cut(control), quick: true, paced: true, heartbeat: true},
	{name: "reading connection stalled", weight: 24, on: common, strike: stall(reading), needs: reads, quick: true, heartbeat: true},
	{name: "publishing connection stalled", weight: 24, on: common, strike: stall(publishing), needs: sends, quick: true, heartbeat: true},
	{name: "control connection stalled", weight: 20, on: common, strike: stall(control), paced: true, heartbeat: true},
	{name: "management API away", weight: 10, on: common, strike: during(managementAway, carryOn), quick: true, paced: true, exact: true},
	{name: "destination deleted", weight: 26, on: common, strike: during(destinationGone, carryOn), needs: sends, quick: true},
	{name: "broker killed", weight: 2, on: restarted, strike: killBroker, quick: true},
	{name: "memory alarm", weight: 3, on: alarmed, strike: alarm(memory, time.Second), needs: sends, exact: true},
	{name: "disk alarm", weight: 3, on: alarmed, strike: alarm(disk, time.Second), needs: sends, exact: true},
	{name: "alarm of over a minute", weight: 1, on: alarmed, strike: alarm(memory, 65*time.Second), needs: sends},

	{name: "one of two replicas killed", weight: 12, on: common, strike: handOver(syscall.SIGKILL), needs: removes},
	{name: "one of two replicas terminated", weight: 8, on: common, strike: handOver(syscall.SIGTERM), needs: removes, exact: true},
	{name: "one of two replicas cut off", weight: 8, on: common, strike: cutOff, needs: removes, heartbeat: true},
	{name: "rival commands on two replicas", weight: 8, on: common, strike: race, needs: removes, exact: true},

	{name: "both connections cut", weight: 16, on: common, strike: cutBoth, needs: reads | sends},
	{name: "publishing stalled and agent killed", weight: 12, on: common, strike: during(stalled(publishing), killAgent), needs: sends},
	{name: "reading stalled and agent terminated", weight: 6, on: common, strike: during(stalled(reading), terminateAgent), needs: reads, heartbeat: true},
	{name: "destination deleted and agent killed", weight: 8, on: common, strike: during(destinationGone, killAgent), needs: sends},
	{name: "management API away and publishing cut", weight: 10, on: common, strike: during(managementAway, cut(publishing)), needs: sends},
	{name: "broker and agent killed", weight: 1, on: restarted, strike: killBoth},

	{name: "leader killed", weight: 2, on: cluster, strike: killLeader, needs: reads},
	{name: "cluster partitioned", weight: 2, on: cluster, strike: partition, needs: reads | sends},
	{name: "majority lost", weight: 1, on: cluster, strike: loseMajority},

	{name: "shipping agent killed", weight: 10, on: common, strike: killAgent, ships: true, quick: true},
	{name: "shipping connection cut", weight: 8, on: common, strike: cut(gated), ships: true},
	{name: "shipping broker killed", weight: 1, on: restarted, strike: killBroker, ships: true},
	{name: "Redis killed", weight: 8, on: common, strike: killRedis, ships: true, quick: true},
	{name: "Redis reply lost", weight: 10, on: common, strike: loseRedisReply, ships: true, quick: true, exact: true},
	{name: "shipping target rejects", weight: 4, on: common, strike: rejectItems, ships: true, quick: true, reorders: true},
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

func reading(t *trial) *testenv.ProxyConn {
	conns := carriers(t)
	return conns[min(1, len(conns)-1)]
}

// carriers are the connections that the messages cross, as far as those are open yet.
func carriers(t *trial) []*testenv.ProxyConn {
	if !t.op.does.has(reads | sends) {
		return []*testenv.ProxyConn{t.gate}
	}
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

func cutBoth(t *trial) bool {
	for _, conn := range carriers(t) {
		conn.Cut()
	}
	return carryOn(t)
}

// condition breaks something, which stays broken until it is mended.
type condition func(*trial) (mend func())

// during strikes while a condition holds, so with any strike but carryOn it makes two faults at once.
func during(broken condition, strike func(*trial) bool) func(*trial) bool {
	return func(t *trial) bool {
		defer broken(t)()
		return strike(t)
	}
}

func carryOn(t *trial) bool {
	t.gate.Resume()
	t.awaitAnswer()
	return true
}

func destinationGone(t *trial) (mend func()) {
	t.forfeit = int(t.gate.Forwarded(t.gateWay)) / bodySize
	t.far.API(http.MethodDelete, "queues/"+t.far.Vhost+"/"+destination, nil)
	return func() { t.far.Declare(destination, nil) }
}

func managementAway(t *trial) (mend func()) {
	t.management.Refuse(true)
	t.management.CutAll()
	return func() { t.management.Refuse(false) }
}

// stalled stops a connection. What is stuck in it arrives when it is mended.
func stalled(pick func(*trial) *testenv.ProxyConn) condition {
	return func(t *trial) func() {
		conn := pick(t)
		conn.Stall()
		if conn == t.gate {
			t.gate = t.named("commands", 1)[0] // Opening the gate must not end the stall.
		}
		return conn.Resume
	}
}

func killBoth(t *trial) bool {
	t.agent.signal(syscall.SIGKILL)
	_ = t.agent.wait()
	killBroker(t)
	t.startAgent()
	return true
}

func killBroker(t *trial) bool {
	t.killNode()
	t.hangUp()
	t.node.Restart()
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
