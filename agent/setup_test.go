package agent_test

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// wantRefusal runs an agent that must end by itself, with an error that has these words.
func wantRefusal(t *testing.T, config agent.Config, words string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	if err := agent.Run(ctx, config, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func TestAgentOfAnotherUserRefusesToJoinButMayTakeOver(t *testing.T) {
	env, first, c := start(t)
	stranger := agenttest.Config(t, env)
	stranger.AmqpURL = env.NewUser("management", ".*", ".*", ".*").AMQPURL

	wantRefusal(t, stranger, "another RabbitMQ user")

	for range 4 {
		c.call("ping", "", "").want("200")
	}
	first.Stop()
	// This is what a crash of the broker leaves behind.
	testenv.Eventually(t, "the replicas' queue to go", func() bool {
		_, err := env.Channel().QueueDeclare(protocol.DefaultNames.Replicas(), true, true, false, false, amqp.Table{"x-max-length-bytes": 1})
		return err == nil
	})
	agenttest.Start(t, env, func(config *agent.Config) { *config = stranger })
}

func TestAgentIsNotReadyWithoutItsManagementAPIAndSaysWhy(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	api := testenv.NewProxy(t, env.ManagementURL)
	api.Refuse(true)
	a := agenttest.Launch(t, env, func(config *agent.Config) { config.ManagementURL = api.URL })

	testenv.Eventually(t, "the cause", func() bool {
		status, page := get(t, http.DefaultClient, a.HTTPURL+"/-/ready")
		return status == http.StatusServiceUnavailable && strings.Contains(page, "WARRENER_MANAGEMENT_URL")
	})
	api.Refuse(false)
	testenv.Eventually(t, "readiness", a.Ready)
}

func TestWithoutStreamsOneReplicaWorksAndSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	user := env.NewUser("management", `^warrener\.(control|commands|events|(lock|trash|to)\..*)$`, ".*", ".*")
	asUser := func(config *agent.Config) { config.AmqpURL, config.Grants = user.AMQPURL, env.User+":admin" }
	active, standby := agenttest.Start(t, env, asUser), agenttest.Start(t, env, asUser)
	c, queue := newCaller(t, env.AMQPURL, ""), env.Queue("a", "b", "c")
	used, unused := c.plan("messages.delete", queue, `"limit":1`), c.plan("messages.delete", queue, `"all":true`)

	for range 4 {
		c.job(decode[protocol.Counts](c.call("messages.delete", queue, "{"+used+"}").want("200")).Job)
	}
	lacks := decode[protocol.PingResult](c.call("ping", "", "")).Lacks
	if len(lacks) != 1 || !strings.Contains(lacks[0], "journal") || !strings.Contains(standby.Log(), "without a journal") {
		t.Errorf("got %q", lacks)
	}
	active.Stop()

	c.call("messages.delete", queue, "{"+used+"}").want("plan_expired")
	c.call("messages.delete", queue, "{"+unused+"}").want("plan_expired")
	env.WantBodies(queue, "b", "c")
}
