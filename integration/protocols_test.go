package integration

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

// speak runs the client that knows the other protocols, and returns what it printed.
func speak(t *testing.T, verb, address string, args ...string) string {
	t.Helper()
	return run(t, nil, "node", append([]string{"testdata/protocols/client.js", verb, address}, args...)...)
}

func runScript(t *testing.T, env *testenv.Env, script string) string {
	t.Helper()
	output, err := shell(t, env, script).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func TestRheaGetsBackTheBytesThatItSent(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		agenttest.Start(t, env)
		env.Declare("work", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"})
		for _, queue := range []string{"dlq", "parked", "copies", "imported"} {
			env.Declare(queue, nil)
		}
		if env.Major() < 4 { // It cannot store such a message, and the option changes nothing.
			runScript(t, env, "warrener list dlq --protocol amqp-1.0")
			return
		}
		sent := speak(t, "amqp-send", env.AMQPURL, "work")
		count := strings.Count(sent, "\n")
		speak(t, "amqp-reject", env.AMQPURL, "work", fmt.Sprint(count))
		env.WaitDepth("dlq", count)

		shown := runScript(t, env, `
			for look in $(seq 12); do warrener list dlq >/dev/null; done
			warrener list dlq --where 'amqp10.group_sequence == 3 && body.n == 0'
			warrener export dlq saved.jsonl
			warrener import imported saved.jsonl
			warrener copy dlq --all --to-queue copies --yes
			warrener move dlq --all --to-queue parked --yes
			warrener requeue parked --all --yes`)

		if !strings.Contains(shown, "order.placed") {
			t.Errorf("the list lacks the subject:\n%s", shown)
		}
		for _, queue := range []string{"work", "copies", "imported"} {
			env.WaitDepth(queue, count)
			if got := speak(t, "amqp-receive", env.AMQPURL, queue, fmt.Sprint(count)); got != sent {
				t.Errorf("%s has\n%.2000s\nand not\n%.2000s", queue, got, sent)
			}
		}
	})
}

func testMQTTAndSTOMP(t *testing.T, node *testenv.Broker) {
	env := node.Env(t)
	agenttest.Start(t, env)
	env.Declare("parked", nil)
	env.Declare("readings", nil)
	address, err := url.Parse(env.AMQPURL)
	check(t, err)

	address.Host = stompHost + ":" + node.SparePort
	speak(t, "stomp-send", address.String(), "parked")
	runScript(t, env, "warrener move parked --all --to-queue readings --yes")
	frame := speak(t, "stomp-receive", address.String(), "readings")
	for _, line := range []string{"content-type:text/plain", "correlation-id:7", "persistent:true", "priority:0", "site:basel", "21.5"} {
		if !strings.Contains(frame, "\n"+line+"\n") {
			t.Errorf("the STOMP frame lacks %s:\n%s", line, frame)
		}
	}

	if env.Major() < 4 {
		return // RabbitMQ 3.10 has no MQTT 5.
	}
	password, _ := address.User.Password()
	address.Host, address.User = mqttHost+":"+node.SparePort, url.UserPassword(env.Vhost+":"+address.User.Username(), password)
	env.Bind("parked", "amq.topic", "published", nil)
	speak(t, "mqtt-subscribe", address.String(), "subscribed")
	speak(t, "mqtt-send", address.String(), "published")
	runScript(t, env, "warrener copy parked --all --to-queue readings --yes")
	wantEqual(t, "the MQTT message's expiration", env.Drain("readings")[0].Expiration, "3600000")
	runScript(t, env, "warrener move parked --all --to-exchange amq.topic --to-routing-key subscribed --yes")
	wantEqual(t, "the MQTT message", speak(t, "mqtt-receive", address.String(), "subscribed"), "21.5 text/plain replies/7 00ff basel acme\n")
}
