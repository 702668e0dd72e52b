package message

import (
	"crypto/sha256"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

func TestChecksumIsTheDocumentedForm(t *testing.T) {
	m := &Message{Delivery: amqp.Delivery{Exchange: "x", RoutingKey: "r", ContentType: "a", DeliveryMode: 2, Headers: amqp.Table{"k": int32(-1)}, Body: []byte("body")}}
	form := "\x00\x00\x00\x01x" + "\x00\x00\x00\x01r" + "\x00\x00\x00\x01a" + strings.Repeat("\x00\x00\x00\x00", 8) + "\x02\x00" + "V" +
		"F\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x01k" + "I" + strings.Repeat("\xff", 8) + "body"
	if m.Checksum() != sha256.Sum256([]byte(form)) {
		t.Errorf("got %s", m.Checksum())
	}
}

func TestChecksumTellsMessagesApart(t *testing.T) {
	seen := map[protocol.Checksum]int{}
	for i, delivery := range []amqp.Delivery{
		{}, {Exchange: "a"}, {RoutingKey: "a"}, {Body: []byte("a")}, {Type: "a"}, {AppId: "a"}, {UserId: "a"}, {Priority: 1}, {DeliveryMode: 1}, {Timestamp: time.Unix(0, 0)},
		{Headers: amqp.Table{"a": nil}}, {Headers: amqp.Table{"a": "1"}}, {Headers: amqp.Table{"a": []byte("1")}},
		{Headers: amqp.Table{"a": int32(1)}}, {Headers: amqp.Table{"a": int64(1)}}, {Headers: amqp.Table{"a": true}},
		{Headers: amqp.Table{"a": []any{"b", "c"}}}, {Headers: amqp.Table{"a": []any{"bc"}}},
		{Headers: amqp.Table{"x-death": []any{amqp.Table{"count": int64(1)}}}},
	} {
		sum := (&Message{Delivery: delivery}).Checksum()
		if earlier, twin := seen[sum]; twin {
			t.Errorf("messages %d and %d have one checksum", earlier, i)
		}
		seen[sum] = i
	}
}

func TestChecksumSurvivesEveryChangeOfARotation(t *testing.T) {
	original := &Message{Delivery: amqp.Delivery{Exchange: "dlx", UserId: "shop", Headers: amqp.Table{
		"CC": []any{"other"}, "x-delivery-count": int64(9),
		"x-death": []any{amqp.Table{"queue": "new"}}, protocol.HeaderOriginalDeath: []any{amqp.Table{"queue": "old"}},
	}}}
	out := original.Copy()
	out.HideCC()
	out.HideUserID()
	out.HideDeaths()
	out.RememberExchange(original.Exchange)
	out.Headers[protocol.HeaderJob] = "job"

	rotated := &Message{Delivery: amqp.Delivery{Exchange: "warrener.to.dlq", UserId: out.UserId, Headers: out.Headers, Redelivered: true}}

	if rotated.Checksum() != original.Checksum() || rotated.PublishedTo() != "dlx" {
		t.Errorf("the rotated message differs: %+v", rotated)
	}
}
