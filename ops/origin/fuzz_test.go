package origin_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// FuzzAnyHeaderOrBodyIsSafe replaces the body of a failed message, then each header in turn with values of several types.
func FuzzAnyHeaderOrBodyIsSafe(f *testing.F) {
	for i, format := range formats() {
		f.Add(uint8(i), format.failed.Body)
		for _, value := range format.failed.Headers {
			f.Add(uint8(i), fmt.Append(nil, value))
		}
	}
	f.Add(uint8(0), []byte(`O:36:\"Symfony\\Component\\Messenger\\Envelope\"ErrorDetailsStamp\0exceptionMessage\";s:9:\"a\`))
	f.Fuzz(func(t *testing.T, index uint8, data []byte) {
		all := formats()
		format := all[int(index)%len(all)]
		delivery := format.delivery()
		delivery.Body = data
		checkSafe(t, delivery, format.source)

		entry := amqp.Table{"queue": data, "reason": "rejected", "exchange": string(data), "routing-keys": []any{data}, "count": data}
		for _, header := range append(slices.Collect(maps.Keys(format.failed.Headers)), "x-death", protocol.HeaderOriginalDeath) {
			for _, value := range []any{string(data), data, nil, int64(len(data)) << 60, entry, []any{data, nil, entry}} {
				delivery := format.delivery()
				delivery.Headers = amqp.Table{}
				maps.Copy(delivery.Headers, format.failed.Headers)
				delivery.Headers[header] = value
				checkSafe(t, delivery, format.source)
			}
		}
	})
}

func checkSafe(t *testing.T, delivery *amqp.Delivery, source string) {
	before := fmt.Sprint(delivery)
	plan, out := retry(delivery, source)
	if fmt.Sprint(delivery) != before {
		t.Fatalf("the delivery changed from %s", before)
	}
	o := alone.Find(delivery, source).Origin
	if plan.Origin != nil {
		plan.Origin.Error = o.Error
		wantEqual(t, "Find beside Retry", o, plan.Origin)
	}
	if o != nil {
		if max(len(o.Queue), len(o.Exchange), len(o.RoutingKey)) > protocol.MaxName || !utf8.ValidString(o.Error) || o.Deaths < 1 {
			t.Fatalf("unusable origin %+v", o)
		}
	}
	if err := out.Headers.Validate(); err != nil || out.UserId != "" || out.Expiration != "" {
		t.Fatalf("the retry is %+v: %v", out, err)
	}
	for _, header := range []string{"CC", "BCC", "x-death", protocol.HeaderOriginalDeath, protocol.HeaderJob} {
		if _, present := out.Headers[header]; present {
			t.Fatalf("the retry of %s has %s", before, header)
		}
	}
}
