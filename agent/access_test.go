package agent_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// mayCommand is the write permission that every caller needs.
const mayCommand = `^warrener\.control$`

func TestEveryMethodAgainstEveryKindOfCaller(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	users := map[string]testenv.User{
		"agent":         {Name: env.User, AMQPURL: env.AMQPURL},
		"anonymous":     {AMQPURL: env.AMQPURL},
		"reader":        env.NewUser("", "", mayCommand, "^source$"),
		"writer":        env.NewUser("", "", mayCommand+`|^amq\.default$`, ""),
		"mover":         env.NewUser("", "", mayCommand+`|^amq\.default$`, "^source$"),
		"monitoring":    env.NewUser("monitoring", "", mayCommand, ""),
		"administrator": env.NewUser("administrator", "", mayCommand, ""),
	}
	for _, kind := range []string{"stranger", "viewer", "operator", "admin"} {
		users[kind] = env.NewUser("", "", mayCommand, "")
	}
	running := agenttest.Start(t, env, func(config *agent.Config) {
		config.Grants = fmt.Sprintf("%s:viewer,%s:operator,%s:admin", users["viewer"].Name, users["operator"].Name, users["admin"].Name)
	})
	env.Declare("source", nil)
	env.Declare("parked", nil)
	job, err := client.Call(t.Context(), running.Client, protocol.MessagesMove, "source",
		protocol.MoveRequest{Selection: protocol.Selection{All: true}, ToQueue: "parked"})
	if err != nil {
		t.Fatal(err)
	}
	env.Fill("source", 1, 0)
	deleted, err := client.Call(t.Context(), running.Client, protocol.MessagesDelete, "source", protocol.DeleteRequest{Selection: protocol.Selection{All: true}})
	if err != nil {
		t.Fatal(err)
	}

	const (
		admins    = "agent admin "
		operators = admins + "operator "
		viewers   = operators + "viewer "
		everyone  = viewers + "stranger reader writer mover monitoring administrator"
		park      = `{"all": true, "to_queue": "parked"}`
	)
	missing := mgmt.Path("queues", env.Vhost, "missing")
	walk := map[string]struct{ target, body, status, allowed string }{
		"ping":             {"", "", "200", everyone},
		"describe":         {"", "", "200", everyone},
		"queues.list":      {"", `{"vhost": "` + env.Vhost + `"}`, "200", everyone},
		"exchanges.list":   {"", `{"vhost": "` + env.Vhost + `"}`, "200", everyone},
		"bindings.list":    {"amq.direct", "", "200", everyone},
		"routes.explain":   {"amq.direct", "", "200", everyone},
		"messages.list":    {"source", "", "200", viewers + "reader mover"},
		"messages.summary": {"source", "", "200", viewers + "reader mover"},
		"messages.export":  {"source", "", "200", viewers + "reader mover"},
		"messages.delete":  {"source", `{"all": true}`, "200", operators + "reader mover"},
		"messages.requeue": {"source", park, "200", operators + "mover"},
		"messages.move":    {"source", park, "200", operators + "mover"},
		"messages.copy":    {"source", park, "200", operators + "mover"},
		"messages.publish": {"", `{"messages": [{"routing_key": "parked", "body": "x"}]}`, "200", operators + "writer mover"},
		"jobs.list":        {"", "", "200", everyone},
		"jobs.get":         {job.Job, "", "200", viewers + "reader mover"},
		"jobs.cancel":      {job.Job, "", "200", operators + "mover"},
		"jobs.undo":        {deleted.Job, "", "200", operators + "reader mover"},
		"trash.list":       {"", `{"vhost": "` + env.Vhost + `"}`, "200", everyone},
		"trash.show":       {deleted.Job, "", "200", viewers + "reader mover"},
		"trash.empty":      {deleted.Job, "", "200", operators + "reader mover"},
		"rules.list":       {"", "", "200", everyone},
		"rules.run":        {"old", "", "404", operators + "administrator"},
		"rules.pause":      {"old", "", "404", operators + "administrator"},
		"rules.resume":     {"old", "", "404", operators + "administrator"},
		"ship.status":      {"", "", "200", everyone},
		"ship.pause":       {"logs", "", "404", operators + "administrator"},
		"ship.resume":      {"logs", "", "404", operators + "administrator"},
		"GET":              {"/cluster-name", "", "200", viewers + "monitoring administrator"},
		"PUT":              {mgmt.Path("queues", env.Vhost, "parked"), `{"durable": true, "arguments": {"x-queue-type": "classic"}}`, "204", admins + "administrator"},
		"POST":             {mgmt.Path("bindings", env.Vhost, "e", "amq.fanout", "q", "parked"), "{}", "201", admins + "administrator"},
		"DELETE":           {missing, "", "404", admins + "administrator"},
	}
	for kind, user := range users {
		caller := callerAs(t, user.AMQPURL, user.Name)
		for _, spec := range protocol.Methods() {
			step, ok := walk[spec.Name]
			if !ok {
				t.Fatalf("the walk lacks %s", spec.Name)
			}
			want := []string{step.status}
			switch allowed := slices.Contains(strings.Fields(step.allowed), kind); {
			case kind == "anonymous":
				want = []string{"401"}
			case !allowed && spec.Target == protocol.TargetJob:
				want = []string{"403", "404"} // A job that may not be seen need not be admitted to exist.
			case !allowed:
				want = []string{"403"}
			}
			if r := caller.call(spec.Name, step.target, step.body); !slices.Contains(want, r.Type) {
				t.Errorf("%s calls %s: got %s %.200s, want %v", kind, spec.Name, r.Type, r.Body, want)
			}
		}
	}
}

func TestListingsShowOnlyTheCallersVhostsAndJobs(t *testing.T) {
	t.Parallel()
	env, other := testenv.New(t), testenv.New(t)
	agenttest.Start(t, env)
	user, hidden := env.NewUser("", "", mayCommand, ""), other.Queue("a")
	inOther := `{"vhost": "` + other.Vhost + `"}`
	callerAs(t, env.AMQPURL, env.User).want("200", "messages.delete", hidden, `{"all": true, "vhost": "`+other.Vhost+`"}`)

	caller := callerAs(t, user.AMQPURL, user.Name)
	for _, method := range []string{"queues.list", "exchanges.list", "jobs.list"} {
		if reply := caller.want("200", method, "", ""); strings.Contains(reply, other.Vhost) {
			t.Errorf("%s shows another vhost: %s", method, reply)
		}
		caller.want("403", method, "", inOther)
	}
	caller.want("403", "bindings.list", "amq.direct", inOther)
	caller.want("403", "routes.explain", "amq.direct", inOther)
}

func TestEachDestinationNeedsTheCallersOwnRights(t *testing.T) {
	env, _, _ := start(t)
	dead, sink := env.DeadLetters(testenv.Messages("a")...), env.Queue()
	env.Bind(sink, "amq.topic", "#", nil)
	user := env.NewUser("", "", mayCommand+`|^amq\.topic$`, ".*")
	env.API(http.MethodPut, mgmt.Path("topic-permissions", env.Vhost, user.Name),
		map[string]string{"exchange": "amq.topic", "write": "^mine$", "read": ""})
	caller := callerAs(t, user.AMQPURL, user.Name)

	caller.want("403", "messages.move", dead.DLQ, `{"all": true, "to_exchange": "amq.topic", "to_routing_key": "theirs"}`)
	for _, attempt := range [][2]string{
		{"messages.move", `{"all": true, "to_exchange": "amq.topic"}`},
		{"messages.requeue", `{"all": true}`},
		{"messages.requeue", `{"all": true, "via": "exchange"}`},
	} {
		if reply := string(caller.call(attempt[0], dead.DLQ, attempt[1]).Body); !strings.Contains(reply, "forbidden") {
			t.Errorf("%v: %s", attempt, reply)
		}
	}
	caller.want("200", "messages.move", dead.DLQ, `{"all": true, "to_exchange": "amq.topic", "to_routing_key": "mine"}`)
	env.WantBodies(dead.Work)
	env.WantBodies(sink, "a")
}

func TestUndoingAMoveTakesTheRightToPublishToItsSource(t *testing.T) {
	env, _, _ := start(t)
	source, parked := env.Queue("a"), env.Queue()
	env.Bind(parked, "amq.fanout", "", nil)
	user := func(write string) *caller {
		return newCaller(t, env.NewUser("", "", mayCommand+write, ".*").AMQPURL, directReply)
	}
	mover := user(`|^amq\.fanout$`)
	job := decode[protocol.Counts](mover.call("messages.move", source, `{"all": true, "to_exchange": "amq.fanout"}`).want("200")).Job

	if refusal := string(mover.call("jobs.undo", job, "").want("forbidden").Body); !strings.Contains(refusal, "publish to its source") {
		t.Errorf("the refusal does not say why: %s", refusal)
	}
	user(`|^amq\.`).call("jobs.undo", " "+strings.ToUpper(job), "").want("200")

	env.WantBodies(source, "a")
}

// The permissions here are those of docs/permissions.md.
func TestAnAgentWithTheLeastPermissionsWorksAndOnlyGrantsCount(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		const served = "(work|dlq|queue)-.*"
		self := env.NewUser("management", `^warrener\.`, `^(warrener\..*|amq\.default|`+served+`)$`, `^(warrener\..*|`+served+`)$`)
		granted, powerful := env.NewUser("", "", mayCommand, ""), env.NewUser("administrator", ".*", ".*", ".*")
		agenttest.Start(t, env, func(config *agent.Config) {
			config.AmqpURL, config.ManagementURL, config.Grants = self.AMQPURL, self.ManagementURL, granted.Name+":operator"
		})
		dead, parked := env.DeadLetters(testenv.Messages("a", "b", "c")...), env.Queue()

		callerAs(t, powerful.AMQPURL, powerful.Name).want("403", "messages.list", dead.DLQ, "")
		caller := callerAs(t, granted.AMQPURL, granted.Name)
		caller.want("200", "queues.list", "", "")
		caller.want("200", "routes.explain", dead.Exchange, "")
		caller.want("200", "messages.list", dead.DLQ, "")
		caller.want("200", "messages.requeue", dead.DLQ, `{"limit": 1}`)
		caller.want("200", "messages.move", dead.DLQ, `{"limit": 1, "to_queue": "`+parked+`"}`)
		caller.want("200", "messages.delete", dead.DLQ, `{"all": true}`)
		caller.want("200", "jobs.list", "", "")
		env.WantBodies(dead.Work, "a")
		env.WantBodies(parked, "b")
		env.WantBodies(dead.DLQ)
	})
}
