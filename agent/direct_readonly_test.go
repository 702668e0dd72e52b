package agent_test

import (
	"testing"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func directAs(t *testing.T, env *testenv.Env, user testenv.User) direct {
	return newDirect(t, env, func(config *agent.Config) { config.AmqpURL, config.ManagementURL = user.AMQPURL, user.ManagementURL })
}

func TestALoginThatCannotLockLooksButChangesNothing(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue, parked := env.Queue("a", "b"), env.Queue()
	d := directAs(t, env, env.NewUser("management", "", ".*", ".*"))

	if counts := d.call("", "messages.summary", queue, "").Counts; counts.Matched != 2 || !counts.Complete {
		t.Errorf("got %+v", counts)
	}
	d.call(protocol.CodeForbidden, "messages.delete", queue, `{"all":true}`)
	d.call(protocol.CodeForbidden, "messages.move", queue, `{"all":true,"to_queue":"`+parked+`"}`)

	env.WantBodies(queue, "a", "b")
}
