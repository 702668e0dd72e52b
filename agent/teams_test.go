package agent_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// team is a vhost with the queues of billing and of shop, and ann, who may only send commands and has a grant for billing's.
type team struct {
	*testenv.Env
	agent     *agenttest.Agent
	ann, root *caller
	file      string
}

func newTeam(t *testing.T, env *testenv.Env, role string) *team {
	t.Helper()
	ann := env.NewUser("", "", mayCommand, "")
	team := &team{Env: env, file: filepath.Join(t.TempDir(), "config.yaml")}
	must(t, os.WriteFile(team.file, fmt.Appendf(nil, `
grants: [{user: %q, role: %s, vhosts: '^%s$', queues: '^billing\.'}]
brokers: {same: {amqp_url: %q, management_url: %q}}`, ann.Name, role, env.Vhost, env.AMQPURL, env.ManagementURL), 0o600))
	team.agent = agenttest.Start(t, env, func(config *agent.Config) { config.ConfigFile = team.file })
	team.ann, team.root = callerAs(t, ann.AMQPURL, ann.Name), callerAs(t, env.AMQPURL, env.User)
	for _, queue := range []string{"billing.dlq", "shop.dlq"} {
		env.Declare(queue, nil)
	}
	for _, queue := range []string{"billing.work", "shop.work"} {
		env.Declare(queue, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "billing.dlq"})
		env.Bind(queue, "amq.direct", queue, nil)
		env.Bind(queue, "amq.direct", "both", nil)
	}
	return team
}

// configure replaces the agent's file. The format gets ann's name.
func (team *team) configure(t *testing.T, format string) {
	t.Helper()
	must(t, os.WriteFile(team.file+".new", fmt.Appendf(nil, format, team.ann.user), 0o600))
	must(t, os.Rename(team.file+".new", team.file))
	testenv.Eventually(t, "the reload", func() bool { return strings.Contains(team.agent.Log(), "configuration reloaded") })
}

func TestATeamReachesItsOwnQueuesAndNoOthers(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		team := newTeam(t, env, "operator")
		for i, queue := range []string{"shop.work", "billing.work"} {
			env.Publish("amq.direct", queue, testenv.Messages("from "+queue)...)
			env.Reject(queue, 1)
			env.WaitDepth("billing.dlq", i+1)
		}
		env.Declare("billing.odd", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "shop.dlq"})

		for _, refused := range [][3]string{
			{"messages.list", "shop.dlq", ""},
			{"messages.delete", "shop.dlq", `{"all": true}`},
			{"messages.move", "shop.dlq", `{"all": true, "to_queue": "billing.dlq"}`},
			{"messages.move", "billing.dlq", `{"all": true, "to_queue": "shop.work"}`},
			{"messages.move", "billing.dlq", `{"all": true, "to_queue": "billing.work", "to_vhost": "/"}`},
			{"messages.move", "billing.dlq", `{"all": true, "to_exchange": "", "to_routing_key": "shop.work"}`},
			{"messages.copy", "billing.dlq", `{"all": true, "to_exchange": "amq.direct", "to_routing_key": "both"}`},
			{"messages.move", "billing.dlq", `{"all": true, "to_queue": "billing.odd", "canary": {"count": 1, "wait": "1ms"}}`},
			{"messages.requeue", "billing.dlq", `{"all": true, "to_queue": "shop.work"}`},
			{"messages.requeue", "billing.dlq", `{"search": "from shop", "via": "exchange"}`},
			{"messages.publish", "", `{"messages": [{"routing_key": "shop.work", "body": "x"}]}`},
			{"messages.publish", "amq.direct", `{"messages": [{"routing_key": "both", "body": "x"}]}`},
			{"messages.list", "billing.dlq", `{"vhost": "/"}`},
		} {
			team.ann.want("403", refused[0], refused[1], refused[2])
		}
		if reply := team.ann.want("200", "messages.requeue", "billing.dlq", `{"all": true}`); !strings.Contains(reply, `"forbidden":1`) {
			t.Errorf("shop's message was not skipped: %s", reply)
		}
		team.ann.want("200", "messages.publish", "amq.direct", `{"messages": [{"routing_key": "billing.work", "body": "new", "headers": {"CC": ["shop.work"]}}]}`)

		// The sections make it an AMQP 1.0 message, which the broker routes by x-cc.
		team.ann.want("400", "messages.publish", "",
			`{"to_queue": "billing.work", "messages": [{"body": "x", "headers": {"x-cc": ["shop.work"]}, "amqp10": {"sections": "AFN1UAE="}}]}`)
		if reply := team.ann.want("200", "jobs.list", "", `{"queue": "billing.work"}`); !strings.Contains(reply, "messages.requeue") {
			t.Errorf("the requeue is not found by the queue that it reached: %s", reply)
		}

		forged := amqp.Table{protocol.HeaderAside: amqp.Table{"queue": "billing.dlq", "headers": amqp.Table{"BCC": []any{"shop.work"}}}}
		env.Publish("", "billing.dlq", amqp.Publishing{Headers: forged, Body: []byte("forged")})
		team.ann.want("200", "messages.move", "billing.dlq", `{"search": "forged", "to_queue": "billing.work"}`)

		env.WantBodies("billing.work", "from billing.work", "new", "forged")
		env.WantBodies("billing.dlq", "from shop.work")
		env.WantBodies("shop.work")
		env.WantBodies("billing.odd")
	})
}

func TestAGrantWithAPatternGivesNoWayRoundIt(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	team := newTeam(t, env, "admin")
	var theirs protocol.Counts
	must(t, json.Unmarshal([]byte(team.root.want("200", "messages.move", "shop.dlq", `{"all": true, "to_queue": "shop.work"}`)), &theirs))
	team.root.want("200", "messages.move", "billing.dlq", `{"all": true, "to_queue": "billing.work"}`)
	for _, queue := range []string{"billing.work", "shop.work"} {
		env.API("PUT", "exchanges/"+env.Vhost+"/"+protocol.DefaultNames.To(queue), map[string]any{"type": "fanout", "durable": true, "auto_delete": true})
	}

	for _, listing := range [][3]string{
		{"queues.list", "", ""}, {"exchanges.list", "", ""}, {"jobs.list", "", ""},
		{"bindings.list", "amq.direct", ""}, {"routes.explain", "amq.direct", `{"routing_key": "both"}`},
		{"GET", mgmt.Path("queues", env.Vhost, "billing.work"), ""},
	} {
		reply := team.ann.want("200", listing[0], listing[1], listing[2])
		if !strings.Contains(reply, "billing.work") || strings.Contains(reply, "shop.") {
			t.Errorf("%s gives %s", listing[0], reply)
		}
	}
	for _, refused := range [][2]string{
		{"GET", "/queues"}, {"GET", "/users"}, {"GET", mgmt.Path("queues", env.Vhost)}, {"GET", mgmt.Path("queues", env.Vhost, "shop.dlq")},
		{"PUT", mgmt.Path("queues", env.Vhost, "billing.new")}, {"DELETE", mgmt.Path("queues", env.Vhost, "shop.dlq", "contents")},
		{"POST", mgmt.Path("bindings", env.Vhost, "e", "amq.topic", "q", "billing.dlq")}, {"ship.pause", "billing.work"},
	} {
		team.ann.want("403", refused[0], refused[1], "")
	}
	team.ann.want("404", "jobs.get", theirs.Job, "")
	team.ann.want("404", "jobs.cancel", theirs.Job, "")

	env.Publish("", "shop.dlq", testenv.Messages("theirs")...)
	env.Publish("", "billing.dlq", testenv.Messages("ours")...)
	var ours protocol.Counts
	must(t, json.Unmarshal([]byte(team.root.want("200", "messages.delete", "shop.dlq", `{"all": true}`)), &theirs))
	must(t, json.Unmarshal([]byte(team.ann.want("200", "messages.delete", "billing.dlq", `{"all": true}`)), &ours))
	if reply := team.ann.want("200", "trash.list", "", ""); !strings.Contains(reply, ours.Job) || strings.Contains(reply, theirs.Job) {
		t.Errorf("trash.list gives %s", reply)
	}
	team.ann.want("403", "messages.list", theirs.Trash, "")
	team.ann.want("403", "jobs.undo", theirs.Job, "")
	team.ann.want("200", "jobs.undo", ours.Job, "")
	team.ann.want("403", "messages.copy", "billing.dlq", `{"all": true, "to_broker": "same", "to_queue": "shop.work"}`)
	team.ann.want("200", "messages.copy", "billing.dlq", `{"all": true, "to_broker": "same", "to_queue": "billing.work"}`)
	env.WantBodies("billing.work", "ours")

	team.ann.send("ping", "", "", replyTo("shop.work"))
	testenv.Eventually(t, "the drop to be logged", func() bool { return strings.Contains(team.agent.Log(), `"dropped":true`) })
	env.WantBodies("shop.work")
}

func TestNoAnswerNamesAQueueThatAGrantHides(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	team := newTeam(t, env, "operator")
	team.configure(t, `grants: [{user: %q, role: operator, queues: '^billing\.'}]
rules: [{name: theirs, queues: '^shop\.dlq$', after: 9d, delete: true}, {name: ours, queues: '^billing\.dlq$', after: 9d, move_to: shop.work}]`)
	testenv.Eventually(t, "the team's rule", func() bool { return strings.Contains(string(team.ann.call("rules.list", "", "").Body), "ours") })
	job := func(method, source, body string) string {
		env.Publish("", source, testenv.Messages("a")...)
		return decode[protocol.Counts](team.root.call(method, source, body).want("200")).Job
	}
	theirs := job("messages.delete", "shop.dlq", `{"all": true}`)
	named := job("messages.move", "billing.dlq", `{"all": true, "to_queue": "shop.work"}`)
	routed := job("messages.move", "billing.dlq", `{"all": true, "to_exchange": "amq.direct", "to_routing_key": "both"}`)
	team.root.call("messages.move", "billing.dlq", `{"all": true, "to_queue": "shop.gone"}`).want("queue_not_found")

	for _, ask := range [][4]string{
		{"200", "jobs.list", "", ""}, {"200", "jobs.get", routed, ""}, {"200", "rules.list", "", ""},
		{"forbidden", "jobs.cancel", named, ""}, {"forbidden", "jobs.undo", named, ""}, {"forbidden", "jobs.undo", routed, ""},
		{"forbidden", "jobs.undo", theirs, ""}, {"forbidden", "trash.show", theirs, ""}, {"forbidden", "trash.empty", theirs, ""},
		{"forbidden", "messages.publish", "amq.direct", `{"dry_run": true, "messages": [{"routing_key": "both", "body": "x"}]}`},
	} {
		if body := string(team.ann.call(ask[1], ask[2], ask[3]).want(ask[0]).Body); strings.Contains(body, "shop") {
			t.Errorf("%s gives %s", ask[1], body)
		}
	}
	if found := decode[protocol.JobsResult](team.ann.call("jobs.list", "", `{"queue": "shop.work"}`)).Jobs; len(found) > 0 {
		t.Errorf("a filter gives away where these went: %+v", found)
	}
	if reached := team.ann.job(routed).Result.Destinations; reached["billing.work"] != 1 || reached["(hidden)"] != 1 {
		t.Errorf("the job reached %v", reached)
	}
}

func TestAPlanDoesNotOutliveItsGrant(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	team := newTeam(t, env, "operator")
	env.Publish("", "billing.dlq", testenv.Messages("a")...)
	var dry protocol.Counts
	must(t, json.Unmarshal([]byte(team.ann.want("200", "messages.delete", "billing.dlq", `{"all": true, "dry_run": true}`)), &dry))

	team.configure(t, `grants: [{user: %q, role: Viewer, queues: '\.dlq$'}]`)

	team.ann.want("403", "messages.delete", "billing.dlq", `{"all": true, "plan": "`+dry.Plan+`"}`)
	team.ann.want("200", "messages.list", "shop.dlq", "")
	team.ann.want("403", "messages.list", "warrener.aside.shop.dlq", "")
	env.WantBodies("billing.dlq", "a")
}

func TestATeamOfAnotherVhostSeesNoQueueOfTheAgents(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	team := newTeam(t, env, "operator")
	team.configure(t, `grants: [{user: %q, role: operator, vhosts: '^elsewhere$'}]`)

	if reply := team.ann.want("200", "queues.list", "", ""); strings.Contains(reply, ".dlq") {
		t.Errorf("queues.list gives %s", reply)
	}
}

func TestEveryReadOfContentIsAuditedWithoutIt(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	team := newTeam(t, env, "operator")
	env.Publish("", "billing.dlq", testenv.Messages(`{"card": "hunter2"}`)...)

	for _, read := range [][2]string{
		{"messages.list", `"search": "hunter2"`},
		{"messages.export", `"all": true`},
		{"messages.summary", `"search": "hunter2"`},
		{"messages.summary", `"group_by": ["body.card"]`},
		{"messages.move", `"all": true, "to_queue": "billing.work", "patch": {"card": "hunter3"}, "dry_run": true`},
	} {
		before := len(team.agent.Log())
		team.ann.want("200", read[0], "billing.dlq", `{"reason": "ticket 7", `+read[1]+`}`)
		line := team.agent.Log()[before:]
		for _, part := range []string{`"msg":"audit"`, team.ann.user, read[0], `"target":"billing.dlq"`, `"matched":1`, `"reason":"ticket 7"`} {
			if !strings.Contains(line, part) || strings.Contains(line, "hunter") {
				t.Errorf("%s: want %s and no content in %s", read[0], part, line)
			}
		}
	}
}

func TestJobsKeepTheirReasonAndAreFoundByCallerQueueAndTime(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	team := newTeam(t, env, "operator")
	root := team.root
	const park = `"all": true, "to_queue": "shop.work"`
	planned := root.plan("messages.move", "shop.dlq", park)
	first := decode[protocol.Counts](root.call("messages.move", "shop.dlq", `{"reason": " first\r\n", `+planned+`}`, messageID("m")).want("200")).Job
	again := decode[protocol.Counts](root.call("messages.move", "shop.dlq", `{"reason": "retry", `+planned+`}`, messageID("m")).want("200")).Job
	if again != first {
		t.Errorf("a repeat with another reason is job %s, not %s", again, first)
	}
	team.ann.want("200", "messages.publish", "", `{"reason": "second", "to_queue": "billing.dlq", "messages": [{"body": "x"}]}`)
	team.ann.want("400", "messages.delete", "billing.dlq", `{"all": true, "reason": "`+strings.Repeat("x", protocol.MaxReason+1)+`"}`)
	started, _ := root.job(first).Started.MarshalText()

	for filter, want := range map[string][]string{
		`"since": "1 hour ago"`:              {"second", "first"},
		`"until": "1h"`:                      nil,
		`"until": "` + string(started) + `"`: {"first"},
		`"caller": "` + team.ann.user + `"`:  {"second"},
		`"queue": "shop.dlq"`:                {"first"},
		`"queue": "shop.work ", "limit": 1`:  {"first"},
		`"queue": "billing"`:                 nil,
	} {
		var got []string
		for _, job := range decode[protocol.JobsResult](root.call("jobs.list", "", "{"+filter+"}").want("200")).Jobs {
			got = append(got, job.Reason)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", filter, got, want)
		}
	}
	root.call("jobs.list", "", `{"since": "1h", "until": "2h"}`).want("bad_request")
}
