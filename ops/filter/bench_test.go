package filter

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// kibibyteOrder is a dead letter with about 1 KiB of JSON and an error text.
func kibibyteOrder() message.Message {
	m := deadLetter(time.Now())
	m.Body = fmt.Appendf(nil, `{"id": 9007199254740993, "customer": {"name": "Ada", "tier": "gold"}, "items": [%s{}], "total": 99.5}`,
		strings.Repeat(`{"sku": "AB-1234", "quantity": 2, "price": 19.99, "title": "A thing of some use"},`, 11))
	m.Headers["error"] = "order 48213 of customer 7c9e6679-7425-40de-944b-e07fc1f90ae7 was not found at 2025-03-01T10:00:00Z"
	return *m
}

func BenchmarkMatch(b *testing.B) {
	for _, bench := range [][2]string{
		{"header", `headers.tenant == "acme"`},
		{"origin", `origin.queue == "orders" && origin.reason == "rejected"`},
		{"text", `text.contains("gold")`},
		{"body", `body.customer.tier == "gold"`},
		{"loop", `body.items.exists(i, i.quantity == 2)`},
		{"search", `search("GOLD")`},
		{"pattern", `pattern(headers.error) == "order # of customer # was not found at #"`},
	} {
		b.Run(bench[0], func(b *testing.B) {
			filter, order := compile(b, bench[1]), kibibyteOrder()
			var m message.Message
			twin := slices.Clone(order.Body)
			for b.Loop() {
				order.Body, twin = twin, order.Body // or the decoder would remember the body
				m = order                           // forgets the origin
				if match, err := filter.Match(context.Background(), &m); !match {
					b.Fatal("no match:", err)
				}
			}
		})
	}
	b.Run("baseline json.Unmarshal", func(b *testing.B) {
		body := kibibyteOrder().Body
		for b.Loop() {
			if err := json.Unmarshal(body, new(any)); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkBody(b *testing.B) {
	item := map[string]any{"sku": "AB-1234", "quantity": 2, "price": 19.99, "title": "A thing of some use"}
	for _, codec := range []protocol.Codec{protocol.JSON, protocol.Msgpack} {
		for _, kibibytes := range []int{1, 64} {
			order := kibibyteOrder()
			order.ContentType = string(codec)
			order.Body, _ = codec.Marshal(map[string]any{
				"customer": map[string]any{"tier": "gold"}, "items": slices.Repeat([]any{item}, 13*kibibytes),
			})
			for _, bench := range [][2]string{{"field", `body.customer.tier == "gold"`}, {"loop", `body.items.all(i, i.quantity == 2)`}} {
				b.Run(fmt.Sprint(path.Base(string(codec)), " ", kibibytes, " KiB ", bench[0]), func(b *testing.B) {
					filter := compile(b, bench[1])
					twin := slices.Clone(order.Body)
					for b.Loop() {
						order.Body, twin = twin, order.Body
						if match, err := filter.Match(context.Background(), &order); !match {
							b.Fatal("no match:", err)
						}
					}
				})
			}
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	for name, city := range map[string]string{"ASCII": "Zurich", "UTF-8": "Zürich", "escaped": `Z\u00fcrich`} {
		b.Run(name, func(b *testing.B) {
			filter, order := compile(b, `search("absent")`), kibibyteOrder()
			order.Body = fmt.Appendf(nil, "[%s{}]", strings.Repeat(`{"sku": "AB-1234", "quantity": 2, "city": "`+city+`"},`, 1200))
			b.SetBytes(int64(len(order.Body)))
			twin := slices.Clone(order.Body)
			for b.Loop() {
				order.Body, twin = twin, order.Body
				if match, err := filter.Match(context.Background(), &order); match || err != nil {
					b.Fatal(match, err)
				}
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	b.Run("where", func(b *testing.B) {
		for b.Loop() {
			compile(b, `headers.tenant == "acme"`)
		}
	})
	b.Run("default summary", func(b *testing.B) {
		for b.Loop() {
			summarise(b, nil, 0, "")
		}
	})
}

func BenchmarkSummary(b *testing.B) {
	summary, order := summarise(b, nil, 0, ""), kibibyteOrder()
	var m message.Message
	for b.Loop() {
		m = order
		summary.Add(&m)
	}
}
