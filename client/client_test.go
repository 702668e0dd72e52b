package client_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

var everything = protocol.Selection{All: true}

func dial(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	c, err := client.Dial(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func wantCode(t *testing.T, err error, code protocol.Code) {
	t.Helper()
	if _, ok := errors.AsType[*protocol.Error](err); !ok || !errors.Is(err, code) {
		t.Fatalf("got %#v, want the code %s", err, code)
	}
}

func TestTheExampleRequeues(t *testing.T) {
	env := testenv.New(t)
	agenttest.Start(t, env)
	route := env.DeadLetters(testenv.Messages("a", "b")...)
	env.Declare("orders.dlq", nil)
	c := dial(t, client.Config{URL: env.AMQPURL})
	if _, err := client.Call(t.Context(), c, protocol.MessagesMove, route.DLQ, protocol.MoveRequest{Selection: everything, ToQueue: "orders.dlq"}); err != nil {
		t.Fatal(err)
	}
	t.Setenv("WARRENER_AMQP_URL", env.AMQPURL)

	Example()

	env.WantBodies(route.Work, "a", "b")
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agenttest.Start(t, env)
	for _, codec := range []protocol.Codec{protocol.JSON, protocol.Msgpack} {
		c := dial(t, client.Config{URL: env.AMQPURL, Codec: codec})
		var calls sync.WaitGroup
		for i := range 6 {
			body := fmt.Sprint("message ", i)
			queue := env.Queue(body)
			calls.Go(func() {
				list, err := client.Call(t.Context(), c, protocol.MessagesList, queue, protocol.ListRequest{})
				if err != nil || len(list.Messages) != 1 || string(list.Messages[0].Body) != body {
					t.Errorf("%s: listing %q gave %+v, %v", codec, body, list.Messages, err)
				}
				if _, err := client.Call(t.Context(), c, protocol.MessagesList, "missing", protocol.ListRequest{}); !errors.Is(err, protocol.CodeQueueNotFound) {
					t.Errorf("%s: a missing queue gave %v", codec, err)
				}
			})
		}
		calls.Wait()
	}
}

func TestACancelledJobReturnsItsExactCounts(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agenttest.Start(t, env)
	for _, codec := range []protocol.Codec{protocol.JSON, protocol.Msgpack} {
		c := dial(t, client.Config{URL: env.AMQPURL, Codec: codec})
		from, to := env.Queue(), env.Queue()
		env.Fill(from, 1000, 0)
		ctx, cancel := context.WithCancel(t.Context())
		request := protocol.MoveRequest{Selection: everything, ToQueue: to, Pacing: protocol.Pacing{Rate: 10}}

		counts, err := client.Call(ctx, c, protocol.MessagesMove, from, request, client.CancelJob(), client.OnProgress(func(so protocol.Counts) {
			if so.Removed > 0 {
				cancel()
			}
		}))

		cancel()
		wantCode(t, err, protocol.CodeCancelled)
		if counts.Removed == 0 {
			t.Fatalf("%s: no partial result: %+v", codec, counts)
		}
		env.WaitDepth(to, counts.Removed)
		env.WaitDepth(from, 1000-counts.Removed)
	}
}

func TestStartNamesAJobThatRunsOn(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	c, queue := agenttest.Start(t, env).Client, env.Queue("a", "b")

	_, err := client.Start(t.Context(), c, protocol.MessagesList, queue, protocol.ListRequest{})
	wantCode(t, err, protocol.CodeBadRequest)
	id, err := client.Start(t.Context(), c, protocol.MessagesDelete, queue, protocol.DeleteRequest{Selection: everything})
	if err != nil {
		t.Fatal(err)
	}

	testenv.Eventually(t, "the job is done", func() bool {
		job, err := client.Call(t.Context(), c, protocol.JobsGet, id, protocol.Scope{})
		return err == nil && job.State == protocol.JobDone && job.Result.Removed == 2
	})
}

func TestTheAPIsRefusalIsAStatusAndTheAgentsAnError(t *testing.T) {
	t.Parallel()
	c := agenttest.Start(t, testenv.New(t)).Client

	status, body, err := c.API(t.Context(), "get", "/vhosts/"+strings.Repeat("x", 250), nil)
	if status != 404 || err != nil || !strings.Contains(string(body), "Not Found") {
		t.Errorf("a long path to nothing gave %d %s, %v", status, body, err)
	}
	if _, _, err := c.API(t.Context(), "GET", "/../x", nil); err == nil {
		t.Error("a path out of /api gave no error")
	}
}

func TestACallAfterALostConnectionDialsAgain(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agenttest.Start(t, env)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	c := dial(t, client.Config{URL: proxy.URL})
	pings := func() bool {
		_, err := client.Call(t.Context(), c, protocol.Ping, "", protocol.Scope{})
		return err == nil
	}
	if !pings() {
		t.Fatal("the first ping failed")
	}

	proxy.CutAll()

	testenv.Eventually(t, "a ping is answered", pings)
}

func TestTheClientLinksNeitherCELNorRedis(t *testing.T) {
	t.Parallel()
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(imports), "amqp091") {
		t.Fatalf("go list: %v", err)
	}
	for _, heavy := range []string{"cel.dev", "github.com/redis", "prometheus"} {
		if strings.Contains(string(imports), heavy) {
			t.Errorf("the client links %s", heavy)
		}
	}
}
