package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestAnIncidentReadsTheQueueOnceAndThenPreviewsAndRequeues(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		work, errors := env.Queue(), env.Queue()
		const awkward = "no \"stock\" & <none>\r\n\tcoming+"
		env.Publish("", errors, failedIn(work, awkward, "red a"), failedIn(work, "timeout", "red b"),
			failedIn(work, awkward, "red c"), failedIn(work, awkward, "blue d"))
		v := visit(t, env)
		commands := v.watchCommands()

		preview := v.get(v.queuePath(errors)).submit("q", " RED ").click(`.group a:contains("Requeue")`).
			want(http.StatusOK, "Requeue 2 messages?", "2 messages to "+work, "Contains “RED”")
		env.WaitDepth(errors, 4)
		env.WantBodies(work)
		preview.submit("reason", "stock is back").finished("done").want(http.StatusOK, "Contains “RED”")
		v.get(v.queuePath(errors)).want(http.StatusOK, "4 messages, read", "removed 2 of them").wantListed("red b", "blue d")

		if sent := commands(); !slices.Equal(sent, []string{"messages.export", "messages.requeue", "messages.requeue"}) {
			t.Errorf("the incident sent %v", sent)
		}
		jobs, err := client.Call(t.Context(), dial(t, env.AMQPURL), protocol.JobsList, "", protocol.JobsRequest{})
		if err != nil || jobs.Jobs[0].Reason != "stock is back" {
			t.Errorf("the jobs are %+v, %v", jobs, err)
		}
		env.WantBodiesInAnyOrder(work, "red a", "red c")
		env.WantBodiesInAnyOrder(errors, "red b", "blue d")
	})
}

func TestADeleteSaysWhetherItCanBeUndone(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	list := v.get(v.queuePath(env.Queue("red", "blue")))

	list.press("Delete", list.ticks("red")...).want(http.StatusOK, "Delete 1 message?", "go to the trash").submit().finished("done")
	list.follow("Delete…").press("the trash").submit("permanent", "true").
		want(http.StatusOK, "Delete 1 message for good?", "cannot be brought back").submit().finished("done")

	kept, err := client.Call(t.Context(), dial(t, env.AMQPURL), protocol.TrashList, "", protocol.TrashRequest{Scope: protocol.Scope{Vhost: env.Vhost}})
	if err != nil || len(kept.Trash) != 1 {
		t.Errorf("the trash has %+v, %v", kept, err)
	}
}

func TestACopyReachesAnotherVhostAndLeavesTheOriginals(t *testing.T) {
	t.Parallel()
	env, elsewhere := testenv.New(t), testenv.New(t)
	env.API(http.MethodPut, "permissions/"+elsewhere.Vhost+"/"+env.User, map[string]string{"configure": ".*", "write": ".*", "read": ".*"})
	source, debug := env.Queue("a", "b"), elsewhere.Queue()
	v := visit(t, env)
	options := v.get(v.queuePath(source)).follow("Copy…")

	options.submit("to_queue", debug, "to_broker", "staging").wantFailure(protocol.CodeBadRequest, "staging").
		submit("to_broker", "", "to_vhost", " "+elsewhere.Vhost+" ", "keep_routing_key", "true").
		want(http.StatusOK, "Copy 2 messages?", "in vhost "+elsewhere.Vhost).submit().finished("done")

	if copies := elsewhere.Drain(debug); len(copies) != 2 || copies[0].RoutingKey != source {
		t.Errorf("the copies are %+v", copies)
	}
	v.get(v.queuePath(source)).wantListed("a", "b")
	env.WantBodies(source, "a", "b")
}

func TestAMoveReachesAnotherBroker(t *testing.T) {
	t.Parallel()
	env, staging := testenv.New(t), testenv.New(t)
	file := filepath.Join(t.TempDir(), "warrener.yaml")
	check(t, os.WriteFile(file, fmt.Appendf(nil, "brokers: {staging: {amqp_url: %q, management_url: %q}}", staging.AMQPURL, staging.ManagementURL), 0o600))
	agenttest.Start(t, env, func(config *agent.Config) { config.ConfigFile = file })
	source, debug := env.Queue("a", "b"), staging.Queue()
	v := enter(t, env, env.AMQPURL)
	list := v.get(v.queuePath(source))

	list.press("Move", list.ticks("b")...).submit("to_queue", debug, "to_broker", " staging ").
		want(http.StatusOK, "Move 1 message?", "broker staging").submit().finished("done").want(http.StatusOK, "broker staging")

	staging.WantBodies(debug, "b")
	env.WantBodies(source, "a")
}

func TestAnyNameWorksAsSourceAndDestination(t *testing.T) {
	t.Parallel()
	env, elsewhere := testenv.New(t), testenv.New(t)
	v := visit(t, env)
	vhost := elsewhere.Vhost + " a/b?&#%+é"
	env.API(http.MethodPut, "vhosts/"+url.PathEscape(vhost), struct{}{})
	t.Cleanup(func() { env.API(http.MethodDelete, "vhosts/"+url.PathEscape(vhost), nil) })
	env.API(http.MethodPut, "permissions/"+url.PathEscape(vhost)+"/"+env.User, map[string]string{"configure": ".*", "write": ".*", "read": ".*"})
	uri, err := amqp.ParseURI(env.AMQPURL)
	check(t, err)
	conn, err := amqp.DialConfig(uri.String(), amqp.Config{Vhost: vhost})
	check(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	check(t, err)
	names := []string{env.Vhost + " ?&=#%2F+/../ ", ` <b>"queue:'</b>`, "очередь\\😀;"}
	for _, name := range names {
		_, err := channel.QueueDeclare(name, true, false, false, false, nil)
		check(t, err)
	}
	check(t, channel.Publish("", names[0], false, false, amqp.Publishing{Body: []byte("traveller")}))

	queue := v.queues().submit("search", env.Vhost+" ?&").click("tbody a").until("traveller")
	for _, next := range names[1:] {
		queue.submit("q", "size > 0").follow("Move…").submit("to_queue", next).submit().finished("done")
		queue = v.get("/queue?"+url.Values{"vhost": {vhost}, "name": {next}}.Encode()).want(http.StatusOK, "traveller")
	}
}

func TestAFormKeepsAllThatWasTyped(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	source, bound := env.Queue("a", "b", "c"), env.Queue()
	exchange := env.Exchange("direct", nil)
	env.Bind(bound, exchange, "parked", nil)
	v := visit(t, env)
	options := v.get(v.queuePath(source)).follow("Move…")
	if offered := options.Find("#queues option"); offered.Length() != 1 || offered.AttrOr("value", "") != bound {
		t.Errorf("%d queues are suggested, want neither the source nor the agent's own", offered.Length())
	}

	preview := options.submit().wantFailure(protocol.CodeBadRequest, "Name the queue").
		submit("to", "exchange", "to_exchange", exchange, "limit", "none").wantFailure(protocol.CodeBadRequest, "must be a whole number").
		submit("limit", "2").wantFailure(protocol.CodeUnroutable).
		submit("to_routing_key", "parked").want(http.StatusOK, "Move 2 messages?", bound)
	preview = preview.submit("rate", "fast", "depth", "10", "reason", "tidy").wantFailure(protocol.CodeBadRequest, "must be a number").
		submit("rate", "1000", "wait", "30 seconds").wantFailure(protocol.CodeBadRequest, "needs both").
		submit("canary", "1", "wait", "soon").wantFailure(protocol.CodeBadRequest, "time to wait").
		press("Preview again").press("Change destination", "wait", "0.01 Seconds").
		submit("to", "queue", "to_queue", bound).want(http.StatusOK, "Move 2 messages?", "queue "+bound)

	for name, want := range map[string]string{"rate": "1000", "depth": "10", "canary": "1", "wait": "0.01 Seconds", "reason": "tidy"} {
		if got := preview.value(name); got != want {
			t.Errorf("after two new previews, %s is %q, want %q", name, got, want)
		}
	}
	preview.submit().finished("done")
	env.WantBodies(bound, "a", "b")
	env.WantBodies(source, "c")
}

func TestMessagesWithoutAnOriginNeedADestination(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	source, work := env.Queue("a"), env.Queue()
	v := visit(t, env)

	v.get(v.queuePath(source)).follow("Requeue to…").submit("to", "origin").want(http.StatusOK, "Nothing to requeue", "skipped: no origin").
		press("Change destination").submit("to", "queue", "to_queue", work).submit().finished("done")

	env.WantBodies(work, "a")
}

func TestTheConsoleAddsNoRights(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue("secret")
	agenttest.Start(t, env)
	user := env.NewUser("", "^$", `^warrener\.control$`, "^$")
	v := enter(t, env, user.AMQPURL)

	v.get(v.queuePath(queue)).wantFailure(protocol.CodeForbidden, user.Name+"@")
	v.get("/change?action=delete&all&name=" + queue).wantFailure(protocol.CodeMessageNotFound)
	v.send(http.MethodPost, "/confirm?action=delete&all&name="+queue, url.Values{"id": {"x"}}).want(http.StatusConflict, "nothing ran")

	env.WantBodies(queue, "secret")
}
