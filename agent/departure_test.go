package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestLookStopsWhenItsCallerHasGoneAndAJobGoesOn(t *testing.T) {
	env, a, c := start(t)
	// The filter makes a look at this many messages take many seconds.
	const messages = 4000
	hundred := "[" + strings.Repeat("1,", 99) + "1]"
	costly := fmt.Sprintf(`"where":"%s.exists(a, %[1]s.exists(b, a + b + size < 0))"`, hundred)
	queue := env.Queue()
	env.Fill(queue, messages, 1)

	for i, look := range []struct{ inbox, progress string }{{directReply, "true"}, {directReply, "false"}, {"", "false"}, {env.Queue(), "true"}} {
		leaving := newCaller(t, env.AMQPURL, look.inbox)
		id := leaving.send("messages.summary", queue, "{"+costly+`,"progress":`+look.progress+"}")
		testenv.Eventually(t, "the look to begin", func() bool { return env.Depth(queue) < messages })
		if look.progress == "true" { // by the fourth report the agent has seen the reply queue's consumer
			for range 4 {
				leaving.next(id).want("102")
			}
		}
		must(t, leaving.conn.Close())

		waitMetric(t, a, fmt.Sprintf(`warrener_commands_total{code="409",method="messages.summary"} %d`, i+1))
		env.WaitDepth(queue, messages)
	}
	c.call("messages.list", queue, "").want("200")

	leaving, destination := newCaller(t, env.AMQPURL, directReply), env.Queue()
	_, job := leaving.slowMove(env.Queue("a", "b"), destination)
	must(t, leaving.conn.Close())
	c.slowLook(queue, costly)
	env.Reject(destination, 1)
	testenv.Eventually(t, "the job to be done", func() bool { return c.job(job).State == protocol.JobDone })
}

// slowLook shows that a look whose caller stays outlasts the checks on that caller.
func (c *caller) slowLook(queue, costly string) {
	id := c.send("messages.summary", queue, "{"+costly+`,"progress":true}`)
	for range 6 {
		c.next(id).want("102")
	}
}
