package edit

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

func TestAPatchChangesNothingButWhatItNames(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{`{"a":"b","c":1}`, `{"a":null}`, `{"c":1}`},
		{`{"a": 1, "b": 2}`, `{"a":null,"b":null,"absent":null}`, `{}`},
		{`{"a":[1]}`, `{"a":{"b":{"c":null}}}`, `{"a":{"b":{}}}`},
		{`{"a":{"b":1},"n":null}`, `{"a":[null,{"c":null}]}`, `{"a":[null,{"c":null}],"n":null}`},
		{`{"a":{"b":1}}`, `{"a":{}}`, `{"a":{"b":1}}`},
		{`{ }`, `{"a.b":1,"":2,"*":"\""}`, `{"a.b":1,"":2,"*":"\"" }`},
		{`{"a":1,"\u0061":2}`, `{"a":3}`, `{"a":3,"\u0061":3}`},
		{` {"z" : 1.10 , "id":123456789012345678901234567890, "s":"<\/\u00fc>", "x":true}` + "\r\n", `{"x": 9007199254740993}`,
			` {"z" : 1.10 , "id":123456789012345678901234567890, "s":"<\/\u00fc>", "x":9007199254740993}` + "\r\n"},
		{"{\n  \"a\": 1,\n  \"b\": {\n    \"c\": 2\n  }\n}", `{"a":null,"b":{"d":3}}`, "{\n  \"b\": {\n    \"c\": 2,\n    \"d\": 3\n  }\n}"},
	} {
		if got := parsePatch(c[1]).apply(c[0]); got != c[2] {
			t.Errorf("%s on %s gives %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func apply(t *testing.T, edit protocol.Edit, delivery amqp.Delivery) (editor *Editor, out message.Copy, skip string) {
	t.Helper()
	editor, err := New(edit, body.NewDecoder(nil))
	if err != nil {
		t.Fatal(err)
	}
	taken := &message.Message{Delivery: delivery}
	out = taken.Copy()
	skip, err = editor.Apply(&out)
	if err != nil {
		t.Fatal(err)
	}
	editor.Sample(taken, &out)
	return editor, out, skip
}

func TestAMessageThatCannotTakeAPatchIsSkippedWithAReason(t *testing.T) {
	t.Parallel()
	for i, c := range []struct {
		delivery amqp.Delivery
		want     string
	}{
		{amqp.Delivery{Body: []byte(`[[1], {}, {}]`)}, protocol.SkippedUnpatchable},
		{amqp.Delivery{Body: []byte(`{"a": 1`)}, protocol.SkippedUnpatchable},
		{amqp.Delivery{}, protocol.SkippedUnpatchable},
		{amqp.Delivery{Body: []byte(`{}`), ContentEncoding: "gzip"}, protocol.SkippedUnpatchable},
		{amqp.Delivery{Body: []byte(`<a/>`), ContentType: "text/xml"}, protocol.SkippedUnpatchable},
		{amqp.Delivery{Body: []byte(`{}`), ContentEncoding: "latin1"}, protocol.SkippedUnencodable},
	} {
		if editor, _, skip := apply(t, protocol.Edit{Patch: `{"a": "€"}`}, c.delivery); skip != c.want || editor.Hint() == "" {
			t.Errorf("message %d: got %q with the hint %q", i, skip, editor.Hint())
		}
	}
}

func TestAPatchMendsXMLOrLeavesItAlone(t *testing.T) {
	t.Parallel()
	const before = `<?xml version="1.0" encoding="ISO-8859-1"?>` + "\n" + `<s:o xmlns:s="urn:s" id="1" a="x&#xA;y"> <!-- c -->` +
		`<s:price unit="g">5</s:price><i>1</i><i>2</i><n><![CDATA[<` + "\xfc" + `>]]></n></s:o>`
	for patch, change := range map[protocol.Patch][2]string{
		`{"o":{"price":123456789012345678901.10}}`: {">5<", ">123456789012345678901.10<"},
		`{"o":{"price":{"#text":"<é&"}}}`:          {">5<", ">&lt;\xe9&amp;<"},
		`{"o":{"price":{"@unit":null}}}`:           {` unit="g"`, ""},
		`{"o":{"@id":"\""}}`:                       {`id="1"`, `id="&quot;"`},
		`{"o":{"i":null,"absent":null}}`:           {"<i>1</i><i>2</i>", ""},
		`{"o":{"new":{"@a":true,"b":""}}}`:         {"</s:o>", `<s:new a="true"><s:b/></s:new></s:o>`},
		`{"price":6}`:                              {},
		`{"o":null}`:                               {},
		`{"o":{"i":3}}`:                            {},
		`{"o":{"price":[1]}}`:                      {},
		`{"o":{"µ":1}}`:                            {},
		`{"o":{"a/><b":1}}`:                        {},
		`{"o":{"price":"\u0000"}}`:                 {},
	} {
		_, out, skip := apply(t, protocol.Edit{Patch: patch}, amqp.Delivery{ContentType: "text/xml", Body: []byte(before)})
		if change[0] == "" {
			if skip != protocol.SkippedUnpatchable {
				t.Errorf("%s gives %q, and is skipped as %q", patch, out.Body, skip)
			}
		} else if want := strings.Replace(before, change[0], change[1], 1); skip != "" || string(out.Body) != want {
			t.Errorf("%s gives %q and %q, want %q", patch, out.Body, skip, want)
		}
	}
}

func TestABodyIsWrittenByTheLabelsThatTheEditLeaves(t *testing.T) {
	t.Parallel()
	plain := amqp.Delivery{Body: []byte(`{"a":1}`)}
	_, packed, _ := apply(t, protocol.Edit{Patch: `{"a":1}`, SetHeaders: protocol.Headers{"compression": "application/x-gzip"}}, plain)
	_, out, _ := apply(t, protocol.Edit{Patch: `{"b":2}`, RemoveHeaders: []string{"compression"}}, amqp.Delivery{Headers: packed.Headers, Body: packed.Body})
	if packed.Body[0] != 0x78 || string(out.Body) != `{"a":1,"b":2}` {
		t.Errorf("got %q, then %q", packed.Body, out.Body)
	}
	_, out, _ = apply(t, protocol.Edit{Body: new("/wA="), BodyEncoding: "base64"}, amqp.Delivery{ContentType: "application/json", ContentEncoding: "gzip"})
	if string(out.Body) != "\xff\x00" {
		t.Errorf("exact bytes became %q", out.Body)
	}
}

func TestASampleOfALongBodyShowsItsChange(t *testing.T) {
	t.Parallel()
	padding := strings.Repeat("é", maxPatchSample)
	editor, _, _ := apply(t, protocol.Edit{Patch: `{"n":2}`}, amqp.Delivery{Body: []byte(`{"a":"` + padding + `","n":1,"z":"` + padding + `"}`)})
	sample := editor.Samples()[0]
	if !sample.Truncated || len(*sample.After) > maxPatchSample || !strings.HasPrefix(*sample.After, "é") ||
		!strings.Contains(*sample.Before, `"n":1`) || !strings.Contains(*sample.After, `"n":2`) {
		t.Errorf("got %.300q and %.300q", *sample.Before, *sample.After)
	}
}
