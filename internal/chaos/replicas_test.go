package chaos

import (
	"errors"
	"slices"
	"sync"
	"syscall"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// The second replica starts once the gate has shut, so the work is the first one's.

// handOver ends the replica that has the work, and at once asks the other to go on with it.
func handOver(signal syscall.Signal) func(*trial) bool {
	return func(t *trial) bool {
		victim := t.agent
		t.startAgent()
		victim.signal(signal)
		t.gate.Resume()
		_ = victim.wait()
		if signal == syscall.SIGKILL {
			t.hangUp()
		}
		t.awaitAnswer()
		t.compete()
		return true
	}
}

// cutOff silences every connection of the replica that has the work, until the other has finished that work.
// The first then comes back with all that it had meant to send.
func cutOff(t *trial) bool {
	defer t.startReplica()()
	t.broker.OnAccept((*testenv.ProxyConn).Stall)
	t.broker.StallAll()
	t.hangUp()
	t.awaitAnswer()
	testenv.Eventually(t, "the broker to give the replica up", func() bool { return t.census.count(true).connections == 0 })
	t.repeat()
	t.broker.OnAccept(nil)
	t.broker.ResumeAll()
	return true
}

// race sends the command twice more while the first is at work. The broker gives one to each replica.
func race(t *trial) bool {
	defer t.startReplica()()
	var rivals sync.WaitGroup
	defer rivals.Wait()
	defer t.gate.Resume()
	for range 2 {
		rivals.Go(t.compete)
	}
	testenv.Eventually(t, "three jobs", func() bool {
		list, _ := client.Call(t.Context(), t.client, protocol.JobsList, "", protocol.JobsRequest{})
		return len(list.Jobs) == 3
	})
	return true
}

// startReplica starts an agent whose way to the broker no fault touches.
func (t *trial) startReplica() (stop func()) {
	// Of two settings with one name, the later counts.
	replica := startProcess(t.T, append(slices.Clip(t.settings), "WARRENER_AMQP_URL="+t.env.AMQPURL, "WARRENER_MANAGEMENT_URL="+t.env.ManagementURL))
	replica.awaitReady()
	return func() {
		replica.signal(syscall.SIGTERM)
		t.must(replica.wait())
	}
}

// compete sends the command without waiting for the queue to be free. It may be turned away.
func (t *trial) compete() {
	counts, err := t.send()
	t.Logf("a rival: %+v, %v", counts, err)
	if errors.Is(err, protocol.CodeInternal) {
		t.Error("a rival command met a bug")
	}
}
