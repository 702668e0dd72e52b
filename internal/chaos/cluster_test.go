package chaos

import (
	"fmt"
	"time"
)

// outage is long enough for the other nodes to elect leaders, and for a job to find that its queue has gone quiet.
const outage = 12 * time.Second

func killLeader(t *trial) bool {
	t.killNode()
	t.awaitAnswer()
	t.agent.awaitReady() // with two nodes of three
	t.node.Restart()
	t.freeHeld()
	return true
}

// partition parts the queues' leader from the other nodes, while both sides go on serving their clients.
// Erlang nodes do not talk to one that gives a wrong cookie.
func partition(t *trial) bool {
	eachPeer := func(do string) {
		t.node.Ctl("eval", fmt.Sprintf("[{%s} || N <- ['%s', '%s']].", do, t.peers[0].Node, t.peers[1].Node))
	}
	eachPeer("erlang:set_cookie(N, apart), erlang:disconnect_node(N)")
	t.gate.Resume()
	time.Sleep(outage)
	eachPeer("erlang:set_cookie(N, erlang:get_cookie()), net_adm:ping(N)")
	t.hangUp()
	t.freeHeld()
	return true
}

// loseMajority leaves only the node of the caller and the management API.
func loseMajority(t *trial) bool {
	t.peers[0].Kill()
	t.killNode()
	time.Sleep(outage / 2) // The first restart adds to it.
	t.node.Restart()
	t.peers[0].Restart()
	t.hangUp()
	t.freeHeld()
	return true
}

// freeHeld works round RabbitMQ, which can forget to release what a cancelled consumer held on a node that it lost. A new leader does it.
func (t *trial) freeHeld() {
	t.agent.awaitReady()
	t.recorded()
	for _, peer := range t.peers {
		if state, err := t.env.Channel().QueueDeclarePassive(source, true, false, false, false, nil); err == nil && state.Consumers > 0 {
			t.Log("restarting another node, to free messages that are still held")
			peer.Restart()
			t.agent.awaitReady()
		}
	}
}
