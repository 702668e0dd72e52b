package cli

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/doctor"
	"github.com/warrener/warrener/internal/testenv"
)

// runWith runs the command line with these settings, and fails the test unless it exits with the code.
func runWith(t *testing.T, settings client.Config, code int, args ...string) outcome {
	t.Helper()
	var out, errs bytes.Buffer
	if got := Main(t.Context(), args, Options{Stdin: strings.NewReader(""), Stdout: &out, Stderr: &errs, Config: &settings}); got != code {
		t.Fatalf("%q: the exit code is %d, not %d\n%s%s", args, got, code, &out, &errs)
	}
	return outcome{t: t, stdout: out.String(), stderr: errs.String()}
}

func administratorOf(env *testenv.Env) client.Config {
	return client.Config{URL: env.AMQPURL, ManagementURL: env.ManagementURL}
}

// warningsOf gives the warnings of a doctor that finds Warrener working, and the queues that they are about.
func warningsOf(t *testing.T, settings client.Config) (warnings []shownFinding, queues []string) {
	t.Helper()
	for _, finding := range decoded[struct{ Findings []shownFinding }](runWith(t, settings, exitOK, "doctor", "--json")).Findings {
		if finding.Level != doctor.OK {
			warnings, queues = append(warnings, finding), append(queues, finding.Queue)
		}
	}
	slices.Sort(queues)
	return warnings, queues
}

// deadLettersTo declares a queue whose dead letters go straight to another.
func deadLettersTo(env *testenv.Env, queue, target string, more amqp.Table) {
	arguments := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": target}
	maps.Copy(arguments, more)
	env.Declare(queue, arguments)
}

func TestDoctorWarnsOfWhatLosesDeadLettersAndOfNothingElse(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	const dlx, ttl = "x-dead-letter-exchange", "x-message-ttl"
	resting := func(name string, arguments amqp.Table) {
		env.Declare(name, arguments)
		deadLettersTo(env, "into-"+name, name, nil)
	}
	// These are sound.
	env.DeadLetters()
	env.Declare("cache", amqp.Table{ttl: 1000, "x-max-length": 5})
	deadLettersTo(env, "retried", "waiting", nil)
	deadLettersTo(env, "waiting", "retried", amqp.Table{ttl: 1000})
	env.Declare("scheduled", amqp.Table{"x-max-length": 5})
	deadLettersTo(env, "delay", "scheduled", amqp.Table{ttl: 1000})
	if _, err := env.Channel().Consume("scheduled", "", false, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	alternate := env.Exchange(amqp.ExchangeFanout, nil)
	env.Bind(env.Queue(), alternate, "", nil)
	env.Declare("by-alternate", amqp.Table{dlx: env.Exchange(amqp.ExchangeDirect, amqp.Table{"alternate-exchange": alternate})})
	resting("outranked", nil)
	env.Policy("low", "^outranked$", map[string]any{"message-ttl": 1000})
	env.API(http.MethodPut, "policies/"+env.Vhost+"/high",
		map[string]any{"pattern": "^outranked$", "priority": 1, "definition": map[string]any{"overflow": "drop-head"}})
	// These are not.
	resting("ttl", amqp.Table{ttl: 60_000})
	resting("bytes", nil)
	env.OperatorPolicy("bytes", "^bytes$", map[string]any{"max-length-bytes": 1000})
	resting("quorum", amqp.Table{amqp.QueueTypeArg: testenv.Quorum})
	resting("loop", amqp.Table{ttl: 60_000, dlx: "", "x-dead-letter-routing-key": "loop"})
	resting("stream", amqp.Table{amqp.QueueTypeArg: "stream"})
	deadLettersTo(env, "no-queue", "absent", nil)
	env.Declare("no-binding", amqp.Table{dlx: env.Exchange(amqp.ExchangeTopic, nil)})
	route := env.DeadLetters()
	env.Bind(route.Work, route.Exchange, "order.cancelled", nil)
	want := []string{"bytes", "loop", "no-binding", "no-queue", "quorum", "ttl", route.Work}
	if env.Major() < 4 { // There is no default delivery limit.
		want = slices.DeleteFunc(want, func(name string) bool { return name == "quorum" })
	}
	if !env.AtLeast(3, 12) {
		want = append(want, "stream")
	}
	slices.Sort(want)

	warnings, queues := warningsOf(t, administratorOf(env))

	if diff := cmp.Diff(want, queues); diff != "" {
		t.Errorf("%s\n%+v", diff, warnings)
	}
	reader := env.NewUser("management", "", "", ".*")
	runWith(t, client.Config{URL: reader.AMQPURL, ManagementURL: reader.ManagementURL}, exitOK, "doctor").
		says("can look but change no queue", `operator policy "bytes"`, `routes the key "order.cancelled" to no queue`, "rabbitmqctl set_permissions")
}

func TestDoctorWarnsOfARejectingQueueOnceItIsFull(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	atLeastOnce := amqp.Table{amqp.QueueTypeArg: testenv.Quorum, "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish"}
	holdingTwo := func(name string, limit, source amqp.Table) {
		env.Declare(name, limit)
		deadLettersTo(env, "into-"+name, name, source)
		env.Publish("", name, testenv.Messages("a", "b")...)
	}
	rejectingPast := func(length int) amqp.Table { return amqp.Table{"x-max-length": length, "x-overflow": "reject-publish"} }
	holdingTwo("roomy", rejectingPast(3), nil)
	holdingTwo("kept-at-the-source", rejectingPast(2), atLeastOnce)
	holdingTwo("by-argument", rejectingPast(2), nil)
	holdingTwo("by-policy", nil, nil)
	env.Policy("bound", "^by-policy$", map[string]any{"max-length": 2, "overflow": "reject-publish"})

	warnings, queues := warningsOf(t, administratorOf(env))

	if !slices.Equal(queues, []string{"by-argument", "by-policy"}) {
		t.Fatalf("got %+v", warnings)
	}
	if byArgument := warnings[0]; !strings.Contains(byArgument.Message, `dead letters of "into-by-argument"`) || byArgument.Lines != nil {
		t.Errorf("got %+v", byArgument)
	}
	if mend := strings.Join(warnings[1].Lines, "\n"); !strings.Contains(mend, "set_policy") || strings.Contains(mend, "max-length") {
		t.Errorf("the mend is %q", mend)
	}
}

func TestDoctorFailsOnlyWhereWarrenerCannotWork(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	untagged := env.NewUser("", ".*", ".*", ".*")
	wrongPassword := strings.Replace(untagged.AMQPURL, untagged.Password, "hunter2", 1)

	runWith(t, client.Config{URL: "nowhere"}, exitUsage, "doctor").says("settings", "WARRENER_AMQP_URL")
	runWith(t, client.Config{URL: wrongPassword, ManagementURL: env.ManagementURL}, exitUnavailable, "doctor").says("refused the login")
	runWith(t, client.Config{URL: env.AMQPURL, ManagementURL: untagged.ManagementURL}, exitUnavailable, "doctor").
		says("rabbitmqctl set_user_tags -- " + untagged.Name + " management")
	runWith(t, administratorOf(env), exitOK, "doctor").says("none is set up")
	running := agenttest.Start(t, env)
	runWith(t, administratorOf(env), exitOK, "doctor").says("answers, with version")
	running.Stop()
	runWith(t, administratorOf(env), exitOK, "doctor").says("warning  agent: no agent is running")
}

func TestDoctorDoesNotPassAnAgentThatOnlyAnswersPings(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*agent.Config){
		"but cannot work: the management API": func(config *agent.Config) { config.ManagementURL += "/wrong" },
		"but lacks a journal":                 func(config *agent.Config) { config.Journal = "memory" },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			env := testenv.New(t)
			agenttest.Launch(t, env, change)

			testenv.Eventually(t, "the warning", func() bool {
				warnings, _ := warningsOf(t, administratorOf(env))
				return len(warnings) == 1 && strings.Contains(warnings[0].Message, want)
			})
		})
	}
}
