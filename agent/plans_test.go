package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// plan makes a dry run and returns the parameters of the real run. They are an object's members, without its braces.
func (c *caller) plan(method, target, parameters string) string {
	c.t.Helper()
	counts := decode[protocol.Counts](c.call(method, target, `{"dry_run":true,`+parameters+`}`).want("200"))
	return fmt.Sprintf(`"plan":%q,%s`, counts.Plan, parameters)
}

func TestPlanOutlivesItsAgentAndRunsOnceOnAnyReplica(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		first, c := agenttest.Start(t, env), newCaller(t, env.AMQPURL, "")
		source, parked := env.Queue("same", "same"), env.Queue()
		planned := c.plan("messages.move", source, `"all":true,"to_queue":"`+parked+`"`)
		first.Stop()
		agenttest.Start(t, env)
		agenttest.Start(t, env)
		env.Publish("", source, testenv.Messages("same", "same", "late")...)

		var ids []string
		for i, more := range []string{`"wait":true`, `"rate":500`, `"force":true,"progress":true`, `"rotate":true,"max_destination_depth":9`} {
			ids = append(ids, c.send("messages.move", source, "{"+planned+","+more+"}"),
				c.send("messages.move", source, "{"+planned+","+more+"}", messageID(fmt.Sprint(i))))
		}

		job := decode[protocol.Accepted](c.call("messages.move", source, "{"+planned+`,"wait":false}`).want("202")).Job
		for _, id := range ids {
			if got := decode[protocol.Counts](c.final(id).want("200")); got.Job != job || got.Removed != 2 {
				t.Errorf("got %+v, want job %s", got, job)
			}
		}
		env.WantBodies(parked, "same", "same")
		env.WantBodiesInAnyOrder(source, "same", "same", "late")
	})
}

func TestPlanIsRefusedForAnyOtherCommandAndNotUsedUpByThat(t *testing.T) {
	env, _, c := start(t)
	source, parked := env.Queue("a", "b"), env.Queue()
	planned := c.plan("messages.move", source, `"limit":1,"to_queue":"`+parked+`"`)
	token, _, _ := strings.Cut(planned, ",")
	stranger := newCaller(t, env.NewUser("", ".*", ".*", ".*").AMQPURL, "")

	stranger.call("messages.move", source, "{"+planned+"}").want("bad_request")
	for _, other := range [][3]string{
		{"messages.copy", source, planned}, {"messages.move", env.Queue("a"), planned},
		{"messages.move", source, planned + `,"vhost":"other"`}, {"messages.move", source, planned + `,"where":"true"`},
		{"messages.move", source, planned + `,"set_headers":{"k":1}`}, {"messages.move", source, planned + `,"dry_run":true`},
		{"messages.move", source, strings.Replace(planned, parked, env.Queue(), 1)}, {"messages.list", source, token},
	} {
		c.call(other[0], other[1], "{"+other[2]+"}").want("bad_request")
	}
	for _, unknown := range []string{"nonsense", strings.Repeat("0", 34)} {
		c.call("messages.delete", source, `{"all":true,"plan":"`+unknown+`"}`).want("plan_expired")
	}

	c.call("messages.move", source, "{"+planned+"}").want("200")
	if jobs := decode[protocol.JobsResult](c.call("jobs.list", "", "")).Jobs; len(jobs) != 1 {
		t.Errorf("got %+v", jobs)
	}
	env.WantBodies(source, "b")
}

func TestPlanOfNothingTakesNothingAndOneOfAPublishRunsOnce(t *testing.T) {
	env, _, c := start(t)
	queue := env.Queue()
	deletion := c.plan("messages.delete", queue, `"all":true`)
	publishing := c.plan("messages.publish", "", `"to_queue":"`+queue+`","messages":[{"body":"shown"}]`)

	c.call("messages.publish", "", "{"+strings.Replace(publishing, "shown", "other", 1)+"}").want("bad_request")
	c.call("messages.publish", "", "{"+publishing+"}").want("200")
	c.call("messages.publish", "", "{"+publishing+"}").want("200")
	c.call("messages.delete", queue, "{"+deletion+"}").want("200")

	env.WantBodies(queue, "shown")
}

func TestWithoutAnAgentAPlanWorksOnceInALaterProcess(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue("same")
	token := newDirect(t, env).call("", "messages.delete", queue, `{"all":true,"dry_run":true}`).Counts.Plan
	env.Publish("", queue, testenv.Messages("same")...)

	planned := `{"all":true,"plan":"` + token + `"}`
	first := newDirect(t, env).call("", "messages.delete", queue, planned).Counts
	again := newDirect(t, env).call("", "messages.delete", queue, planned).Counts

	if first.Removed != 1 || again.Job != first.Job {
		t.Errorf("got %+v, then %+v", first, again)
	}
	env.WantBodies(queue, "same")
}

func TestOneMessageIDWithOtherBytesIsAnotherCommand(t *testing.T) {
	env, _, c := start(t)
	source, parked := env.Queue("a", "b"), env.Queue()
	move := func(value string) reply {
		body := packed(t, map[string]any{"limit": 1, "to_queue": parked, "set_headers": map[string]string{"h": value}})
		return c.call("messages.move", source, body, typed(string(protocol.Msgpack)), messageID("id"))
	}
	move("\xfe").want("200")
	move("\xff").want("bad_request")
	move("\xfe").want("200")
	env.WantBodies(source, "b")
}
