package integration

import (
	"strings"
	"testing"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

func TestDemoRequeuesBillingsOrdersAndARuleHealsOnePaymentAndParksAnother(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)

	story := run(t, []string{
		"WARRENER_TEST_AMQP_URL=" + env.AMQPURL,
		"WARRENER_TEST_REDIS_URL=" + testenv.StartRedis(t).URL,
		"WARRENER_TEST_DIR=" + t.TempDir(),
		"WARRENER_AMQP_URL_FILE=/a/setting/of/the/user", // which the demo must not follow
	}, "../deploy/local/with-agent", agenttest.Binary(t), "../deploy/local/demo")

	for queue, depth := range map[string]int{"orders.billing": 30, "orders.shipping": 0, "orders.email": 0, "orders.dlq": 17, "payments.dlq": 0, "payments.parked": 1} {
		env.WaitDepth(queue, depth)
	}
	if !strings.Contains(story, "payment-1, attempt 2: paid") {
		t.Errorf("no payment healed:\n%s", story)
	}
	if !strings.Contains(story, "orders.shipping") {
		t.Errorf("the summary does not show the other failures:\n%s", story)
	}
}
