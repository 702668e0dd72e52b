package filter

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

type outcome string

const (
	matches outcome = "matches"
	differs outcome = "does not match"
	fails   outcome = "fails"
)

// fataler is a test, a benchmark or a property.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func compile(t fataler, where string) *Filter {
	t.Helper()
	filter, err := Compile(protocol.Selection{Where: where}, body.NewDecoder(nil))
	if err != nil {
		t.Fatalf("%s: %v", where, err)
	}
	return filter
}

func expect(t *testing.T, want outcome, m *message.Message, filters ...string) {
	t.Helper()
	for _, where := range filters {
		got := differs
		if match, err := compile(t, where).Match(context.Background(), m); match {
			got = matches
		} else if err != nil {
			got = fails
		}
		if got != want {
			t.Errorf("%.200s: it %s; want: it %s", where, got, want)
		}
	}
}

func newMessage(delivery amqp.Delivery) *message.Message {
	return &message.Message{Delivery: delivery, Queue: "orders.dlq"}
}

func withBody(body string) *message.Message { return newMessage(amqp.Delivery{Body: []byte(body)}) }

func deadLetter(at time.Time) *message.Message {
	return newMessage(amqp.Delivery{
		Exchange: "dlx", RoutingKey: "order.created", ContentType: "application/json", Type: "OrderCreated", Priority: 3, Timestamp: at,
		Headers: amqp.Table{"tenant": "acme", "x-death": []any{amqp.Table{
			"queue": "orders", "reason": "rejected", "exchange": "shop", "routing-keys": []any{"order.created"}, "count": int64(2), "time": at,
		}}},
		Body: []byte(`{"id": 7, "customer": {"name": "Zo\u00eb"}, "items": [{"sku": "a", "n": 2}, {"sku": "b", "n": 1}], "paid": true, "note": null}`),
	})
}

func TestFiltersSeeEveryVariable(t *testing.T) {
	t.Parallel()
	m := deadLetter(time.Now().Add(-2 * time.Hour))
	expect(t, matches, m,
		`exchange == "dlx" && routing_key.startsWith("order.") && size == size(bytes(text))`,
		`headers.tenant == "acme" && headers["x-death"][0].count == 2 && "tenant" in headers && headers.`+"`x-death`"+`.size() == 1`,
		`properties.type == "OrderCreated" && properties.priority > 2.5 && has(properties.timestamp)`,
		`origin != null && origin.queue in ["orders"] && origin.reason == "rejected" && origin.deaths == 2`,
		`[origin].exists(o, o.exchange == "shop") && dyn(properties).priority == 3`,
		`origin.time < now - duration("1h") && properties.timestamp > now - duration("3h") && headers["x-death"][0].time == origin.time`,
		`body.customer.name == "Zoë" && body.customer == {"name": "Zoë"} && body.note == null && size(body) == 5 && "id" in body`,
		`body.items.exists(i, i.sku == "b" && i.n < body.id) && body.items.map(i, i.sku).join("+") == "a+b"`,
		`body.paid`, `body.?absent.orValue(1) == 1`, `orNull(body.a.b) == null`, `(size > 0 ? body : headers).id == 7`,
		`text.contains("sku") && routing_key.upperAscii().split(".")[1].matches("^CRE") && routing_key.replace(".", "").indexOf("c") == 5`,
		"\uFEFF origin.queue == 'orders'\r\n\r\n && true // why not\r\n",
	)
	expect(t, differs, m, `has(headers.absent)`, `has(body.customer.age)`, `body.id == "7"`)
	expect(t, fails, m, `headers.absent == 1`, `headers.absent != 1`, `body.id`, `body.id.startsWith("7")`)

	m.Headers[protocol.HeaderOriginalExchange] = "first"
	expect(t, matches, m, `exchange == "first"`)
}

func TestAbsentFieldsAreEmptyButAnAbsentTimeIsNeitherOldNorNew(t *testing.T) {
	t.Parallel()
	m := withBody("")
	expect(t, matches, m, `origin == null && origin.queue == "" && origin.deaths == 0 && !has(origin.queue) && !has(origin.time)`,
		`properties.message_id == "" && properties.priority == 0 && !has(properties.timestamp) && text == "" && size(headers) == 0`)
	expect(t, fails, m, `properties.timestamp < now`, `properties.timestamp >= now`, `origin.time < now`, `body == null`)
}

func TestWholeNumbersCompareExactly(t *testing.T) {
	t.Parallel()
	const body = `{"id": 9007199254740993, "max": 18446744073709551615, "wide": 340282366920938463463374607431768211455, "a": 5, "b": 5.0, "c": 5e0}`
	expect(t, matches, withBody(body),
		`body.id == 9007199254740993 && body.id > 9007199254740992 && body.id in [1, 9007199254740993] && body.id % 2 == 1`,
		`body.max == 18446744073709551615 && body.max == 18446744073709551615u && body.max > 18446744073709551614 && body.max > -1`,
		`string(body.max) == "18446744073709551615" && body.wide == "340282366920938463463374607431768211455"`,
		`body.a == 5.0 && body.b == 5 && body.c == 5 && body.a == body.b && body.b in [5] && body.a < 5.5 && body.b >= 5`)
	expect(t, differs, withBody(body), `body.id == 9007199254740992`, `body.id in [9007199254740992]`, `body.max == 18446744073709551614`)

	for _, five := range []any{int8(5), uint8(5), int16(5), uint16(5), int32(5), uint32(5), int64(5), float32(5), 5.0, amqp.Decimal{Scale: 1, Value: 50}} {
		expect(t, matches, newMessage(amqp.Delivery{Headers: amqp.Table{"n": five, "list": []any{five}}}),
			`headers.n == 5 && headers.n == 5.0 && headers.n > 4 && headers.n in [5] && 5 in headers.list && int(headers.n) + 1 == 6`)
	}
}

func TestHeadersCompareAsTheyRead(t *testing.T) {
	t.Parallel()
	m := newMessage(amqp.Delivery{Headers: amqp.Table{
		"raw": []byte("acme"), "binary": []byte{0xff}, "nested": amqp.Table{"raw": []byte("x")}, "ratio": float32(0.1), "void": nil,
	}})
	expect(t, matches, m, `headers.raw == "acme" && headers.raw.startsWith("ac") && headers.raw in ["acme"] && headers.nested.raw == "x"`,
		`bytes(headers.binary) == b"\xff" && headers.ratio == 0.1 && headers.void == null`)
}

func zip(t *testing.T, encoding, content string) *message.Message {
	t.Helper()
	var body bytes.Buffer
	var writer io.WriteCloser = gzip.NewWriter(&body)
	switch encoding {
	case "zlib", "deflate":
		writer = zlib.NewWriter(&body)
	case "Deflate":
		writer, _ = flate.NewWriter(&body, flate.BestSpeed)
	}
	if _, err := io.WriteString(writer, content); err != nil || writer.Close() != nil {
		t.Fatal("cannot zip:", err)
	}
	return newMessage(amqp.Delivery{ContentEncoding: encoding, Body: body.Bytes()})
}

func TestBodiesAreDecodedByTheirProperties(t *testing.T) {
	t.Parallel()
	for _, contentType := range []string{"", "text/plain", "Application/JSON; charset=utf-8", "application/vnd.masstransit+json"} {
		expect(t, matches, newMessage(amqp.Delivery{ContentType: contentType, ContentEncoding: "utf-8", Body: []byte("\uFEFF {\"id\": 1, \"id\": 7}\r\n")}),
			`body.id == 7`, `body == {"id": 7}`)
	}
	expect(t, matches, withBody(`{"a": 1, "b": 1, "\u0061": 2}`), `body.a == 2`)
	expect(t, matches, withBody(`{"a.b": 1, "*": 2, "": 3, "c": 4, "d": 5}`), `body["a.b"] + body["*"] + body[""] + body.c + body.d == 15 && !has(body.a)`)
	for _, encoding := range []string{"gzip", "GZIP:UTF-8", "zlib", "deflate", "Deflate"} {
		expect(t, matches, zip(t, encoding, `{"id": 7}`), `body.id == 7 && text.startsWith("{")`)
	}
	packed, err := protocol.Msgpack.Marshal(map[string]any{"id": uint64(math.MaxUint64), "n": 200, "raw": []byte("x"), "list": []any{1.5, nil}})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, matches, newMessage(amqp.Delivery{ContentType: "application/x-msgpack", Body: packed}),
		`body.id == 18446744073709551615 && body.n - 1 == 199 && body.raw == "x" && body.list == [1.5, null]`)
}

func TestABadBodyFailsOnlyFiltersThatReadIt(t *testing.T) {
	t.Parallel()
	for _, m := range []*message.Message{
		withBody(`{"id": 7`), withBody(`{"id": 7} x`), withBody("plain"),
		withBody(strings.Repeat("[", protocol.MaxDepth+1) + strings.Repeat("]", protocol.MaxDepth+1)),
		withBody("[" + strings.Repeat("0,", protocol.MaxValues) + "0]"),
		newMessage(amqp.Delivery{ContentEncoding: "gzip", Body: []byte("7")}),
		newMessage(amqp.Delivery{ContentEncoding: "zstd", Body: []byte("7")}),
		newMessage(amqp.Delivery{ContentType: "application/msgpack", Body: []byte{0xdd, 0xff, 0xff, 0xff, 0xff}}),
	} {
		expect(t, fails, m, `body != null`)
		expect(t, matches, m, `size > 0`, `size > 0 || body.id == 7`)
	}
}

func TestAMistakeIsShownWithItsPosition(t *testing.T) {
	t.Parallel()
	for where, want := range map[string]string{
		`origin.queu == "a"`:            "line 1, column 7: undefined field 'queu'",
		`has(properties.messageId)`:     "undefined field 'messageId'",
		"size > 1 &&\n  heders.a":       "line 2, column 3: undeclared reference to 'heders'",
		`size = 1`:                      "line 1, column 6: Syntax error",
		`origin.deaths == "2"`:          "line 1, column 15: found no matching overload",
		`routing_key`:                   "line 1, column 1: the result is of type string",
		`now > now - duration("1 day")`: "line 1, column 22: invalid duration",
		`text.matches("(")`:             "line 1, column 14: invalid matches",
		`text.matches(routing_key)`:     "line 1, column 14: this argument of matches must be a literal",
		`size({text: 1}) > 0`:           "line 1, column 7: a map's key must be a literal",
		`google.protobuf.BoolValue{}`:   "cannot build an object",

		" \r\n":          "empty",
		"text == '\xff'": "not UTF-8",
	} {
		expectRefusal(t, where, want)
	}
}

func expectRefusal(t *testing.T, where, want string) {
	t.Helper()
	if _, err := Compile(protocol.Selection{Where: where}, body.NewDecoder(nil)); !errors.Is(err, protocol.CodeBadFilter) || !strings.Contains(err.Error(), want) {
		t.Errorf("%.60s: got %v, want a bad_filter with %q", where, err, want)
	}
}

func TestAnExpressionPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	expectRefusal(t, strings.Repeat("true ||", 10_000), "the limit is 65536")
	expectRefusal(t, strings.Repeat("(", 20_000), "recursion limit")
	expectRefusal(t, "size in ["+strings.Repeat("1,", maxNodes)+"1]", "node count")
	expectRefusal(t, "[1]"+strings.Repeat(".map(x, [[[[[[[[x]]]]]]]])", 25), "values nested")
	expectRefusal(t, `text.matches("`+strings.Repeat("a", maxRegexBytes+1)+`")`, "longer than")
	expectRefusal(t, strings.Repeat(`text.matches("a{1000}") || `, 30)+"true", "instructions")
}

// Without the budget, each of these would take hours or all memory.
func TestWorkOnAMessageIsBounded(t *testing.T) {
	t.Parallel()
	m := withBody("[" + strings.Repeat("1,", 2000) + "1]")
	expect(t, fails, m,
		`body.all(a, body.all(b, body.all(c, body.all(d, true))))`,
		`orNull(body.all(a, body.all(b, body.all(c, body.all(d, true))))) == null || true`,
		`text`+strings.Repeat(`.replace("1", "1111111111")`, 12)+` != ""`,
		`"1"`+strings.Repeat(`.replace("", "`+strings.Repeat("1", 1000)+`")`, 4)+` != ""`,
		`[text]`+strings.Repeat(`.map(x, x + x + x + x + x + x + x + x)`, 12)+`.size() > 0`,
		`[body]`+strings.Repeat(`.map(x, dyn([`+strings.Repeat("x, ", 100)+`x]))`, 6)+`.all(x, x == x)`,
		`[body]`+strings.Repeat(`.map(x, x + x + x + x + x + x + x + x)`, 12)+`.all(x, 2 in x)`,
	)
	large := withBody(`{"limit": 5, "items": [` + strings.Repeat(`{"n": 1, "sku": "abc"},`, 20_000) + `{"n": 9, "sku": "abc"}]}`)
	expect(t, matches, large, `body.items.filter(i, i.n > body.limit && size(body.items) > 1).size() == 1 && text.matches("n.: 9")`)
}

func TestEachMessageHasItsOwnBudgetAndBody(t *testing.T) {
	t.Parallel()
	filter := compile(t, `body.all(a, body.all(b, a == b))`)
	if _, err := filter.Match(context.Background(), withBody("["+strings.Repeat("1,", 2000)+"1]")); err == nil {
		t.Error("four million turns were within the budget")
	}
	if match, err := filter.Match(context.Background(), withBody("[2, 2]")); !match {
		t.Errorf("the next message does not match: %v", err)
	}
}
