package integration

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

func TestTheGuidesCommandsEmptyADeadLetterQueueWithoutAnAgent(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	guide, err := os.ReadFile("../docs/dead-letter-guide.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, queue := range []string{"orders", "orders.dlq", "orders.parked"} {
		env.Declare(queue, nil)
	}
	var messages []amqp.Publishing
	var requeued []string
	for id := 1; id <= 40; id++ {
		requeued = append(requeued, fmt.Sprintf(`{"id":%d,"currency":"EUR"}`, id))
		messages = append(messages, failed(requeued[id-1], "orders", fmt.Sprintf("payment gateway timed out after %d ms", 5000+id)))
	}
	for id := 41; id <= 49; id++ {
		messages = append(messages, failed(fmt.Sprintf(`{"id":%d,"test":true}`, id), "orders", fmt.Sprintf("no customer %d", id)))
	}
	messages = append(messages, failed(`{"id":50,"currency":"EURO"}`, "orders", "unknown currency"), failed("<order/>", "orders", "not JSON"))
	env.Publish("", "orders.dlq", messages...)
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(guide, -1) {
		script.Write(block[1])
	}

	out, err := shell(t, env, "set -x\n"+script.String()).CombinedOutput()

	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, block := range regexp.MustCompile("(?s)```text\n(.*?)```").FindAllSubmatch(guide, -1) {
		if !strings.Contains(string(out), string(block[1])) {
			t.Errorf("the output lacks %q:\n%s", block[1], out)
		}
	}
	env.WantBodies("orders.dlq")
	env.WantBodies("orders", append(requeued, `{"id":50,"currency":"EUR"}`)...)
	if parked := testenv.Bodies(env.Drain("orders.parked")); len(parked) != 2 || parked[0] != `{"id":41,"test":true}` || parked[1] != "<order/>" {
		t.Errorf("parked: %q", parked)
	}
}

// failed is a message as Spring's RepublishMessageRecoverer leaves it.
func failed(body, origin, reason string) amqp.Publishing {
	headers := amqp.Table{"x-original-exchange": "", "x-original-routingKey": origin}
	headers["x-exception-message"], headers["x-exception-stacktrace"] = reason, "at Shop.pay"
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: headers, Body: []byte(body)}
}
