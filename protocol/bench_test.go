package protocol

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func deadLetter(body []byte) Message {
	at := time.Unix(1_700_000_000, 0)
	death := func(queue, reason string) amqp.Table {
		return amqp.Table{"count": int64(1), "exchange": "shop", "queue": queue, "reason": reason, "routing-keys": []any{"order.paid"}, "time": at}
	}
	return Message{
		Checksum: Checksum{}.String(), RoutingKey: "order.paid", Properties: Properties{DeliveryMode: 2}, Body: body, Size: len(body),
		Headers: amqp.Table{
			"x-death": []any{death("orders", "rejected"), death("retry", "expired")}, "tenant": "acme",
			"x-first-death-exchange": "shop", "x-first-death-queue": "retry", "x-first-death-reason": "expired",
			"x-exception-stacktrace": strings.Repeat("\tat com.example.orders.PaymentClient.charge(PaymentClient.java:142)\n", 15),
		},
		Origin: &Origin{Queue: "orders", Exchange: "shop", RoutingKey: "order.paid", Reason: "rejected", Time: At(at), Deaths: 2, Convention: "x-death"},
	}
}

// BenchmarkMessages times a command's worth of messages on each way through a codec.
func BenchmarkMessages(b *testing.B) {
	document := func(size int) []byte { return bytes.Repeat([]byte(`{"sku":"A-1042","name":"Café"},`), size/32) }
	binary := make([]byte, 64<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(binary)
	for _, load := range []struct {
		name    string
		message Message
		count   int
	}{
		{"100B", Message{Body: document(100)}, 1000},
		{"1KiB", Message{Body: document(1 << 10)}, 1000},
		{"dead", deadLetter(document(1 << 10)), 200},
		{"64KiB-binary", Message{Body: binary}, 16},
		{"4MiB", Message{Body: document(4 << 20)}, 1},
	} {
		for name, codec := range map[string]Codec{"json": JSON, "msgpack": Msgpack} {
			page := Page{Messages: slices.Repeat([]Message{load.message}, load.count)}
			encoded, _ := codec.Marshal(page)
			for way, do := range map[string]func() error{
				"encode":  func() error { _, err := codec.Marshal(page); return err },
				"reply":   func() error { return codec.Unmarshal(encoded, new(Page)) },
				"command": func() error { return codec.Decode(encoded, new(PublishRequest)) },
			} {
				b.Run(way+"/"+name+"/"+load.name, func(b *testing.B) {
					for b.Loop() {
						if err := do(); err != nil {
							b.Fatal(err)
						}
					}
					b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*load.count), "µs/message")
				})
			}
		}
	}
}
