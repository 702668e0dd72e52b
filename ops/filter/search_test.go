package filter

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/cases"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

func searchFinds(t *testing.T, text string, m *message.Message) bool {
	t.Helper()
	filter, err := Compile(protocol.Selection{Search: text}, body.NewDecoder(nil))
	if err != nil {
		t.Fatal(err)
	}
	found, _ := filter.Match(t.Context(), m)
	return found
}

func TestSearchFindsTextWhereverItIsShown(t *testing.T) {
	t.Parallel()
	for i, delivery := range []amqp.Delivery{
		{Body: []byte(`{"id": 4711, "city": "zürich"}`)},
		{Body: []byte(`{"id": "\u0034711", "city": "Z\u00fcrich"}`)},
		{Body: []byte(`["\\", "a\"", "", {"\u0034711": "\"Z\u00fcrich"}, "cut\`)},
		{Body: []byte("4711 Z\xfcrich"), ContentType: "text/plain; charset=ISO-8859-1"},
		{Body: []byte("<a>4711 Z&#252;rich</a>"), ContentType: "text/xml"},
		{Body: []byte("\x92\xcd\x12\x67\xa7Zürich"), ContentType: "application/msgpack"},
		{Body: []byte("\xac\xed\xc34711\xe2\x00Zürich\xff")},
		zip(t, "gzip", "4711 Zürich").Delivery,
		{RoutingKey: "Zürich.4711"},
		{MessageId: "4711", AppId: "Zürich"},
		{Headers: amqp.Table{"id": int32(4711), "Zürich": nil}},
		{Headers: amqp.Table{"a": []any{amqp.Table{"b": []byte("4711 Zürich")}}}},
	} {
		for _, text := range []string{"4711", "\uFEFF 4711\r\n", "ZÜRICH"} {
			if !searchFinds(t, text, newMessage(delivery)) {
				t.Errorf("message %d: %q is not found", i, text)
			}
		}
		if searchFinds(t, "4712", newMessage(delivery)) || searchFinds(t, "47.1", newMessage(delivery)) {
			t.Errorf("message %d: other text is found", i)
		}
	}
}

func TestSearchSelectsNothingForAReasonThatIsNotShown(t *testing.T) {
	t.Parallel()
	for i, delivery := range []amqp.Delivery{
		{Body: []byte("\x944711"), ContentType: "application/msgpack"}, // [52,55,49,49]
		{Headers: amqp.Table{protocol.HeaderJob: "ab4711", "x-delivery-count": 4711, "x-stream-offset": 4711}},
		{Headers: amqp.Table{"a": []any{47, 11}, "b": []byte("\xff4711")}},
		{RoutingKey: "47", MessageId: "47", Type: "11", Body: []byte("11")},
	} {
		if searchFinds(t, "4711", newMessage(delivery)) {
			t.Errorf("message %d is selected", i)
		}
	}
	dead := deadLetter(time.Now())
	for _, text := range []string{"queue", "death", "content_type", "map[", "orders.dlq", "<nil>"} {
		if searchFinds(t, text, dead) {
			t.Errorf("%q selects a dead letter", text)
		}
	}
	if !searchFinds(t, "rejected", dead) {
		t.Error("the values of a death are not searched")
	}
}

func TestAGroupsWhereKeepsTheCommandsSearch(t *testing.T) {
	t.Parallel()
	const text = `"a\b" é`
	summary, err := NewSummary(nil, 0, protocol.Selection{Search: text, Where: "size > 1 || false"}, body.NewDecoder(nil))
	if err != nil {
		t.Fatal(err)
	}
	summary.Add(withBody(text))
	where := summary.Result().Groups[0].Where
	expect(t, matches, withBody(text), where)
	expect(t, differs, withBody("other"), where)
	expectRefusal(t, `search(" ")`, "text in quotes")
	expect(t, fails, withBody("["+strings.Repeat("1,", 20_000)+"1]"), `body.exists(item, search("absent"))`)
}

func TestFoldingInStretchesIsFoldingAllAtOnce(t *testing.T) {
	t.Parallel()
	random, s := rand.New(rand.NewPCG(1, 0)), newSearch("")
	for range 2000 {
		parts := make([]string, random.IntN(12))
		for i := range parts {
			parts[i] = pick(random, "A", "@[`{", "Plain ASCII", "Ü", "ẞ", "\u212a", "ΐ", "ЖУК", "注", "\xff", "\xe2\x84")
		}
		text := strings.Join(parts, "")
		if got, want := string(s.fold(text)), cases.Fold().String(text); got != want {
			t.Fatalf("%q gives %q, want %q", text, got, want)
		}
	}
}
