package chaos

import (
	"syscall"
	"time"

	"github.com/warrener/warrener/internal/testenv"
)

// footprint is what an agent holds.
type footprint struct{ goroutines, connections, channels, abandonedChannels, heldMessages int }

func (f footprint) within(limit footprint) bool {
	return f.goroutines <= limit.goroutines && f.connections <= limit.connections && f.channels <= limit.channels &&
		f.abandonedChannels+f.heldMessages == 0
}

func (t *trial) footprint() footprint {
	f := t.census.count(false)
	f.goroutines, f.heldMessages = t.agent.metric("go_goroutines"), t.agent.metric("warrener_held_messages")
	return f
}

// awaitRelease waits until the broker has dropped the operation's channels, and put back what they held.
func (t *trial) awaitRelease() {
	testenv.Eventually(t, "the operation's channels to close", func() bool {
		open := t.census.count(true)
		return open.channels <= open.connections // each keeps one for counting
	})
	before := -1
	testenv.Eventually(t, "the source to come to rest", func() bool {
		time.Sleep(100 * time.Millisecond)
		channel := t.env.Channel()
		defer channel.Close()
		state, err := channel.QueueDeclarePassive(source, true, false, false, false, nil)
		still := err == nil && state.Consumers == 0 && state.Messages == before
		before = state.Messages
		return still && state.Messages >= t.leastInSource()
	})
}

// leastInSource is how many messages the source has again, at least, once nothing is held.
func (t *trial) leastInSource() int {
	switch does := t.op.does; {
	case !does.has(reads):
		return 0
	case !does.has(removes):
		return t.messages
	case does.has(sends) && t.forfeit == 0:
		return t.messages - t.far.Depth(destination)
	}
	return t.messages - (t.messages+t.op.every-1)/t.op.every
}

// awaitIdle waits until no job is running, and the connections that the agent keeps for the next have expired.
func (t *trial) awaitIdle() {
	t.recorded()
	testenv.Eventually(t, "the operations' connections to close", func() bool { return t.census.count(true).connections == 0 })
}

// rest is the footprint of an agent that has done its work, once that stands still.
func (t *trial) rest() (f footprint) {
	t.awaitIdle()
	testenv.Eventually(t, "the agent to come to rest", func() bool {
		before := f
		time.Sleep(400 * time.Millisecond)
		f = t.footprint()
		return f == before && len(t.management.Conns()) == 0
	})
	return f
}

func (t *trial) wantNoLeak(atRest footprint) {
	t.awaitIdle()
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(500 * time.Millisecond) {
		f := t.footprint()
		if f.within(atRest) {
			return
		}
		if time.Now().After(deadline) {
			t.agent.signal(syscall.SIGQUIT) // it prints its goroutines
			_ = t.agent.wait()
			t.Fatalf("the agent holds %+v, and without a fault %+v\n%s", f, atRest, t.agent.log())
		}
	}
}
