package reading_test

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/internal/reading"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

var firstFailure = time.Date(2025, 3, 1, 10, 0, 0, 0, time.UTC)

// deadLetter is an order of about 1 KiB, as the broker dead-letters it, a tenth of a second after the one before.
func deadLetter(id int) amqp.Delivery {
	queue := [...]string{"orders", "billing", "mail"}[id%3]
	headers := amqp.Table{
		"x-death": []any{amqp.Table{
			"count": int64(1), "exchange": "shop", "queue": queue, "reason": "rejected", "routing-keys": []any{"order.paid"},
			"time": firstFailure.Add(time.Duration(id/10) * time.Second),
		}},
		"x-tenant": [...]string{"acme", "globex"}[id%2], "x-tries": int32(id % 4),
		"x-error": fmt.Sprintf("payment gateway timed out after %d ms", 1000+id%977),
	}
	for _, which := range []string{"x-first-death-", "x-last-death-"} {
		headers[which+"queue"], headers[which+"reason"], headers[which+"exchange"] = queue, "rejected", "shop"
	}
	return amqp.Delivery{
		Exchange: "dlx", RoutingKey: "order.paid", Headers: headers, ContentType: "application/json", DeliveryMode: 2, MessageId: fmt.Sprint("m-", id),
		Body: fmt.Appendf(nil, `{"id":%d,"customer":{"name":"Ada","tier":"gold"},"items":[%s{}]}`, id,
			strings.Repeat(`{"sku":"AB-1234","quantity":2,"price":19.99,"title":"A thing of some use to all"},`, 12)),
	}
}

func deadLetters(count int) (messages []*message.Message) {
	for id := range count {
		messages = append(messages, message.Received(deadLetter(id), "orders.dlq"))
	}
	return messages
}

// oddities each make a dead letter into one that a shortcut in the decoding could get wrong.
var oddities = []func(*amqp.Delivery){
	func(d *amqp.Delivery) { d.Headers = nil },
	func(d *amqp.Delivery) {
		d.Headers, d.Timestamp = amqp.Table{"body": `","body":"`}, firstFailure.Add(-time.Hour)
	},
	func(d *amqp.Delivery) { d.Headers["x-tenant"] = []byte("Initech") },
	func(d *amqp.Delivery) { d.Headers["x-tenant"] = "Zürich \u2028 STRASSE \\" },
	func(d *amqp.Delivery) { d.Headers["x-tenant"] = "straße" },
	func(d *amqp.Delivery) { d.Headers["x-tenant"] = "\xff\xfe" },
	func(d *amqp.Delivery) { d.Headers["x-tries"] = 2.5 },
	func(d *amqp.Delivery) { d.Headers["x-tries"] = float32(3) },
	func(d *amqp.Delivery) { d.Headers["x-tries"] = int8(-1) },
	func(d *amqp.Delivery) { d.Headers["x-tries"] = amqp.Decimal{Scale: 2, Value: 250} },
	func(d *amqp.Delivery) { d.Headers["a/b~"], d.Headers[`q"`] = firstFailure, `say "hi"/bye` },
	func(d *amqp.Delivery) { d.Headers["nested"] = amqp.Table{"in": []any{true, nil, "}],Initech"}} },
	func(d *amqp.Delivery) { d.Headers["x-exception-message"] = "no \"stock\"\n\tat Shop.java" },
	func(d *amqp.Delivery) { d.RoutingKey, d.Priority, d.Redelivered = "k\x80", 3, true },
	func(d *amqp.Delivery) { d.Body, d.ContentType = []byte{0, 0xff, 1}, "" },
	func(d *amqp.Delivery) { d.Body, d.Timestamp = []byte{}, time.Unix(1740823200000, 0) },
	func(d *amqp.Delivery) { d.Body = []byte(`{"id":"Z\u00fcrich","path":"C:\\"}`) },
	func(d *amqp.Delivery) {
		var packed bytes.Buffer
		zipper, _ := zlib.NewWriterLevel(&packed, zlib.HuffmanOnly)
		_, _ = zipper.Write([]byte(`{"id":7,"note":"Initech"}`))
		_ = zipper.Close()
		d.Body, d.Headers["compression"] = packed.Bytes(), "application/x-gzip"
	},
}

// mixed are enough messages for several blocks and pieces, one in five of them odd.
func mixed() (messages []*message.Message) {
	for id := range 180 {
		delivery := deadLetter(id)
		if id%5 == 0 {
			oddities[id/5%len(oddities)](&delivery)
		}
		messages = append(messages, message.Received(delivery, "orders.dlq"))
	}
	return messages
}

func exportOf(t testing.TB, messages []*message.Message) []byte {
	t.Helper()
	var file bytes.Buffer
	buffered := bufio.NewWriter(&file)
	for _, m := range messages {
		must(t, archive.Write(buffered, m.Exported()))
	}
	must(t, buffered.Flush())
	return file.Bytes()
}

func fileOf(content []byte) reading.File {
	return reading.File{Pieces: archive.Pieces(bytes.NewReader(content))}
}

func readingOf(t testing.TB, messages []*message.Message) *reading.Reading {
	t.Helper()
	r, err := reading.New(reading.Setup{})
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	for some := range slices.Chunk(messages, min(len(messages)/12+1, 300)) {
		var page protocol.Page
		for _, m := range some {
			page.Messages = append(page.Messages, m.Exported())
		}
		must(t, r.Add(page))
	}
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
