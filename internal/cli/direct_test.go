package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// withoutAgent is a user in a vhost where no agent was ever set up.
func withoutAgent(t *testing.T, env *testenv.Env) user {
	return user{Env: env, t: t, url: env.AMQPURL, management: env.ManagementURL, home: t.TempDir()}
}

func (u user) as(login testenv.User) user {
	u.url, u.management = login.AMQPURL, login.ManagementURL
	return u
}

// types runs the real binary, so that each command is a process of its own. It fails the test unless that exits with the code.
func (u user) types(code int, args string) outcome {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	command := u.bash("exec warrener " + args)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState.ExitCode() != code {
		u.t.Fatalf("warrener %s: %v, want the exit code %d\n%.2000s%s", args, err, code, &stdout, &stderr)
	}
	return outcome{u.t, stdout.String(), stderr.String()}
}

// definitions lists all that is durable in the vhost, but for the exchanges that lead to one queue.
func definitions(t *testing.T, env *testenv.Env) (all []string) {
	var vhost struct{ Queues, Exchanges, Bindings, Policies, Parameters []json.RawMessage }
	if err := json.Unmarshal(env.API(http.MethodGet, "definitions/"+env.Vhost, nil), &vhost); err != nil {
		t.Fatal(err)
	}
	for _, definition := range slices.Concat(vhost.Queues, vhost.Exchanges, vhost.Bindings, vhost.Policies, vhost.Parameters) {
		if !bytes.Contains(definition, []byte(`"`+protocol.DefaultNames.To(""))) {
			all = append(all, string(definition))
		}
	}
	slices.Sort(all)
	return all
}

func TestWithoutAnAgentAReaderSummarisesAnOperatorRequeuesAndNothingIsLeftBehind(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		route := env.DeadLetters(testenv.Messages("a", "b", "c")...)
		reader := withoutAgent(t, env).as(env.NewUser("management", "^$", "^$", ".*"))
		operator := reader.as(env.NewUser("management", ".*", ".*", ".*"))
		if env.QueueType == testenv.Quorum && env.Major() >= 4 {
			// The default limit makes a look at a quorum queue need a write, to rotate what nears that limit.
			env.Policy("no-limit", "^"+route.DLQ+"$", map[string]any{"delivery-limit": -1})
		}
		before := definitions(t, env)

		reader.types(exitOK, "summary "+route.DLQ).says("3 messages", route.Work, "rejected")
		reader.types(exitDenied, "requeue "+route.DLQ+" --all --yes")
		term := operator.onTerminal("requeue " + route.DLQ + " --all")
		term.await(`Requeue 3 messages .*\[y/N\]`)
		term.pressAndExit("y\n", exitOK)

		env.WantBodiesInAnyOrder(route.Work, "a", "b", "c")
		env.WantBodies(route.DLQ)
		if diff := cmp.Diff(before, definitions(t, env)); diff != "" || len(before) == 0 {
			t.Errorf("the %d definitions changed:\n%s", len(before), diff)
		}
	})
}

func TestEveryVerbOnAQueueWorksWithoutAnAgent(t *testing.T) {
	t.Parallel()
	u := withoutAgent(t, testenv.New(t))
	queue, other, path := u.Queue("a", "b", "c", "d"), u.Queue(), newPath(t)

	for _, step := range [][2]string{
		{"queues --vhost " + u.Vhost, queue}, {"exchanges --vhost " + u.Vhost, "amq.topic"}, {"explain '' --routing-key " + queue, queue},
		{"api GET /queues/" + u.Vhost + "/" + queue, `"durable": true`}, {"list " + queue, "4 of 4 messages"},
		{"copy " + queue + " --limit 1 --to-queue " + other, "Copied 1"}, {"move " + queue + " --limit 1 --yes --to-queue " + other, "Moved 1"},
		{"export " + queue + " " + path + " --limit 1 --remove --yes", "Removed 1"}, {"import " + other + " " + path, "Imported 1"},
		{"publish --body e --to-queue " + other, "Published 1"},
	} {
		u.types(exitOK, step[0]).says(step[1])
	}
	plan := u.types(exitOK, "delete "+queue+" --limit 1 --dry-run").plan()
	for range 2 {
		u.types(exitOK, "delete "+queue+" --limit 1 --plan "+plan).says("Deleted 1 of 2")
	}

	u.WantBodies(queue, "d")
	u.WantBodies(other, "a", "a", "b", "e")
}

func TestTheConsoleWorksWithoutAnAgent(t *testing.T) {
	t.Parallel()
	u := withoutAgent(t, testenv.New(t))
	queue := u.Queue("in plain sight")
	term := u.onTerminal("console --listen 127.0.0.1:0")
	address := strings.Replace(term.await(`(http://\S+)\s`), "/?", "/queue?name="+queue+"&", 1)
	jar, _ := cookiejar.New(nil) // it has no way to fail
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)

	var page []byte
	testenv.Eventually(t, "the queue has been read", func() bool {
		response, err := (&http.Client{Jar: jar}).Do(request.Clone(t.Context()))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		page, _ = io.ReadAll(response.Body)
		return !strings.Contains(string(page), "data-reading")
	})

	outcome{t: t, stdout: string(page)}.says("in plain sight", "no agent")
	term.pressAndExit(ctrlC, exitOK)
}

func TestWhatNeedsAnAgentSaysSo(t *testing.T) {
	t.Parallel()
	u := withoutAgent(t, testenv.New(t))
	queue := u.Queue("a")

	for _, args := range []string{"ping", "ping --direct", "jobs list", "ship status", "jobs", "jobs --state running", "rules", "ship"} {
		u.run(exitUnavailable, strings.Fields(args)...).says("no agent is running", "only an agent answers")
	}
	u.types(exitUnavailable, "jobs list --direct").says("--direct has no effect")
	u.run(exitUnavailable, "list", queue, "--agent").says("another vhost", "--vhost")
	u.run(exitUsage, "list", queue, "--agent", "--direct")
	u.types(exitUsage, "delete "+queue+" --all --yes --no-wait").says("--no-wait needs an agent")
	developer := u.as(u.NewUser("", ".*", ".*", ".*"))
	developer.types(exitUnavailable, "list "+queue).says("management", "add --vhost "+u.Vhost)

	u.WantBodies(queue, "a")
}

func TestAnAgentThatIsDownOrOutOfReachIsNotWorkedAroundUnasked(t *testing.T) {
	t.Parallel()
	u := withoutAgent(t, testenv.New(t))
	agent, queue := agenttest.Start(t, u.Env), u.Queue("a")
	reader := u.as(u.NewUser("management", "^$", "^$", "^"+queue+"$"))

	reader.types(exitDenied, "list "+queue).says("warrener.control", "--direct")
	reader.types(exitOK, "summary "+queue+" --direct").says("1 message")
	agent.Stop()
	u.types(exitUnavailable, "delete "+queue+" --all --yes").says("no agent is running", "--direct")
	u.WaitDepth(queue, 1)
	u.types(exitOK, "delete "+queue+" --all --yes --direct")

	u.WantBodies(queue)
}

// slowMove has moved some of 900 messages when it returns, and would take minutes for the rest.
func (u user) slowMove(from, to, flags string) *terminal {
	u.Fill(from, 900, 0)
	term := u.onTerminal("move " + from + " --all --to-queue " + to + " --rate 5 --yes " + flags)
	term.await(`[1-9]\d*/900, .*msg/s\) \[\w+:\w+\]`) // the bar, with the rate and the time left
	return term
}

func (u user) wantSettled(term *terminal, from, to string) {
	u.t.Helper()
	moved, _ := strconv.Atoi(term.await(`Moved (\d+) of 900`))
	u.WantBodies(to, numbered(0, moved)...)
	u.WantBodiesInAnyOrder(from, numbered(moved, 900)...)
}

func TestAHangupSettlesDirectWork(t *testing.T) {
	t.Parallel()
	u := withoutAgent(t, testenv.New(t))
	from, to := u.Queue(), u.Queue()
	term := u.slowMove(from, to, "")

	if err := term.command.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	term.pressAndExit("", exitCancelled)

	u.wantSettled(term, from, to)
}

// wantExcluded takes the ten seconds for which a command waits for its turn.
func wantExcluded(holder, waiter user, queues *testenv.Env) {
	holder.Env = queues
	from, to := queues.Queue(), queues.Queue()
	term := holder.slowMove(from, to, "--vhost "+queues.Vhost)

	waiter.types(exitConflict, "delete "+from+" --all --yes --json --vhost "+queues.Vhost).says(string(protocol.CodeQueueBusy))
	term.pressAndExit(ctrlC, exitCancelled)

	holder.wantSettled(term, from, to)
}

func TestADirectRunKeepsOutAnAgentOfAnotherVhostAndCtrlCSettlesIt(t *testing.T) {
	agent, direct := newUser(t), withoutAgent(t, testenv.New(t))
	wantExcluded(direct, agent, direct.Env)
}

func TestAnAgentOfAnotherVhostKeepsOutADirectRunAndCtrlCCancelsItsJob(t *testing.T) {
	agent, direct := newUser(t), withoutAgent(t, testenv.New(t))
	wantExcluded(agent, direct, direct.Env)
	agent.run(exitOK, "jobs", "list", "--state", "cancelled", "--vhost", direct.Vhost).says("move")
}

func TestANamedBrokerIsUsedNamedInTheQuestionAndKeptInCommandsToPaste(t *testing.T) {
	t.Parallel()
	u, staging := withoutAgent(t, testenv.New(t)), testenv.New(t)
	u.configFile = filepath.Join(u.home, "brokers.yaml")
	text := fmt.Sprintf("brokers:\n  staging: {amqp_url: %q, management_url: %q}\n", staging.AMQPURL, staging.ManagementURL)
	if err := os.WriteFile(u.configFile, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, env := range []*testenv.Env{u.Env, staging} {
		env.Declare("work", nil)
		env.Declare("dlq", nil)
		env.Publish("", "dlq", failed(env.Vhost, "work", "timeout"))
	}

	u.types(exitUsage, "summary dlq --broker stage").says("staging")
	u.types(exitUsage, "summary dlq --broker ''").says("not empty")
	_, pasted, _ := strings.Cut(u.types(exitOK, "summary dlq --broker staging").stdout, "warrener ")
	term := u.onTerminal(pasted)
	term.await(`in vhost ` + staging.Vhost + ` on staging \(\S+\)\? \[y/N\]`)
	term.pressAndExit("y\n", exitOK)

	staging.WantBodies("work", staging.Vhost)
	u.WantBodies("dlq", u.Vhost)
}
