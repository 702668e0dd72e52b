package protocol

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"
)

var headerValues = []any{
	nil, true, int8(math.MinInt8), uint8(255), int16(-2), uint16(2), int32(math.MinInt32), uint32(math.MaxUint32), int64(math.MinInt64),
	int64(1<<53 + 1), float32(0.1), 2.0, 1e300, math.Inf(-1), "", "text\u2028\x00\"", "\xff", []byte{}, []byte{0xff},
	amqp.Decimal{Scale: 255, Value: math.MinInt32}, amqp.Decimal{Scale: 2, Value: 100}, amqp.Decimal{},
	time.Unix(0, 0), time.Unix(1_700_000_000_000, 0), time.Unix(-62135596800, 0),
}

func everyType() Message {
	return Message{
		RoutingKey: "\xfe", Body: []byte{0xff}, Headers: amqp.Table{"all": headerValues, "\xff/~": amqp.Table{"": int16(1)}},
		Properties: Properties{CorrelationID: "\x80", Timestamp: At(time.Unix(5, 0)), Priority: 255},
	}
}

func randomText(random *rand.Rand) string {
	pieces := []string{"a", "/", "~", "~key", "0", "\xff", "\x01", "\"", "é", "\u2029"}
	var text strings.Builder
	for range random.IntN(6) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func randomTable(random *rand.Rand, depth int) amqp.Table {
	table := amqp.Table{}
	for range random.IntN(6) {
		value := headerValues[random.IntN(len(headerValues))]
		if depth > 0 && random.IntN(3) == 0 {
			value = []any{value, randomTable(random, depth-1)}
		}
		table[randomText(random)] = value
	}
	return table
}

func TestMessageSurvivesBothEncodingsWithinItsStatedSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	messages := []Message{everyType(), {Properties: Properties{ZeroPriority: true, RawTimestamp: math.MinInt64}}}
	for range 100 {
		messages = append(messages, Message{
			Exchange: randomText(random), Properties: Properties{MessageID: randomText(random)},
			Headers: randomTable(random, 3), Body: []byte(strings.Repeat(randomText(random), 200)),
		})
	}
	// cmp would go through a body byte by byte, which takes seconds under the race detector.
	bodyAtOnce := cmp.FilterPath(func(at cmp.Path) bool { return at.String() == "Body" },
		cmp.FilterValues(func(a, b []byte) bool { return len(a)+len(b) > 0 }, cmp.Comparer(bytes.Equal)))
	for _, want := range messages {
		for _, codec := range []Codec{JSON, Msgpack} {
			encoded, err := codec.Marshal(want)
			if err != nil || len(encoded) > want.EncodedSize() {
				t.Fatalf("%s: %d bytes where at most %d were promised: %v", codec, len(encoded), want.EncodedSize(), err)
			}
			var got Message
			if err := codec.Decode(encoded, &got); err != nil {
				t.Fatalf("%s: %v in %q", codec, err, encoded)
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), bodyAtOnce); diff != "" {
				t.Fatalf("%s (-want +got):\n%s", codec, diff)
			}
		}
	}
}

func TestOtherLanguagesSeePlainValues(t *testing.T) {
	message := Message{
		Headers: amqp.Table{"n": int32(1)}, Body: []byte("hi"), Properties: Properties{Timestamp: At(time.Unix(0, 0))},
	}
	for codec, wantBody := range map[Codec]any{JSON: "hi", Msgpack: []byte("hi")} {
		encoded, _ := codec.Marshal(message)
		var got map[string]any
		if err := codec.Unmarshal(encoded, &got); err != nil {
			t.Fatal(err)
		}
		number, _ := asInt(got["headers"].(map[string]any)["n"])
		if !cmp.Equal(got["body"], wantBody) || number != 1 || got["properties"].(map[string]any)["timestamp"] != "1970-01-01T00:00:00Z" {
			t.Errorf("%s: %#v", codec, got)
		}
	}
}
