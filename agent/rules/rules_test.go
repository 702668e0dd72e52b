package rules_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// rig has the queues work, dlq and parked, and one rule called r on dlq.
type rig struct {
	*testenv.Env
	t    *testing.T
	file string

	mutex    sync.Mutex
	attempts map[string][]time.Time // by body
}

func newRig(t *testing.T, env *testenv.Env, rule string) *rig {
	r := &rig{Env: env, t: t, attempts: map[string][]time.Time{}}
	env.Declare("work", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"})
	env.Declare("dlq", nil)
	env.Declare("parked", nil)
	r.configure(rule)
	return r
}

func (r *rig) configure(rule string) {
	r.file = filepath.Join(r.t.TempDir(), "config.yaml")
	if err := os.WriteFile(r.file, []byte("rules: [{name: r, queues: ^dlq$, every: 1s, "+rule+"}]"), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start(changes ...func(*agent.Config)) *agenttest.Agent {
	return agenttest.Start(r.t, r.Env, append(changes, func(config *agent.Config) { config.ConfigFile = r.file })...)
}

// consume rejects each message that it does not handle.
func (r *rig) consume(handles func(body string, attempt int) bool) {
	deliveries, err := r.Channel().Consume("work", "", false, false, false, false, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	go func() {
		for d := range deliveries {
			body := string(d.Body)
			r.mutex.Lock()
			r.attempts[body] = append(r.attempts[body], time.Now())
			attempt := len(r.attempts[body])
			r.mutex.Unlock()
			if handles(body, attempt) {
				_ = d.Ack(false)
			} else {
				_ = d.Reject(false)
			}
		}
	}()
}

func (r *rig) attemptsOf(body string) []time.Time {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.attempts[body]
}

func (r *rig) fail(n int) {
	for i := range n {
		r.Publish("", "work", amqp.Publishing{Body: fmt.Append(nil, i)})
	}
}

func call[Req, Res any](t *testing.T, a *agenttest.Agent, method protocol.Method[Req, Res], target string, request Req) Res {
	t.Helper()
	result, err := client.Call(t.Context(), a.Client, method, target, request)
	if err != nil {
		t.Fatalf("%s: %v", method.Name, err)
	}
	return result
}

func awaitRule(t *testing.T, a *agenttest.Agent, what string, holds func(protocol.Rule) bool) (rule protocol.Rule) {
	t.Helper()
	testenv.Eventually(t, "the rule to "+what, func() bool {
		time.Sleep(50 * time.Millisecond)
		rule = call(t, a, protocol.RulesList, "", protocol.Scope{}).Rules[0]
		return holds(rule)
	})
	return rule
}

func TestARuleHealsWhatPassesAndParksWhatLasts(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		r := newRig(t, env, "retry: [1s, 2s], move_to: parked")
		a := r.start()
		r.consume(func(body string, attempt int) bool { return body == "0" && attempt == 2 })
		r.fail(2)
		r.Publish("", "dlq", amqp.Publishing{Body: []byte("has no origin")})

		r.WaitDepth("parked", 1)

		healed, parked := r.attemptsOf("0"), r.attemptsOf("1")
		if len(healed) != 2 || len(parked) != 3 || parked[1].Sub(parked[0]) < time.Second || parked[2].Sub(parked[1]) < 2*time.Second {
			t.Errorf("the attempts were at %v and %v", healed, parked)
		}
		a.AwaitMetric(t, `warrener_rule_messages_total{action="requeue",rule="r"} 3`)
		rule := awaitRule(t, a, "have nothing due", func(rule protocol.Rule) bool { return rule.NextRun == nil && rule.Waiting == 0 })
		job := call(t, a, protocol.JobsGet, rule.LastJob, protocol.Scope{})
		if rule.Skipped[protocol.SkippedNoOrigin] != 1 || rule.State != protocol.RuleActive || job.Caller != "rule:r" || job.ToQueue != "parked" {
			t.Errorf("got %+v and %+v", rule, job)
		}
	})
}

func TestAPauseOutlivesItsReplicaAndAPersonCanStillRunTheRule(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t), "move_to: parked, rate: 10")
	first := r.start()
	call(t, first, protocol.RulesPause, " R ", protocol.RulePauseRequest{Reason: "not now"})
	first.Stop()
	r.Publish("", "dlq", testenv.Messages("a", "b", "c", "d")...)
	second := r.start()

	paused := awaitRule(t, second, "see the messages", func(rule protocol.Rule) bool { return rule.Waiting == 4 })
	dry := call(t, second, protocol.RulesRun, "r", protocol.RuleRunRequest{DryRun: true})
	r.WaitDepth("dlq", 4)
	began := time.Now()
	run := call(t, second, protocol.RulesRun, "r", protocol.RuleRunRequest{})

	if paused.PausedBy != r.User || paused.PausedReason != "not now" || dry.Moved != 4 || dry.Jobs != nil || run.Moved != 4 || time.Since(began) < 300*time.Millisecond {
		t.Errorf("got %+v, %+v and, after %v, %+v", paused, dry, time.Since(began), run)
	}
	r.Publish("", "dlq", testenv.Messages("e")...)
	awaitRule(t, second, "see one more", func(rule protocol.Rule) bool { return rule.Waiting == 1 })
	call(t, second, protocol.RulesResume, "r", protocol.Scope{})
	r.WantBodies("parked", "a", "b", "c", "d", "e")
}

func TestARateHoldsForDeletes(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t), "delete: true, rate: 2")
	r.Publish("", "dlq", testenv.Messages("a", "b", "c")...)
	r.WaitDepth("dlq", 3)
	a := r.start()

	a.AwaitMetric(t, `warrener_rule_messages_total{action="delete",rule="r"} 3`)

	jobs := call(t, a, protocol.JobsList, "", protocol.JobsRequest{}).Jobs
	if len(jobs) != 2 || jobs[1].Result.Removed != 2 || jobs[0].Started.Sub(jobs[1].Started.Time) < time.Second {
		t.Errorf("got %+v", jobs)
	}
}

func TestAPauseCancelsTheRulesJob(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t), "move_to: parked, rate: 0.2")
	r.Publish("", "dlq", testenv.Messages("a", "b", "c")...)
	a := r.start()
	testenv.Eventually(t, "a job to be under way", func() bool { return r.Depth("parked") > 0 })

	call(t, a, protocol.RulesPause, "r", protocol.RulePauseRequest{})

	rule := awaitRule(t, a, "record its job", func(rule protocol.Rule) bool { return rule.LastJob != "" })
	if job := call(t, a, protocol.JobsGet, rule.LastJob, protocol.Scope{}); job.State != protocol.JobCancelled || rule.Error != "" {
		t.Errorf("got %+v and %+v", job, rule)
	}
}

func TestOnlyAFilterThatAsksTheTimeHasAnUnchangedQueueReadAgain(t *testing.T) {
	t.Parallel()
	for where, again := range map[string]bool{`text == "try again now"`: false, `origin.time > now`: true} {
		r := newRig(t, testenv.New(t), "delete: true, where: '"+where+"'")
		r.Publish("", "dlq", testenv.Messages("a")...)
		r.WaitDepth("dlq", 1)

		awaitRule(t, r.start(), "have a next run only if it needs one", func(rule protocol.Rule) bool {
			return rule.LastRun != nil && (rule.NextRun != nil) == again
		})
	}
}

func TestARulePausesItselfInAnOutageAndResumesAfterATrial(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t), "retry: [0s, 4s], move_to: parked")
	r.Publish("", "work", testenv.Messages(strings.Fields(strings.Repeat("x ", 120))...)...)
	r.Reject("work", 120)
	r.WaitDepth("dlq", 120)
	a := r.start()
	events := r.Queue()
	r.Bind(events, "warrener.events", "rule.*", nil)
	r.consume(func(_ string, attempt int) bool { return attempt > 120 }) // The outage lasts for all the first retries.

	a.AwaitMetric(t, `warrener_rule_paused{by="itself",rule="r"} 1`)
	testenv.Eventually(t, "every second retry", func() bool { return len(r.attemptsOf("x")) == 240 })

	jobs := call(t, a, protocol.JobsList, "", protocol.JobsRequest{}).Jobs
	if !slices.ContainsFunc(jobs, func(job protocol.Job) bool { return strings.Contains(job.Reason, "trial") && job.Result.Removed == 5 }) {
		t.Errorf("there was no trial: %+v", jobs)
	}
	r.WaitDepth(events, 2)
	if got := r.Drain(events); got[0].Type != "rule.paused" || got[1].Type != "rule.resumed" || r.Depth("parked") != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAFailingRuleSaysWhyAndRecovers(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t), "move_to: missing")
	r.Publish("", "dlq", testenv.Messages("a")...)
	a := r.start()

	awaitRule(t, a, "fail", func(rule protocol.Rule) bool {
		return rule.State == protocol.RuleFailing && strings.Contains(rule.Error, `"missing"`)
	})
	a.AwaitMetric(t, `warrener_rule_failing{rule="r"} 1`)
	r.Declare("missing", nil)

	r.WantBodies("missing", "a")
	a.AwaitMetric(t, `warrener_rule_failing{rule="r"} 0`)
}

func TestARuleReportsALookThatIsNotFreeAndOffersNoForce(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.Declare("dlq", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": int32(0)})
	env.Publish("", "dlq", testenv.Messages("a")...)
	r := &rig{Env: env, t: t}
	r.configure("delete: true")
	a := r.start()

	rule := awaitRule(t, a, "fail", func(rule protocol.Rule) bool { return rule.State == protocol.RuleFailing })
	refusal := call(t, a, protocol.RulesRun, "r", protocol.RuleRunRequest{}).Queues[0].Error

	if !strings.Contains(rule.Error, "delivery") || strings.Contains(rule.Error, "`force`") || refusal == nil || refusal.Forceable {
		t.Errorf("got %q and %+v", rule.Error, refusal)
	}
	r.WaitDepth("dlq", 1)
}

func TestARuleReachesMessagesPastTheHoldBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t), `where: 'text == "mine"', delete: true`)
	others := strings.Fields(strings.Repeat("a b c ", 10))
	r.Publish("", "dlq", testenv.Messages(append(others, "mine", "last")...)...)
	a := r.start(func(config *agent.Config) { config.HoldMessages = 10 })

	a.AwaitMetric(t, `warrener_rule_messages_total{action="delete",rule="r"} 1`)

	a.Stop()
	r.WantBodies("dlq", append(others, "last")...)
}
