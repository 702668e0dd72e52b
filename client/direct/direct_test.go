package direct

import (
	"context"
	"errors"
	"testing"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func dial(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	c, err := Dial(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func configOf(env *testenv.Env) client.Config {
	return client.Config{URL: env.AMQPURL, ManagementURL: env.ManagementURL}
}

func TestAJobOutlivesItsCallAndCloseSettlesIt(t *testing.T) {
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		c, from, to := dial(t, configOf(env)), env.Queue(), env.Queue()
		env.Fill(from, 500, 0)
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		request := protocol.MoveRequest{Selection: protocol.Selection{All: true}, ToQueue: to, Pacing: protocol.Pacing{Rate: 5}}

		_, err := client.Call(ctx, c, protocol.MessagesMove, from, request, client.OnProgress(func(protocol.Counts) { leave() }))
		testenv.Eventually(t, "the job goes on", func() bool { return env.Depth(to) > 2 })
		c.Close()

		if !errors.Is(err, protocol.CodeCancelled) {
			t.Errorf("the call ended with %v", err)
		}
		env.WaitDepth(from, 500-env.Depth(to))
	})
}

func TestARefusedPageEndsAnExportAndFreesItsQueue(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	c, queue := dial(t, configOf(env)), env.Queue()
	env.Fill(queue, 40, 100<<10)
	pages := 0

	_, err := client.Call(t.Context(), c, protocol.MessagesExport, queue, protocol.ScanRequest{}, client.OnPage(func(protocol.Page) error {
		pages++
		return protocol.Errorf("disk_full", "no room")
	}))

	if !errors.Is(err, protocol.Code("disk_full")) || pages != 1 {
		t.Errorf("got %v after %d pages", err, pages)
	}
	summary, err := client.Call(t.Context(), c, protocol.MessagesSummary, queue, protocol.SummaryRequest{})
	if err != nil || summary.Matched != 40 {
		t.Errorf("the next look found %d messages, %v", summary.Matched, err)
	}
}

func TestTheAPITellsOfAnAgentWhereAMQPWouldNot(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	showsNoAgent := func(tags string) bool {
		login := env.NewUser(tags, "^$", "^$", "^$")
		config := client.Config{URL: login.AMQPURL, ManagementURL: login.ManagementURL}
		return apiShowsNoAgent(t.Context(), dial(t, config), config)
	}

	if !showsNoAgent("management") {
		t.Error("a vhost without an agent was taken to have one")
	}
	if showsNoAgent("") {
		t.Error("a login that the API refuses was sent to work without an agent")
	}
	agenttest.Start(t, env)
	if showsNoAgent("management") {
		t.Error("the agent was overlooked")
	}
}
