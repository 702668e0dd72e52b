package agent_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Such a client has a named reply queue, and sets neither user_id nor content_type.
func TestAClientOfTheManagementExchangePluginWorks(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agenttest.Start(t, env, func(config *agent.Config) { config.AnonymousRole = "admin" })
	caller := newCaller(t, env.AMQPURL, env.Queue())
	caller.user = ""
	path := "/queues/" + env.Vhost + "/a%2Fb"

	if reply := caller.want("201", "put", path, `{"durable": true}`); reply != "" {
		t.Errorf("an empty response became %q", reply)
	}
	reply, direct := caller.call("GET", path+"/?disable_stats=true", ""), env.API(http.MethodGet, path+"?disable_stats=true", nil)
	if reply.Type != "200" || reply.RoutingKey != caller.replyTo || !slices.Equal(reply.Body, direct) {
		t.Errorf("got %+v, want the body %s", reply, direct)
	}
	caller.want("400", "PUT", path, "not JSON")
	caller.want("204", "delete", path, "")
	if reply := caller.want("404", "get", path, ""); !strings.Contains(reply, "Object Not Found") {
		t.Errorf("the API's own error became %s", reply)
	}
}

func TestALongPathComesInAHeader(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	running := agenttest.Start(t, env)
	name := strings.Repeat("é", 120)
	env.Declare(name, nil)
	status, response, err := running.Client.API(t.Context(), http.MethodGet, mgmt.Path("queues", env.Vhost, name), nil)
	if err != nil || status != http.StatusOK || !strings.Contains(string(response), name) {
		t.Errorf("got %d %s, %v", status, response, err)
	}
	user := env.NewUser("monitoring", "", mayCommand, "")
	caller := callerAs(t, user.AMQPURL, user.Name)
	if reply := caller.call("GET", "/overview", "", header(protocol.HeaderPath, "/users")); strings.Contains(string(reply.Body), "password_hash") {
		t.Error("the routing key was authorised, and the header's path requested")
	}
}

func TestAMonitoringUserSeesNoMoreThanDirectly(t *testing.T) {
	t.Parallel()
	env, other := testenv.New(t), testenv.New(t)
	agenttest.Start(t, env)
	other.Queue()
	user := env.NewUser("monitoring", "", mayCommand, "")
	caller := callerAs(t, user.AMQPURL, user.Name)
	for _, path := range []string{"/queues", "/exchanges/", "/bindings", "/queues?columns=vhost,name"} {
		if reply := caller.want("200", "GET", path, ""); strings.Contains(reply, other.Vhost) || !strings.Contains(reply, env.Vhost) {
			t.Errorf("%s gives %.300s", path, reply)
		}
	}
	caller.want("200", "GET", "/queues/"+env.Vhost+"?page=1", "")
	for _, path := range []string{"/queues/" + other.Vhost, "/queues?page=1", "/queues?columns=name", "/users", "/definitions", "/parameters"} {
		caller.want("403", "GET", path, "")
	}
	caller.want("400", "GET", "/queues/%2E%2E/users", "")
}

func TestTheAPICannotTakeMessagesOrForgeCommands(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agenttest.Start(t, env)
	queue, detour := env.Queue("a"), env.Exchange("fanout", nil)
	if err := env.Channel().ExchangeBind(protocol.DefaultNames.Control(), "", detour, false, nil); err != nil {
		t.Fatal(err)
	}
	caller := callerAs(t, env.AMQPURL, env.User)

	for _, get := range []string{"get", "%67et/"} {
		reply := caller.want("403", "POST", mgmt.Path("queues", env.Vhost, queue)+"/"+get, `{"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"}`)
		if !strings.Contains(reply, "messages.list") {
			t.Errorf("the refusal does not point to messages.list: %s", reply)
		}
	}
	publish := func(status, exchange, key, properties string) {
		t.Helper()
		caller.want(status, "POST", mgmt.Path("exchanges", env.Vhost, exchange, "publish"),
			fmt.Sprintf(`{"routing_key": %q, "properties": %s, "payload": "b", "payload_encoding": "string"}`, key, properties))
	}
	publish("403", "warrener.control", queue, "{}")
	publish("403", detour, queue, "{}")
	publish("403", "amq.default", "warrener.journal", "{}")
	publish("403", "amq.default", queue, `{"headers": {"BCC": ["warrener.commands"]}}`)
	publish("403", "amq.default", queue, `{"user_id": "`+env.User+`"}`)
	publish("200", "amq.default", queue, `{"user_id": "`+env.User+`"}, "properties": {}`)
	if got := env.Drain(queue); !slices.Equal(testenv.Bodies(got), []string{"a", "b"}) || got[1].UserId != "" {
		t.Errorf("the queue holds %+v", got)
	}
}

func TestOnlyAnAdminSeesAPasswordInAResponse(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agenttest.Start(t, env, func(config *agent.Config) { config.AnonymousRole = "operator" })
	path := mgmt.Path("queues", env.Vhost, env.QueueWith(amqp.Table{"password": `a"secret`}))
	for user, sees := range map[string]bool{"": false, env.User: true} {
		reply := callerAs(t, env.AMQPURL, user).want("200", "GET", path, "")
		if strings.Contains(reply, "secret") != sees || !json.Valid([]byte(reply)) {
			t.Errorf("caller %q got %s", user, reply)
		}
	}
}

func TestASlowOrOversizeResponseGetsAReply(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/queues" {
			_, _ = w.Write(make([]byte, protocol.MaxReplyBytes+1))
			return
		}
		if r.URL.RequestURI() == "/api/overview" {
			<-r.Context().Done()
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(api.Close)
	for path, test := range map[string]struct {
		timeout       time.Duration
		status, words string
	}{"/queues": {testenv.Patience, "413", "page"}, "/overview": {50 * time.Millisecond, "502", "management_unavailable"}} {
		env := testenv.New(t)
		a := agenttest.Launch(t, env, func(config *agent.Config) { config.ManagementURL, config.ManagementTimeout = api.URL, test.timeout })
		a.AwaitMetric(t, "warrener_connected 1")
		if reply := callerAs(t, env.AMQPURL, env.User).want(test.status, "GET", path, ""); !strings.Contains(reply, test.words) {
			t.Errorf("%s: %s", path, reply)
		}
	}
}
