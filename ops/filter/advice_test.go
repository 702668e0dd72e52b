package filter

import (
	"context"
	"errors"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/protocol"
)

// mistake is the error for a where, which a summary must report as a filter does.
func mistake(t *testing.T, where string) *protocol.Error {
	t.Helper()
	_, err := Compile(protocol.Selection{Where: where}, nil)
	_, ofSummary := NewSummary(nil, 0, protocol.Selection{Where: where}, nil)
	if err == nil || ofSummary == nil || err.Error() != ofSummary.Error() {
		t.Errorf("%s: a filter gives %v, and a summary %v", where, err, ofSummary)
		return &protocol.Error{}
	}
	return protocol.AsError(err)
}

func TestAMistakeSaysWhatToTypeInstead(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{`origin.time < now - duration("14d")`, `origin.time < now - duration("336h")`},
		{`origin.time < now - duration('1d12h')`, `origin.time < now - duration("36h")`},
		{`origin.time < now() - duration("2 weeks")`, `origin.time < now - duration("336h")`},
		{`origin.time < now - duration("90 minutes")`, `origin.time < now - duration("1h30m")`},
		{`origin.time < now - 2d`, `origin.time < now - duration("48h")`},
		{`origin.time > "2025-03-01"`, `origin.time > timestamp("2025-03-01T00:00:00Z")`},
		{`origin.time > timestamp("2025-03-01 10:30")`, `origin.time > timestamp("2025-03-01T10:30:00Z")`},
		{`headers.x-error == "a = b and c"`, `headers["x-error"] == "a = b and c"`},
		{`headers.x-size == 3`, `headers["x-size"] == 3`},
		{`headers.x-exception-message.contains("a")`, `headers["x-exception-message"].contains("a")`},
		{`has(headers.x-error)`, `("x-error" in headers)`},
		{`body.order-id == 7`, `body["order-id"] == 7`},
		{`origin.queue = 'orders' AND size <> 0 or size >= 9`, `origin.queue == 'orders' && size != 0 || size >= 9`},
		{`origin.queue === “orders” && size !== 0`, `origin.queue == "orders" && size != 0`},
		{`origin.queue == orders.dlq`, `origin.queue == "orders.dlq"`},
		{`text.contains(timeout)`, `text.contains("timeout")`},
		{`origin.error LIKE '%timeout%'`, `origin.error.contains("timeout")`},
		{`origin.error contains "timeout"`, `origin.error.contains("timeout")`},
		{`routing_key =~ "^order"`, `routing_key.matches("^order")`},
		{`routing_key.matches("\d+")`, `routing_key.matches(r"\d+")`},
		{`origin.reason not in ("expired", "maxlen")`, `!(origin.reason in ["expired", "maxlen"])`},
		{`not text.includes("a")`, `!text.contains("a")`},
		{`text.toLowerCase().startswith("a")`, `text.lowerAscii().startsWith("a")`},
		{`len(body.items) > 1 and body.paid == True`, `size(body.items) > 1 && body.paid == true`},
		{`.customer.id == 7`, `body.customer.id == 7`},
		{`origin.queu == "a" && heders.a == 1`, `origin.queue == "a" && headers.a == 1`},
		{`properties.messageId == 4711`, `properties.message_id == "4711"`},
		{`message_id == "a"`, `properties.message_id == "a"`},
		{`origin.deaths > "2" && size > 1`, `origin.deaths > 2 && size > 1`},
		{`customer_id == 7`, `body.customer_id == 7`},
	} {
		if got := mistake(t, c[0]).Hint; got != "write: "+c[1] {
			t.Errorf("%s: the hint is %q, want %q", c[0], got, c[1])
		}
	}
	for where, want := range map[string]string{
		`4711`: `"4711"`, `"4711"`: `"4711"`, `timed out`: `"timed out"`, `ORD-1042`: `"ORD-1042"`, `ada@example.com`: `"ada@example.com"`,
		`7c9e6679-7425-40de-944b-e07fc1f90ae7`: `"7c9e6679-7425-40de-944b-e07fc1f90ae7"`,
	} {
		if got := mistake(t, where).Hint; !strings.Contains(got, "`search` with "+want) {
			t.Errorf("%s: the hint is %q", where, got)
		}
	}
	for where, want := range map[string]string{`duration("14d")`: `duration("336h")`, `headers.x-error`: `headers["x-error"]`} {
		if got := mistake(t, where).Hint; !strings.Contains(got, want) {
			t.Errorf("%s: the hint is %q", where, got)
		}
	}
	_, err := NewSummary([]string{"headers.x-tenant"}, 0, protocol.Selection{}, nil)
	if got := protocol.AsError(err).Hint; got != `write: headers["x-tenant"]` {
		t.Errorf("for group_by the hint is %q", got)
	}
}

func TestAFilterThatTheMessagesShowToBeWrongSaysWhatToTypeInstead(t *testing.T) {
	t.Parallel()
	m := newMessage(amqp.Delivery{Headers: amqp.Table{"retries": "5"}, Body: []byte(`{"id": 4711, "paid": true, "secret": "hunter2"}`)})
	for where, want := range map[string]string{
		`body.id == "4711"`:        "body.id is a number in at least one message; write 4711 without quotes",
		`"1" == body.id`:           "write 1 without quotes",
		`body.id in ["4711", "2"]`: "without quotes",
		`body.id != "4711"`:        "write 4711 without quotes",
		`!(body.id in ["4711"])`:   "write 4711 without quotes",
		`body.paid == "true"`:      "write true without quotes",
		`headers.retries == 5`:     `headers.retries is text in at least one message; write "5" with quotes`,
		`headers.retries != 5`:     `write "5" with quotes`,
		`headers.retries > 3`:      "write double(headers.retries)",
		`body.contains("47")`:      "write text.contains(...)",
		`body.id.startsWith("47")`: "write string(body.id).startsWith(...)",
		`headers["retries"]`:       `"x-error" in headers`,
		`body.id == 1`:             "",
		`body.secret == "x"`:       "",
	} {
		filter := compile(t, where)
		match, _ := filter.Match(t.Context(), m)
		if hint := filter.Hint(); match || !strings.Contains(hint, want) || (want == "") != (hint == "") {
			t.Errorf("%s: match is %v with the hint %q, want %q", where, match, hint, want)
		}
	}
	expect(t, matches, m, `body.id != "4712"`, `body.id == "4711" || body.id == 4711`, `!(body.id == 1)`)
}

func TestAnUnreadableBodyNeverSatisfiesANegatedFilter(t *testing.T) {
	t.Parallel()
	for _, delivery := range []amqp.Delivery{
		{Body: []byte("\x80\x04pickled")},
		{ContentEncoding: "base64", Body: []byte("a2VlcC1tZQ==")},
		{Headers: amqp.Table{"compression": "application/x-brotli"}, Body: []byte("abc")},
		{ContentType: "application/msgpack", Body: []byte("{}")},
	} {
		m := newMessage(delivery)
		expect(t, fails, m, `!text.contains("keep-me")`, `text != "a"`, `!has(body.keep)`, `!("keep" in body)`, `!search("keep-me")`,
			`orNull(body.keep) != true`, `!(orNull(text) == "a")`, `body.?keep.orValue(false) == false`, `!body.?keep.hasValue()`)
		expect(t, matches, m, `orNull(text) == null`)
	}
	for _, delivery := range []amqp.Delivery{
		{Body: []byte(`{"keep": true, "cut`)},
		{Body: []byte(`{"keep": true, "a": ` + strings.Repeat("[", 70) + strings.Repeat("]", 70) + `}`)},
		{ContentType: "text/xml", Body: []byte(`<keep>true`)},
	} {
		expect(t, fails, newMessage(delivery), `orNull(body.keep) != true`, `!(orNull(body.keep) == true)`,
			`(orNull(body.keep) == true) == false`, `orNull(body.keep) == orNull(headers.absent)`)
		expect(t, matches, newMessage(delivery), `orNull(body) == null && text.contains("keep")`)
	}
	expect(t, matches, withBody("plain words"), `orNull(body.keep) != true`)
	unknownType := newMessage(amqp.Delivery{ContentType: "application/x-protobuf", Body: []byte("\x08\x07")})
	expect(t, fails, unknownType, `!has(body.keep)`, `!("keep" in body)`, `orNull(body.keep) != true`)
	expect(t, matches, unknownType, `body["1"] == 7 && !("2" in body)`)
}

func TestAFilterDoesNoWorkOnceItsContextHasEnded(t *testing.T) {
	t.Parallel()
	filter, err := Compile(protocol.Selection{Search: "a"}, body.NewDecoder(nil))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if match, ended := filter.Match(ctx, withBody("a")); err != nil || match || !errors.Is(ended, context.Canceled) {
		t.Errorf("got %v, %v, %v", err, match, ended)
	}
}
