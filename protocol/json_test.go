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
)

// damaged makes a few edits to a JSON text, with the pieces on which parsers disagree.
func damaged(random *rand.Rand, text []byte) []byte {
	pieces := []string{
		`"`, `\`, `\\`, `\"`, `\u0000`, `\ud800`, `\udc00`, `\ud83d\ude00`, `\u12`, `\x`, "\xff", "\xed\xa0\x80", "\x01", "\u2028", "\n", " ",
		",", ":", "[", "]", "{", "}", "-", "0", ".", "e", "1e999", "99999999999999999999", "true", "null", `"a":1,"a":"2",`,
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
	for range 5000 {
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

// The journal recognises a repeated command by a digest of these bytes, also after an upgrade.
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
		if isText(m.Body) {
			alike(m, toWire(&m, string(m.Body), BodyText))
		} else {
			alike(m, toWire(&m, m.Body, BodyBase64))
		}
	}
}

func TestARepeatedParameterIsCheckedAsItIsUsed(t *testing.T) {
	var got MoveRequest
	err := JSON.Decode([]byte(`{"to_queue":"q","limit":0,"limit":5,"limit":null,"dry_run":true,"dry_run":null}`), &got)
	if err != nil || got.Limit != 5 || !got.DryRun {
		t.Errorf("got %+v, %v", got, err)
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
