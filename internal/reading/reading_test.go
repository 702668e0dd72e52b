package reading_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/warrener/warrener/internal/reading"
	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

func wantEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func checksumsOf(messages []*message.Message) (checksums []string) {
	for _, m := range messages {
		checksums = append(checksums, m.Checksum().String())
	}
	return checksums
}

// asOnAQueue puts a question to whole messages, one after another, as a look at a queue does.
func asOnAQueue(t *testing.T, messages []*message.Message, q reading.Question) (matches []*message.Message, failures int, _ protocol.Summary) {
	t.Helper()
	bodies := body.NewDecoder(nil)
	content, err := filter.Compile(q.Selection, bodies)
	must(t, err)
	summary, err := filter.NewSummary(q.GroupBy, 0, q.Selection, bodies)
	must(t, err)
	for _, m := range messages {
		if matched, err := content.Match(t.Context(), m); err != nil {
			failures++
		} else if matched {
			matches = append(matches, m)
			summary.Add(m)
		}
	}
	return matches, failures, summary.Result()
}

func TestAnswersAreThoseOfWholeMessages(t *testing.T) {
	t.Parallel()
	messages := mixed()
	r, export := readingOf(t, messages), exportOf(t, messages)
	questions := []reading.Question{
		{}, {GroupBy: []string{`headers["x-tenant"]`, `headers.?nested`}}, {GroupBy: []string{`headers["x-tries"]`, "size", "properties", "routing_key"}},
		{GroupBy: []string{"headers.size()", "origin"}}, {GroupBy: []string{`headers["a/b~"]`, `headers['q"']`, "headers.body", "body.note"}},
	}
	for _, where := range []string{
		`origin.queue == "mail"`, `headers["x-tries"] > 2`, `"nested" in headers`, `has(headers.body)`, `body.id == 7`, `!text.contains("gold")`,
		`headers["x-death"][0].time > timestamp("2025-03-01T10:00:10Z")`, `headers.exists(name, name.startsWith("a/"))`, `!search("globex")`,
	} {
		questions = append(questions, reading.Question{Selection: protocol.Selection{Where: where}})
	}
	for _, text := range []string{"INITECH", "zürich", "Strasse", `"hi"/`, `\`, "2.5", "x-tenant", "10:00:07", "m-13", "stock\"\n"} {
		questions = append(questions, reading.Question{Selection: protocol.Selection{Search: text}})
	}
	for _, q := range questions {
		name := q.Selection.Where + q.Selection.Search
		matches, failures, summary := asOnAQueue(t, messages, q)
		if len(matches) < 2 {
			t.Fatalf("%s: the sample has %d matches", name, len(matches))
		}
		fromFile, err := fileOf(export).Summary(t.Context(), protocol.SummaryRequest{Selection: q.Selection, GroupBy: q.GroupBy})
		must(t, err)
		wantEqual(t, name+" in a file", []any{fromFile.Total, fromFile.Matched, fromFile.FilterErrors, fromFile.Summary}, []any{len(messages), len(matches), failures, summary})

		q.Offset, q.Count = len(matches)-2, 5
		answer, err := r.Ask(t.Context(), q)
		must(t, err)
		wantEqual(t, name+" in a reading", []int{answer.Total, answer.Matched, answer.FilterErrors, len(answer.Summary.Groups), len(answer.Messages)},
			[]int{len(messages), len(matches), failures, len(summary.Groups), 2})
		for i, got := range answer.Messages {
			got.Requeue = ""
			wantEqual(t, name+": a message", got, matches[q.Offset+i].Listed(protocol.DefaultMaxBody, body.NewDecoder(nil)))
		}
	}
}

func TestAReadingExportsWhatItWasGiven(t *testing.T) {
	t.Parallel()
	messages := mixed()
	var exported bytes.Buffer
	count, err := readingOf(t, messages).Export(t.Context(), protocol.Selection{}, &exported)
	must(t, err)
	wantEqual(t, "the export", []any{count, exported.String()}, []any{len(messages), string(exportOf(t, messages))})
}

func TestEachFieldGroupAndBucketSelectsItsMessages(t *testing.T) {
	t.Parallel()
	messages := deadLetters(3)
	for _, change := range oddities {
		delivery := deadLetter(len(messages))
		change(&delivery)
		messages = append(messages, message.Received(delivery, "orders.dlq"))
	}
	r := readingOf(t, messages)
	selects := func(conditions ...string) []string {
		where, err := filter.All(conditions...)
		must(t, err)
		checksums, err := r.Checksums(t.Context(), protocol.Selection{Where: where})
		must(t, err)
		return checksums
	}
	tried := map[string]bool{}
	for _, checksum := range checksumsOf(messages) {
		whole, err := r.Message(t.Context(), checksum[:16])
		must(t, err)
		for _, field := range r.Fields(whole) {
			if !tried[field.Where] && !slices.Contains(selects(field.Where), checksum) {
				t.Errorf("%s does not select its own message", field.Where)
			}
			tried[field.Where] = true
		}
	}
	for _, where := range []string{`origin.queue == "mail"`, `orNull(body.items[11].price) == 19.99`, `orNull(headers.nested["in"][0]) == true`} {
		wantEqual(t, "a field gives "+where, tried[where], true)
	}

	const either = `routing_key == "order.paid" || size == 0`
	answer, err := r.Ask(t.Context(), reading.Question{Selection: protocol.Selection{Where: either}})
	must(t, err)
	for _, group := range answer.Summary.Groups {
		wantEqual(t, group.Where, len(selects(either, " ", group.Where)), group.Count)
	}
	timed := 0
	for _, bucket := range answer.Histogram.Buckets {
		wantEqual(t, bucket.From.String(), len(selects(either, filter.Period(bucket.From, bucket.To))), bucket.Count)
		timed += bucket.Count
	}
	h := answer.Histogram
	wantEqual(t, "the histogram", []any{h.Step, len(h.Buckets), h.Untimed, timed}, []any{5 * time.Minute, 13, 1, answer.Matched - 1})
}

func TestForgetsAllOfAJobsMessagesOrNone(t *testing.T) {
	t.Parallel()
	messages := deadLetters(3)
	messages = slices.Insert(messages, 1, messages[0])
	all := checksumsOf(messages)
	for name, test := range map[string]struct {
		removed []string
		left    []string // nil if nothing may be forgotten
	}{
		"the last two":              {all[2:], all[:2]},
		"one of two twins":          {all[:1], all[1:]},
		"both twins":                {all[:2], all[2:]},
		"more than the reading has": {[]string{all[2], all[3], all[3]}, nil},
	} {
		r := readingOf(t, messages)
		_, err := r.Ask(t.Context(), reading.Question{})
		must(t, err)
		ok := r.Forget(t.Context(), test.removed)
		wantEqual(t, name, ok, test.left != nil)
		if !ok {
			test.left = all
		}
		left, err := r.Checksums(t.Context(), protocol.Selection{})
		must(t, err)
		answer, err := r.Ask(t.Context(), reading.Question{})
		must(t, err)
		wantEqual(t, name, []any{left, answer.Matched, r.Len()}, []any{test.left, len(test.left), len(test.left)})
	}
}

func TestAReadingLeavesNoFileToFind(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	r := readingOf(t, deadLetters(3))
	files, err := os.ReadDir(folder)
	must(t, err)
	wantEqual(t, "files", len(files), 0)
	must(t, r.Close())
	if _, err := r.Ask(t.Context(), reading.Question{}); !errors.Is(err, protocol.CodeCancelled) {
		t.Errorf("a question to a closed reading gave %v", err)
	}
}

func TestAQuestionEndsWithItsCallerOrItsWriter(t *testing.T) {
	t.Parallel()
	r := readingOf(t, deadLetters(600))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	q := reading.Question{Selection: protocol.Selection{Search: "gold"}}
	if _, err := r.Ask(gone, q); !errors.Is(err, protocol.CodeCancelled) {
		t.Errorf("a cancelled question gave %v", err)
	}
	reader, writer := io.Pipe()
	must(t, reader.Close())
	if _, err := r.Export(t.Context(), protocol.Selection{}, writer); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("an export to a closed pipe gave %v", err)
	}
	answer, err := r.Ask(t.Context(), q)
	must(t, err)
	wantEqual(t, "matches afterwards", answer.Matched, 600)
}
