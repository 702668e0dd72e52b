package cli

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestPriorityZeroAndOddHeadersSurviveEveryVerb(t *testing.T) {
	t.Parallel()
	const headers, mode, priority = 0x2000, 0x1000, 0x0800
	odd := []string{
		testenv.Short("deep") + testenv.Nested(40),
		testenv.Short("wide") + "A" + testenv.Long(strings.Repeat("V", 9000)),
	}
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		u, witness, path := withAgent(t, env, func(config *agent.Config) { config.HoldMessages = 1 }), env.Witness(), newPath(t)
		route, copies, moved, imported := u.DeadLetters(), u.Queue(), u.Queue(), u.Queue()
		for _, frame := range []string{
			testenv.ContentHeader(headers|mode|priority, testenv.Long(odd[0]+odd[1])+"\x02\x00"),
			testenv.ContentHeader(mode, "\x02"),
			testenv.ContentHeader(mode|priority, "\x02\x00"),
		} {
			witness.Publish(route.Exchange, route.Key, frame)
			witness.Reject(route.Work)
		}
		u.WaitDepth(route.DLQ, 3)

		u.run(exitOK, "export", route.DLQ, path, "--rotate")
		u.run(exitOK, "import", imported, path)
		u.run(exitOK, "copy", route.DLQ, "--to-queue", copies, "--all", "--rotate", "--yes")
		u.run(exitOK, "move", copies, "--to-queue", moved, "--all", "--yes")
		u.run(exitOK, "requeue", route.DLQ, "--all", "--yes")

		for verb, queue := range map[string]string{"import": imported, "copy and move": moved, "requeue": route.Work} {
			var zeros, wholes int
			for range 3 {
				frame := witness.Get(queue)
				if frame[19]&(priority>>8) != 0 && strings.HasSuffix(frame, "\x02\x00\xce") {
					zeros++
				}
				if strings.Contains(frame, odd[0]) && strings.Contains(frame, odd[1]) {
					wholes++
				}
				if strings.Contains(frame, "warrener-amqp") {
					t.Errorf("%s: a marker has reached the broker", verb)
				}
			}
			if zeros != 2 || wholes != 1 {
				t.Errorf("%s: %d messages have priority 0 and %d the odd headers, want 2 and 1", verb, zeros, wholes)
			}
		}
	})
}

func TestPriorityZeroShowsOnlyAmongTheProperties(t *testing.T) {
	u := newUser(t)
	queue, witness := u.Queue(), u.Witness()
	witness.Publish("", queue, testenv.ContentHeader(0x0800, "\x00"))
	witness.Publish("", queue, testenv.ContentHeader(0, ""))

	listed := decoded[protocol.ListResult](u.run(exitOK, "list", queue, "--where", "size(headers) == 0 && properties.priority == 0", "--json")).Messages

	if len(listed) != 2 || !listed[0].Properties.ZeroPriority || listed[1].Properties.ZeroPriority ||
		len(listed[0].Headers) > 0 || listed[0].Checksum != listed[1].Checksum {
		t.Errorf("got %+v", listed)
	}
}

func TestMessagesBehindOversizeHeadersCanBeWorked(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		u := withAgent(t, env)
		route := u.DeadLetters(amqp.Publishing{Headers: amqp.Table{"trace": strings.Repeat("t", 130_900)}}, amqp.Publishing{Body: []byte("behind")})

		u.run(exitOK, "summary", route.DLQ).says(route.Work)
		u.run(exitOK, "requeue", route.DLQ, "--where", `text == "behind"`, "--yes")

		u.WantBodies(route.Work, "behind")
		u.WaitDepth(route.DLQ, 1)
	})
}
