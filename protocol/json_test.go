package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// damaged makes a few edits to a JSON text, with the pieces on which parsers disagree.
func damaged(random *rand.Rand, text []byte) []byte {
	pieces := []string{
		`"`, `\`, `\\`, `\"`, `\u0000`, `\ud800`, `\udc00`, `\ud83d\ude00`, `\u12`, `\x`, "\xff", "\xed\xa0\x80", "\x01", "\u2028", "\n", " ",
		",", ":", "[", "]", "{", "}", "-", "0", ".", "e", "1e999", "99999999999999999999", "true", "null",
	}
	text = slices.Clone(text)
	for range random.IntN(3) {
		at := random.IntN(len(text))
		text = slices.Replace(text, at, at+random.IntN(2), []byte(pieces[random.IntN(len(pieces))])...)
	}
	return text
}

func TestJSONIsReadAsTheStandardLibraryReadsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 1000 {
		clean, _ := JSON.Marshal(Message{Headers: randomTable(random, 2), Body: []byte(randomText(random))})
		text := damaged(random, clean)
		var got, want any
		err := JSON.Unmarshal(text, &got)
		if !json.Valid(text) {
			if !errors.Is(err, CodeBadRequest) {
				t.Fatalf("%q: got %v", text, err)
			}
			continue
		}
		standard := json.NewDecoder(bytes.NewReader(text))
		standard.UseNumber()
		if err := errors.Join(err, standard.Decode(&want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q: got %v, want %v: %v", text, got, want, err)
		}
	}
}

func TestJSONIsWrittenAsTheStandardLibraryWritesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	methods, err := Descriptions()
	if err != nil {
		t.Fatal(err)
	}
	alike := func(value, standard any) {
		var want bytes.Buffer
		enc := json.NewEncoder(&want)
		enc.SetEscapeHTML(false)
		got, err := JSON.Marshal(value)
		if err := errors.Join(err, enc.Encode(standard)); err != nil || string(got)+"\n" != want.String() {
			t.Errorf("got %s, want %s: %v", got, &want, err)
		}
	}
	values := []any{DescribeResult{Methods: methods}, MoveRequest{
		Edit:   Edit{SetHeaders: Headers{"n": json.Number("1.50"), "<&>": []any{json.Number("1e999"), "\b\f\x7f", 1e21, 1e-7}}},
		Pacing: Pacing{Rate: 0.1, Canary: &Canary{Wait: Duration(time.Second)}},
	}}
	for _, spec := range Methods() {
		values = append(values, spec.Example, reflect.New(spec.Result).Interface())
	}
	for _, value := range values {
		alike(value, value)
	}
	for range 200 {
		m := Message{Exchange: randomText(random), Headers: randomTable(random, 2), Body: []byte(randomText(random))}
		if _, isText := bodySize(m.Body); isText {
			alike(m, toWire(&m, string(m.Body), BodyText))
		} else {
			alike(m, toWire(&m, m.Body, BodyBase64))
		}
	}
}

func TestAPageHasTheSameJSONValuesAsAList(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(4, 0))
	pieces := []string{`"`, `\`, "\n", "\x00", "\x1f", " ", "!", "#", "[", "]", "\x7f", "é", "ܜ¢", "\u2028", "😀", "plain text"}
	messages := []Message{everyType(), {}, {Body: make([]byte, 2000)}}
	for range 300 {
		var body []byte
		for range random.IntN(30) {
			body = append(body, pieces[random.IntN(len(pieces))]...)
		}
		messages = append(messages, Message{Body: body})
	}
	page, pageErr := JSON.Marshal(Page{Messages: messages})
	list, listErr := JSON.Marshal(map[string]any{"messages": messages})
	var read Page
	sameBody := func(a, b Message) bool { return bytes.Equal(a.Body, b.Body) }
	if err := JSON.Decode(page, &read); err != nil || !slices.EqualFunc(read.Messages, messages, sameBody) {
		t.Errorf("the bodies are not read back as they were: %v", err)
	}
	var got, want any
	if err := errors.Join(pageErr, listErr, json.Unmarshal(page, &got), json.Unmarshal(list, &want)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v\n%s", err, cmp.Diff(want, got))
	}
}

func TestANameGivenTwiceIsRefused(t *testing.T) {
	for codec, commands := range map[Codec][]string{
		JSON:    {`{"all":true,"dry_run":true,"dry_run":null}`, `{"all":true,"dry_run":true,"dry_\u0072un":false}`, `{"set_headers":{"dry_run":1,"dry_run":2}}`},
		Msgpack: {"\x82\xa7dry_run\xc3\xa7dry_run\xc0", "\x82\xa7dry_run\xc3\xc4\x07dry_run\xc2", "\x81\xabset_headers\x82\xa7dry_run\x01\xa7dry_run\x02"},
	} {
		for _, command := range commands {
			if err := codec.Decode([]byte(command), new(MoveRequest)); !errors.Is(err, CodeBadRequest) || !strings.Contains(err.Error(), `"dry_run" is given twice`) {
				t.Errorf("%q: got %v", command, err)
			}
		}
	}
}

func TestAnOverlongHeaderNameIsRefusedBeforeItsValuesAreRead(t *testing.T) {
	for length, want := range map[int]string{maxSpeltName: "no AMQP header can hold", maxSpeltName + 1: "name is longer"} {
		_, err := Headers{strings.Repeat("n", length): []any{json.Number("99999999999999999999")}}.Table()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d bytes: got %v", length, err)
		}
	}
}

func TestNestingCountsOnlyOutsideStrings(t *testing.T) {
	deep := strings.Repeat("[", MaxDepth+1)
	for backslashes := range 6 {
		err := GuardJSON([]byte(`["` + strings.Repeat(`\`, backslashes) + `"` + deep))
		if closed := backslashes%2 == 0; closed != errors.Is(err, CodeTooLarge) {
			t.Errorf("after %d backslashes: %v", backslashes, err)
		}
	}
}
