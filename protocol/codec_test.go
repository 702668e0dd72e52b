package protocol

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/vmihailenco/msgpack/v5"
)

// inBoth runs test with a JSON text, and with the same value as msgpack.
func inBoth(t *testing.T, text string, test func(Codec, []byte)) {
	t.Helper()
	test(JSON, []byte(text))
	encoded, err := Msgpack.Marshal(Document{[]byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	test(Msgpack, encoded)
}

func TestBadParametersAreNamed(t *testing.T) {
	const start = `{"to_queue":"q","all":true,`
	for text, want := range map[string]string{
		start + `"dryrun":true}`:                      `"dryrun"; the nearest is "dry_run"`,
		start + `"Dry_Run":true}`:                     `"Dry_Run"; the nearest is "dry_run"`,
		start + `"canary":{"cuont":1}}`:               `the nearest is "canary.count"`,
		start + `"dry_run":"true"}`:                   "dry_run must be true or false",
		start + `"limit":0}`:                          "limit must not be empty or zero",
		start + `"limit":-1}`:                         "limit must be a whole number",
		start + `"limit":1.5}`:                        "limit must be a whole number",
		start + `"where":"  "}`:                       "where must not be empty",
		start + `"checksums":[]}`:                     "checksums must not be empty",
		start + `"checksums":[null]}`:                 "checksums[0] must be a string",
		start + `"first":"abc"}`:                      "64 hexadecimal digits",
		start + `"canary":{"count":1,"wait":30}}`:     "canary.wait is not a duration",
		start + `"to_exchange":"e"}`:                  "one destination",
		start + `"body":"new"}`:                       "exactly one selected checksum",
		start + `"set_headers":{"CC":["elsewhere"]}}`: `cannot set "CC"`,
		`{"to_queue":"q\n","all":true}`:               "line break",
		`{"to_queue":"q","all":false}`:                "selects no messages",
		`[1]`:                                         "the body must be an object",
	} {
		inBoth(t, text, func(codec Codec, body []byte) {
			err := codec.Decode(body, new(MoveRequest))
			if !errors.Is(err, CodeBadRequest) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s as %s: got %v, want %q", text, codec, err, want)
			}
		})
	}
}

func TestBothEncodingsGiveTheSameRequest(t *testing.T) {
	want := MoveRequest{
		Selection: Selection{Limit: 3}, Run: Run{Wait: new(false)}, ToExchange: new(""),
		Pacing: Pacing{Rate: 2, Canary: &Canary{Count: 1, Wait: Duration(90 * time.Second)}},
	}
	inBoth(t, `{"limit":3,"wait":false,"where":null,"to_exchange":"","rate":2,"canary":{"count":1,"wait":"1m 30S"}}`, func(codec Codec, body []byte) {
		var got MoveRequest
		if err := codec.Decode(body, &got); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: %v\n%s", codec, err, cmp.Diff(want, got))
		}
	})
}

func TestUntidyJSONReadsAsCleanJSON(t *testing.T) {
	for text, want := range map[string]int{"": 0, " \r\n": 0, "null": 0, "\uFEFF\r\n{ \"limit\" : 2 }\r\n\r\n": 2} {
		var got ListRequest
		if err := JSON.Decode([]byte(text), &got); err != nil || got.Limit != want {
			t.Errorf("%q: got limit %d, %v", text, got.Limit, err)
		}
	}
}

func TestContentTypesAreRecognisedHoweverSpelt(t *testing.T) {
	for contentType, want := range map[string]Codec{
		"": JSON, " Application/JSON; charset=utf-8": JSON, "text/json": JSON, "application/vnd.api+json": JSON,
		"application/x-msgpack": Msgpack, "application/vnd.msgpack": Msgpack, "MSGPACK": Msgpack,
	} {
		if got, err := CodecFor(contentType); got != want || err != nil {
			t.Errorf("%q: got %s, %v", contentType, got, err)
		}
	}
	if _, err := CodecFor("application/xml"); !errors.Is(err, CodeBadRequest) {
		t.Errorf("XML: got %v", err)
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	nestedJSON := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	nestedMsgpack := func(depth int) []byte { return append(bytes.Repeat([]byte{0x91}, depth-1), 0x90) }
	for name, test := range map[string]struct {
		codec Codec
		body  []byte
		want  error
	}{
		"array of 4 billion":  {Msgpack, []byte{0xdd, 0xff, 0xff, 0xff, 0xff}, CodeBadRequest},
		"map of 4 billion":    {Msgpack, []byte{0xdf, 0xff, 0xff, 0xff, 0xff}, CodeBadRequest},
		"4 GiB of binary":     {Msgpack, []byte{0xc6, 0xff, 0xff, 0xff, 0xff}, CodeBadRequest},
		"two values":          {Msgpack, []byte{0x80, 0x80}, CodeBadRequest},
		"two JSON values":     {JSON, []byte("{} {}"), CodeBadRequest},
		"msgpack at the edge": {Msgpack, nestedMsgpack(MaxDepth), nil},
		"msgpack too deep":    {Msgpack, nestedMsgpack(MaxDepth + 1), CodeTooLarge},
		"4 MiB deep":          {Msgpack, nestedMsgpack(4 << 20), CodeTooLarge},
		"JSON at the edge":    {JSON, nestedJSON(MaxDepth), nil},
		"JSON too deep":       {JSON, nestedJSON(MaxDepth + 1), CodeTooLarge},
		"brackets in a text":  {JSON, []byte(`"\"` + strings.Repeat("[", 100) + `"`), nil},
		"too many values":     {JSON, []byte("[" + strings.Repeat("0,", MaxValues) + "0]"), CodeTooLarge},
	} {
		var value any
		if err := test.codec.Unmarshal(test.body, &value); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
	if err := JSON.Decode(make([]byte, MaxCommandBytes+1), new(Scope)); !errors.Is(err, CodeTooLarge) {
		t.Errorf("a long command: got %v", err)
	}
}

func addExamples(f *testing.F, codecs ...Codec) {
	for _, spec := range Methods() {
		for _, codec := range codecs {
			encoded, _ := codec.Marshal(spec.Example)
			f.Add(encoded)
		}
	}
	for _, codec := range codecs {
		encoded, _ := codec.Marshal(PublishRequest{Messages: []Message{everyType()}})
		f.Add(encoded)
	}
}

func FuzzDecodeOnlyEverBlamesTheCaller(f *testing.F) {
	addExamples(f, JSON, Msgpack)
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, codec := range []Codec{JSON, Msgpack} {
			for _, request := range []reflect.Type{MessagesMove.Request, MessagesPublish.Request, MessagesSummary.Request} {
				if err := codec.Decode(body, reflect.New(request).Interface()); err != nil && !errors.Is(err, CodeBadRequest) && !errors.Is(err, CodeTooLarge) {
					t.Errorf("%s into %s: %v", codec, request, err)
				}
			}
		}
	})
}

func FuzzGuardAgreesWithTheLibrary(f *testing.F) {
	addExamples(f, Msgpack)
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, err := measureMsgpack(body); err != nil {
			return
		}
		reader := bytes.NewReader(body)
		if err := msgpack.NewDecoder(reader).Skip(); err != nil || reader.Len() > 0 {
			t.Errorf("the guard accepts what is not one whole value: %v, %d bytes over", err, reader.Len())
		}
	})
}
