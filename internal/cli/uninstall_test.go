package cli

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func namesIn(t *testing.T, envs ...*testenv.Env) []string {
	var names []string
	for _, env := range envs {
		for _, kind := range []string{"queues/", "exchanges/"} {
			var records []struct{ Name string }
			require(t, json.Unmarshal(env.API(http.MethodGet, kind+env.Vhost+"?disable_stats=true", nil), &records))
			for _, record := range records {
				names = append(names, env.Vhost+" "+record.Name)
			}
		}
	}
	slices.Sort(names)
	return names
}

func TestUninstallRemovesWhatACrashOfTheBrokerLeft(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	login := env.NewUser("management", ".*", ".*", ".*")
	before := namesIn(t, env)
	env.Declare(protocol.DefaultNames.Replicas(), nil)
	env.Declare(protocol.DefaultNames.Scratch("trash"), amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})

	runWith(t, client.Config{URL: login.AMQPURL, ManagementURL: login.ManagementURL}, exitOK, "uninstall", "--yes").says("Removed 2 of 2")

	testenv.Eventually(t, "the definitions to be as before", func() bool { return slices.Equal(before, namesIn(t, env)) })
}

func TestAVhostFlagIsNeverTakenForTheVhostOfTheURL(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	login := env.NewUser("management", ".*", ".*", ".*")
	settings := client.Config{URL: login.AMQPURL, ManagementURL: login.ManagementURL}
	env.Declare("warrener.saved.orders", nil)
	env.Publish("", "warrener.saved.orders", testenv.Messages("precious")...)

	runWith(t, settings, exitUsage, "uninstall", "--yes", "--vhost", "staging").says("does not narrow")
	runWith(t, settings, exitUsage, "uninstall", "--yes", "--vhost", "", "--discard", "warrener.saved.orders").says("not empty")
	runWith(t, settings, exitUsage, "doctor", "--vhost", "").says("not empty")

	env.WantBodies("warrener.saved.orders", "precious")
}

func TestUninstallRemovesAllOfWarrenersAndNothingElse(t *testing.T) {
	t.Parallel()
	home, served, separate := testenv.New(t), testenv.New(t), testenv.New(t)
	login := home.NewUser("management", ".*", ".*", ".*") // It sees no other test's vhost.
	served.Permit(login.Name, ".*", ".*", ".*")
	separate.Permit(login.Name, ".*", ".*", ".*")
	settings := client.Config{URL: login.AMQPURL, ManagementURL: login.ManagementURL}
	route := served.DeadLetters(testenv.Messages("a")...)
	declareExchange := func(env *testenv.Env, name, kind string) {
		require(t, env.Channel().ExchangeDeclare(name, kind, true, false, false, false, nil))
	}
	// These belong to deployments called warrener.saved and warrener.to, and to one in a vhost of its own.
	declareExchange(home, "warrener.saved.control", amqp.ExchangeTopic)
	home.Declare("warrener.saved.commands", nil)
	declareExchange(served, "warrener.to.to."+route.Work, amqp.ExchangeFanout)
	served.Bind(route.Work, "warrener.to.to."+route.Work, "", nil)
	declareExchange(separate, "warrener.control", amqp.ExchangeTopic)
	before := namesIn(t, home, served, separate)

	file := filepath.Join(t.TempDir(), "config.yaml")
	require(t, os.WriteFile(file, []byte("{watch: [{queues: ^x$}], rules: [{name: r, queues: ^x$, delete: true}]}"), 0o600))
	running := agenttest.Start(t, home, func(config *agent.Config) { config.AmqpURL, config.ConfigFile = login.AMQPURL, file })
	testenv.Eventually(t, "the queues of rules and watching", func() bool {
		names := namesIn(t, home)
		return slices.Contains(names, home.Vhost+" warrener.rules") && slices.Contains(names, home.Vhost+" warrener.kinds")
	})
	request := protocol.RequeueRequest{Selection: protocol.Selection{All: true}}
	request.Vhost, request.DryRun = served.Vhost, true
	preview, err := client.Call(t.Context(), running.Client, protocol.MessagesRequeue, route.DLQ, request)
	require(t, err)
	request.DryRun, request.Plan = false, preview.Plan
	_, err = client.Call(t.Context(), running.Client, protocol.MessagesRequeue, route.DLQ, request)
	require(t, err)
	served.Declare("warrener.aside.orders.1", nil)
	served.Declare("warrener.saved.orders", amqp.Table{amqp.QueueTypeArg: testenv.Quorum})
	served.Publish("", "warrener.saved.orders", testenv.Messages("precious")...)

	runWith(t, settings, exitConflict, "uninstall", "--yes").says("is running")
	running.Stop()
	testenv.Eventually(t, "the agent's locks to go", func() bool {
		return Main(t.Context(), []string{"uninstall", "--dry-run"}, Options{Stdout: t.Output(), Stderr: t.Output(), Config: &settings}) == exitOK
	})
	runWith(t, settings, exitUnconfirmed, "uninstall").says(`exchange "warrener.to.`+route.Work, `queue "warrener.commands"`, separate.Vhost)
	runWith(t, settings, exitOK, "uninstall", "--yes").says(`keep    queue "warrener.saved.orders"`, "1 message")
	served.WaitDepth("warrener.saved.orders", 1)
	result := decoded[uninstalled](runWith(t, settings, exitOK, "uninstall", "--yes", "--json", "--vhost", served.Vhost, "--discard", "warrener.saved.orders"))

	if len(result.Removed) != 1 || result.Removed[0].Messages != 1 {
		t.Errorf("got %+v", result)
	}
	if diff := cmp.Diff(before, namesIn(t, home, served, separate)); diff != "" {
		t.Error(diff)
	}
}
