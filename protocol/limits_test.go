package protocol

import (
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCommandPastALimitIsRefusedBeforeItIsDecoded(t *testing.T) {
	empty := func(count int) []any { return slices.Repeat([]any{map[string]any{}}, count) }
	withHeader := func(value any) []any { return []any{map[string]any{"headers": map[string]any{"h": value}}} }
	for _, codec := range []Codec{JSON, Msgpack} {
		for name, test := range map[string]struct {
			messages []any
			want     error
		}{
			"as many messages as allowed": {empty(MaxCommandMessages), nil},
			"one more":                    {empty(MaxCommandMessages + 1), errTooManyMessages},
			"past both limits":            {empty(MaxCommandValues / objectValues), errTooManyMessages},
			"too many tables":             {withHeader(empty(MaxCommandValues / objectValues)), errTooManyValues},
			"too many values":             {withHeader(make([]any, MaxCommandValues)), errTooManyValues},
		} {
			body, err := codec.Marshal(map[string]any{"messages": test.messages})
			if err != nil {
				t.Fatal(err)
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err = codec.Decode(body, new(PublishRequest))
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, test.want) || err != nil && allocated > 256<<10 {
				t.Errorf("%s in %s: got %v after allocating %d bytes", name, codec, err, allocated)
			}
		}
	}
}

func TestAMessageCountsNoMoreValuesThanItSays(t *testing.T) {
	const odd = "\xff"
	m := Message{
		Checksum: "c", Exchange: odd, RoutingKey: odd, Origin: &Origin{Time: At(time.Now())},
		Properties: Properties{
			ContentType: odd, ContentEncoding: odd, CorrelationID: odd, ReplyTo: odd, Expiration: odd, MessageID: odd, Type: odd, UserID: odd, AppID: odd,
			DeliveryMode: 2, Priority: 1, Timestamp: At(time.Now()),
		},
	}
	for _, m.Headers = range []amqp.Table{nil, {odd: slices.Repeat([]any{amqp.Table{odd: int8(1)}, []any{}, odd}, 500)}} {
		for _, codec := range []Codec{JSON, Msgpack} {
			body, _ := codec.Marshal(m)
			if counted, err := codec.CountValues(body); err != nil || counted > m.Values() {
				t.Errorf("%s counts %d, and the message says %d: %v", codec, counted, m.Values(), err)
			}
		}
	}
}
