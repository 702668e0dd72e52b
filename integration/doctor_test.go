package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
)

type finding struct {
	Level, Message string
	Commands       []string
}

func warningsOf(t *testing.T, settings client.Config) []finding {
	t.Helper()
	findings := replyTo[struct{ Findings []finding }](t, settings, "doctor").Findings
	return slices.DeleteFunc(findings, func(found finding) bool { return found.Level == "ok" })
}

func testNamesake(t *testing.T, node *testenv.Broker, shared *testenv.Env) {
	other := node.Env(t)
	other.API(http.MethodPut, "vhosts/"+shared.Vhost, nil)
	wantExit(t, client.Config{URL: shared.AMQPURL, ManagementURL: other.ManagementURL}, 3, "belongs to another broker", "doctor")
}

// testMends needs rabbitmqctl, and so a private broker.
func testMends(t *testing.T, node *testenv.Broker) {
	env := node.Env(t)
	const odd = `-it's a "dead" $queue (1)`
	env.Declare(odd, amqp.Table{amqp.QueueTypeArg: testenv.Quorum})
	env.Declare("a", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": odd})
	env.Policy("team", "dead", map[string]any{"message-ttl": 60_000, "delivery-limit": 3, "overflow": "drop-head"})
	env.OperatorPolicy("site", "dead", map[string]any{"max-length": 1})
	env.Declare("short", amqp.Table{"x-max-length": 1})
	env.Declare("b", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "short"})
	env.Declare("c", amqp.Table{"x-dead-letter-exchange": "gone"})
	env.Declare("d", amqp.Table{"x-dead-letter-exchange": env.Exchange(amqp.ExchangeDirect, nil), "x-dead-letter-routing-key": "lost"})
	settings := client.Config{URL: env.NewUser("management", "", "^a$", "^a$|^warrener").AMQPURL, ManagementURL: env.ManagementURL}

	for _, finding := range append(warningsOf(t, administratorOf(env)), warningsOf(t, settings)[0]) {
		node.Shell(strings.Join(finding.Commands, "\n"))
	}

	if left := warningsOf(t, administratorOf(env)); len(left) > 0 {
		t.Errorf("after the mends: %+v", left)
	}
	if left := warningsOf(t, settings); strings.Contains(left[0].Message, "configure") || strings.Contains(left[0].Message, "write") {
		t.Errorf("after the mend of the permissions: %+v", left)
	}
	if policies := string(env.API(http.MethodGet, "policies/"+env.Vhost, nil)); strings.Count(policies, "drop-head") != 2 {
		t.Errorf("the policy's other key was not kept: %s", policies)
	}
	for _, source := range []string{"a", "b", "c", "d"} {
		env.Publish("", source, testenv.Messages("1", "2", "3")...)
		env.Reject(source, 3)
	}
	for queue, depth := range map[string]int{odd: 3, "short": 1, "short.overflow": 2, "gone.dlq": 3, "d.dlq": 3} {
		env.WaitDepth(queue, depth)
	}
}
