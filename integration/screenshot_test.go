//go:build screenshot

package integration

import (
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

// TestScreenshot redraws docs/console.png from invented orders. Run it with
//
//	deploy/local/with-servers go test -C integration -tags screenshot -run TestScreenshot
func TestScreenshot(t *testing.T) {
	env := testenv.New(t)
	b := openBrowser(t, env)
	inventOrders(env)

	b.emulate(1200, 940, "light")
	b.open("/queue?name=orders.dlq")
	b.await("Group by")
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	check(t, err)
	check(t, os.WriteFile("../docs/console.png", picture, 0o644))
}

func inventOrders(env *testenv.Env) {
	env.Declare("orders.dlq", nil)
	id := 480_113
	for _, kind := range []struct {
		count          int
		queue, failure string
		ago, spread    time.Duration // its failures lie around that time
	}{
		{1284, "orders.payment", "The payment gateway did not answer in time", 22 * time.Minute, 4 * time.Minute},
		{412, "orders.fulfilment", "No stock reserved for this order", 12 * time.Minute, 3 * time.Minute},
		{96, "orders.invoice", "Tax region is missing from the billing address", 30 * time.Minute, 8 * time.Minute},
		{23, "orders.email", "", 0, 0},
	} {
		env.Declare(kind.queue, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.dlq"})
		orders := make([]amqp.Publishing, kind.count)
		for i := range orders {
			id += 7
			orders[i] = amqp.Publishing{
				MessageId: fmt.Sprint("order-", id), ContentType: "application/json", AppId: "checkout", Headers: amqp.Table{},
				Body: fmt.Appendf(nil, `{"order":%d,"total":%d.90,"currency":"EUR","sku":"KT-204"}`, id, 20+id%180),
			}
			if kind.failure != "" {
				failed := time.Now().UTC().Add(time.Duration(math.Sqrt2*math.Erfinv(2*(float64(i)+0.5)/float64(kind.count)-1)*float64(kind.spread)) - kind.ago)
				orders[i].Headers = amqp.Table{
					"NServiceBus.FailedQ": kind.queue, "NServiceBus.ExceptionInfo.Message": kind.failure,
					"NServiceBus.TimeOfFailure": failed.Format(time.DateTime) + ":000000 Z",
				}
			}
		}
		if kind.failure != "" {
			env.Publish("", "orders.dlq", orders...)
			continue
		}
		env.Publish("", kind.queue, orders...)
		env.Reject(kind.queue, kind.count)
	}
	env.WaitDepth("orders.dlq", 1815)
}
