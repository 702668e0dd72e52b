package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// python is the one that sees Debian's python3-pika.
const python = "/usr/bin/python3"

func example(t *testing.T, env *testenv.Env, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(command.Environ(),
		"WARRENER_AMQP_URL="+env.AMQPURL, "WARRENER_MANAGEMENT_URL="+env.ManagementURL, "VHOST="+env.Vhost)
	command.Stderr = t.Output()
	return command
}

func wantOutput(t *testing.T, command *exec.Cmd, want ...string) {
	t.Helper()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	for _, part := range want {
		if !strings.Contains(string(output), part) {
			t.Errorf("%s did not print %q:\n%s", command, part, output)
		}
	}
}

// follow starts a script that does not end, and returns a check of its next line.
func follow(t *testing.T, watcher *exec.Cmd) (wantLine func(string)) {
	stdout, err := watcher.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := watcher.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = watcher.Wait() }) // the test's end kills it
	lines := bufio.NewScanner(stdout)
	return func(want string) {
		t.Helper()
		lines.Scan()
		if lines.Text() != want {
			t.Fatalf("the script printed %q, want %q", lines.Text(), want)
		}
	}
}

// withOneExpired makes the dead letters a and b, which were rejected, and late, which expired.
func withOneExpired(env *testenv.Env) testenv.DeadLetterRoute {
	route := env.DeadLetters(testenv.Messages("a", "b")...)
	env.Publish(route.Exchange, route.Key, amqp.Publishing{Body: []byte("late"), Expiration: "1"})
	env.WaitDepth(route.DLQ, 3)
	return route
}

func TestPythonListsMovesAndRequeues(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		agenttest.Start(t, env)
		route, parking := withOneExpired(env), env.Queue()

		wantOutput(t, example(t, env, python, "../examples/python/dead_letters.py", route.DLQ, parking),
			"rejected 'a'", "expired 'late'", "parked 1", "requeued 2")

		env.WantBodies(parking, "late")
		env.WantBodiesInAnyOrder(route.Work, "a", "b")
		env.WantBodies(route.DLQ)
	})
}

func TestNodeRequeuesTheLargestGroup(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		agenttest.Start(t, env)
		route := withOneExpired(env)

		wantOutput(t, example(t, env, "node", "../examples/node/requeue-largest-group.js", route.DLQ), `origin.reason == "expired"`, "requeued 2")

		env.WantBodiesInAnyOrder(route.Work, "a", "b")
		env.WantBodies(route.DLQ, "late")
	})
}

func TestNodeSendsTheNextCommandWhenAJobIsDone(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	running := agenttest.Start(t, env)
	hopeless := amqp.Publishing{Body: []byte("hopeless"), Headers: amqp.Table{protocol.HeaderRequeueCount: int32(3)}}
	route, parking := env.DeadLetters(append(testenv.Messages("a", "b"), hopeless)...), env.Queue()

	wantLine := follow(t, example(t, env, "node", "../examples/node/park-after-requeue.js", route.DLQ, parking))

	wantLine("waiting for requeues")
	request := protocol.RequeueRequest{Selection: protocol.Selection{Where: `text == "a"`}}
	if _, err := client.Call(t.Context(), running.Client, protocol.MessagesRequeue, route.DLQ, request); err != nil {
		t.Fatal(err)
	}
	wantLine("parked 1")

	env.WantBodies(parking, "hopeless")
	env.WantBodies(route.DLQ, "b")
}

func TestNodeReportsANewKindOfDeadLetter(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	route := env.DeadLetters()
	running := agenttest.Start(t, env, func(config *agent.Config) {
		config.ConfigFile = write(t, "config.yaml", "watch: [{queues: "+route.DLQ+", every: 1s}]")
	})
	wantLine := follow(t, example(t, env, "node", "../examples/node/report-new-kinds.js"))
	wantLine("waiting for new kinds")
	testenv.Eventually(t, "the watch to begin", func() bool {
		return strings.Contains(run(t, nil, "curl", "-s", running.HTTPURL+"/metrics"), "warrener_dead_letters{")
	})

	env.Publish(route.Exchange, route.Key, amqp.Publishing{Body: []byte("order 7"), Headers: amqp.Table{"x-error": "unknown currency"}})
	env.Reject(route.Work, 1)

	wantLine(route.DLQ + ": 1 rejected in " + route.Work + `: "unknown currency", such as "order 7"`)
	env.WantBodies(route.DLQ, "order 7")
}

func TestTheShellRequeuesAndFailsOnAnError(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agenttest.Start(t, env)
	route := env.DeadLetters(testenv.Messages("a", "b")...)

	output, err := example(t, env, "../examples/shell/call.sh", "messages.requeue", route.DLQ, `{"where": "origin.queu == 1"}`).Output()
	var failure protocol.Failure[protocol.Counts]
	if err == nil || json.Unmarshal(output, &failure) != nil || failure.Error == nil || !errors.Is(failure.Error, protocol.CodeBadFilter) {
		t.Errorf("a bad filter gave %v and %s", err, output)
	}

	wantOutput(t, example(t, env, "../examples/shell/call.sh", "messages.requeue", route.DLQ, `{"where": "text == 'b'"}`), `"removed":1`)
	env.WantBodies(route.Work, "b")
	env.WantBodies(route.DLQ, "a")
}
