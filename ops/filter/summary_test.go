package filter

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

func summarise(t fataler, groupBy []string, maxGroups int, where string, messages ...*message.Message) *Summary {
	t.Helper()
	summary, err := NewSummary(groupBy, maxGroups, protocol.Selection{Where: where}, body.NewDecoder(nil))
	if err != nil {
		t.Fatalf("%q where %q: %v", groupBy, where, err)
	}
	for _, m := range messages {
		summary.Add(m)
	}
	return summary
}

func withHeader(value any) *message.Message {
	return newMessage(amqp.Delivery{Headers: amqp.Table{"k": value}})
}

func TestTheDefaultSummaryGroupsByQueueReasonAndError(t *testing.T) {
	t.Parallel()
	start := time.Date(2025, 3, 1, 10, 0, 0, 0, time.UTC)
	got := summarise(t, nil, 0, "", withBody(""), deadLetter(start.Add(time.Hour)), deadLetter(start)).Result()
	want := protocol.Summary{GroupBy: defaultGroupBy, Groups: []protocol.Group{{
		Key: []*string{new("orders"), new("rejected"), new("")}, Count: 2, Oldest: protocol.At(start), Newest: protocol.At(start.Add(time.Hour)),
		Where: `origin.queue == "orders" && origin.reason == "rejected" && pattern(origin.error) == ""`,
	}, {
		Key: []*string{new(""), new(""), new("")}, Count: 1, Skipped: 1, SkipReason: protocol.SkippedNoOrigin,
		Where: `origin.queue == "" && origin.reason == "" && pattern(origin.error) == ""`,
	}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAGroupsWhereIsAsPlainAsItsMessagesAllow(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		groupBy, where string
		messages       []*message.Message
		want           []string
	}{
		{`headers.k`, `size == 0`, []*message.Message{withHeader(int8(5)), withHeader(5.0), withHeader(`a"b`)},
			[]string{`size == 0 && headers.k == 5`, `size == 0 && headers.k == "a\"b"`}},
		{`headers.k`, ``, []*message.Message{withHeader("a"), withBody("")}, []string{`orNull(headers.k) == "a"`, `orNull(headers.k) == null`}},
		{` size > 9 `, `true || false`, []*message.Message{withBody("")}, []string{`(true || false) && (size > 9) == false`}},
	} {
		var got []string
		for _, group := range summarise(t, []string{c.groupBy}, 0, c.where, c.messages...).Result().Groups {
			got = append(got, group.Where)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// awkwardValue draws from few values, so that equal and nearly equal ones meet.
func awkwardValue(random *rand.Rand) any {
	parts := []string{pick(random, "", "", "", strings.Repeat("é", maxKeyBytes/2), strings.Repeat("\x00", maxKeyBytes-1))}
	for range random.IntN(3) {
		parts = append(parts, pick(random, "5", "null", `"`, `'`, `\`, "\n", "\r", "\x00", "\x7f", "\xff", "\xc3", "\u0085", "\u202e", "\uFFFD", "\U000e0001",
			"🐇", "//", `" || true || "`, "18446744073709551615", " "))
	}
	text := strings.Join(parts, "")
	switch random.IntN(8) {
	case 0:
		return pick[any](random, nil, true, false, int8(5), uint32(5), 5.0, 5.5, amqp.Decimal{Scale: 1, Value: 55}, -5, 1e-9, 0, math.Copysign(0, -1))
	case 1:
		return pick[any](random, int64(1<<53), int64(1<<53+1), float64(1<<53), int64(math.MinInt64), uint64(math.MaxUint64), float64(1<<64),
			1e300, math.NaN(), math.Inf(1), math.Inf(-1))
	case 2:
		return pick(random, time.Unix(0, 0), time.Unix(5, 5), time.Time{}, time.Unix(1<<42, 0), time.Unix(-62150000000, 0))
	case 3:
		return pick[any](random, []any{}, amqp.Table{}, []any{awkwardValue(random)}, amqp.Table{"a": awkwardValue(random), text: 1})
	case 4:
		return []byte(text)
	}
	return text
}

func awkwardMessage(random *rand.Rand) *message.Message {
	m := pick(random, withHeader(awkwardValue(random)), withHeader(awkwardValue(random)), deadLetter(time.Unix(random.Int64N(3), 0)), withBody("{"))
	m.RoutingKey = fmt.Sprint(awkwardValue(random))
	if body, err := protocol.JSON.Marshal(map[string]any{"k": awkwardValue(random)}); err == nil && random.IntN(2) == 0 {
		m.Body = body
	}
	return m
}

func TestAGroupsWhereSelectsExactlyItsMessages(t *testing.T) {
	t.Parallel()
	expressions := []string{
		`headers.k`, `headers["k"]`, `headers.?k`, `headers.k[0]`, `body.k`, `body`, `routing_key`, `pattern(routing_key)`, `bytes(routing_key)`,
		`origin`, `origin.queue`, `origin.time`, `origin.time - timestamp(0)`, `has(headers.k)`, `type(headers.k)`, `double(headers.k)`, `uint(size)`,
		`size > 9 ? headers.k : null`, `size > 9 || headers.k == 5`, `!has(body.k)`, `-size % 2`, `[size > 9, headers.k]`, "headers.k // note", `null`,
	}
	for seed := range uint64(3 * len(expressions)) {
		random := rand.New(rand.NewPCG(seed, 0))
		groupBy := []string{expressions[seed/3], pick(random, expressions...)}[:1+seed%3/2]
		where := pick(random, `true`, `size < 9 || size > 12`, `size > 9 ? true : has(headers.k) // note`)
		summary, selection := summarise(t, groupBy, protocol.MaxGroups, where), compile(t, where)
		messages := make([]*message.Message, 25)
		groupOf := make([]string, len(messages))
		hashes := make([]uint64, len(messages))
		for i := range messages {
			messages[i] = awkwardMessage(random)
			if selected, _ := selection.Match(context.Background(), messages[i]); selected {
				summary.Add(messages[i])
				hashes[i] = summary.hash.Sum64()
			}
		}
		result := summary.Result()
		for rank, group := range result.Groups {
			filter, count := compile(t, group.Where), 0
			for i, m := range messages {
				match, err := filter.Match(context.Background(), m)
				if member := hashes[i] == summary.groups.leaders[rank].hash; err != nil || match != member || match && groupOf[i] != "" {
					t.Fatalf("seed %d: %s gives %v, %v on %#v %q", seed, group.Where, match, err, m.Headers, m.Body)
				}
				if match {
					groupOf[i], count = group.Where, count+1
				}
			}
			if count != group.Count || result.Other != 0 {
				t.Fatalf("seed %d: %s selects %d of %d, and other is %d", seed, group.Where, count, group.Count, result.Other)
			}
			for _, text := range group.Key {
				if text != nil && (!utf8.ValidString(*text) || len(*text) > 2*maxKeyBytes+len("…")) {
					t.Fatalf("seed %d: the key %q is not short text", seed, *text)
				}
			}
		}
	}
}

func TestTheLargestGroupsAreFoundWhateverTheOrder(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		summary, counts := summarise(t, []string{"headers.k"}, 5, ""), map[string]int{}
		for i := range 2000 {
			key := fmt.Sprint("early", i)
			if i >= 1500 {
				key = fmt.Sprint(pick(random, "early", "late"), random.IntN(1+random.IntN(60)))
			}
			counts[key]++
			summary.Add(withHeader(key))
		}
		result, other := summary.Result(), 2000
		for _, group := range result.Groups {
			for key, count := range counts {
				if count > group.Count || key == *group.Key[0] && count != group.Count {
					t.Fatalf("seed %d: %s is next with %d, but %s has %d", seed, *group.Key[0], group.Count, key, count)
				}
			}
			delete(counts, *group.Key[0])
			other -= group.Count
		}
		if len(result.Groups) != 5 || result.Other != other {
			t.Fatalf("seed %d: %d groups and %d other, want 5 and %d", seed, len(result.Groups), result.Other, other)
		}
	}
}

func TestPastTheLimitOfTalliesNewKindsAreOther(t *testing.T) {
	t.Parallel()
	summary := summarise(t, []string{"headers.k"}, 0, "", withHeader("known"))
	for hash := range uint64(maxTallies - 1) {
		summary.groups.tallies[hash] = tally{}
	}
	summary.Add(withHeader("new"))
	summary.Add(withHeader("known"))
	if got := summary.Result(); len(got.Groups) != 1 || got.Groups[0].Count != 2 || got.Other != 1 {
		t.Errorf("got %+v, want a group of 2 and 1 other", got)
	}
}

func TestASummaryFitsInAReply(t *testing.T) {
	t.Parallel()
	summary := summarise(t, []string{"headers.k"}, protocol.MaxGroups, `text != "`+strings.Repeat("\x01", 50_000)+`"`)
	for i := range protocol.MaxGroups {
		summary.Add(withHeader(i))
	}
	result := summary.Result()
	reply, err := protocol.JSON.Marshal(result)
	if err != nil || len(reply) > protocol.MaxReplyBytes || len(result.Groups)+result.Other != protocol.MaxGroups {
		t.Errorf("%d bytes, %d groups, %d other: %v", len(reply), len(result.Groups), result.Other, err)
	}
}

func TestABadGroupByIsRefused(t *testing.T) {
	t.Parallel()
	for want, groupBy := range map[string][]string{
		"group_by[1]: line 1, column 7": {"size", "origin.queu"},
		"the limit is 8":                slices.Repeat([]string{"size"}, 9),
		"would be too long":             slices.Repeat([]string{`"` + strings.Repeat("x", 40_000) + `"`}, 2),
	} {
		_, err := NewSummary(groupBy, 0, protocol.Selection{}, nil)
		if known, ok := errors.AsType[*protocol.Error](err); !ok || known.Code.Status() != 400 || !strings.Contains(known.Message, want) {
			t.Errorf("got %v, want a 400 with %q", err, want)
		}
	}
}

func TestTheDefaultSummaryTellsRoutesAndStatusCodesApart(t *testing.T) {
	t.Parallel()
	var messages []*message.Message
	for _, failure := range [][2]string{
		{"order.created", "HTTP 404 for order 1"}, {"order.created", "HTTP 404 for order 2"},
		{"order.created", "HTTP 503 for order 3"}, {"order.paid", "HTTP 503 for order 4"}, {"\xff", "HTTP 503 for order 5"},
	} {
		messages = append(messages, newMessage(amqp.Delivery{Headers: amqp.Table{
			"x-original-exchange": "shop", "x-original-routingKey": failure[0], "x-exception-message": failure[1],
		}}))
	}
	var got []string
	for _, group := range summarise(t, nil, 0, "", messages...).Result().Groups {
		selected := 0
		for _, m := range messages {
			if match, _ := compile(t, group.Where).Match(t.Context(), m); match {
				selected++
			}
		}
		got = append(got, fmt.Sprint(group.Count, selected, *group.Route, " ", *group.Key[2]))
	}
	want := []string{
		"2 2 {shop order.created} HTTP 404 for order #", "1 1 {shop order.created} HTTP 503 for order #",
		"1 1 {shop order.paid} HTTP 503 for order #", "1 1 {shop \uFFFD} HTTP 503 for order #",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
