package reading_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/internal/reading"
	"github.com/warrener/warrener/protocol"
)

var benchQuestions = []struct {
	name string
	reading.Question
}{
	{"summary", reading.Question{}},
	{"origin", reading.Question{Selection: protocol.Selection{Where: `origin.queue == "mail"`}}},
	{"header", reading.Question{Selection: protocol.Selection{Where: `headers["x-tenant"] == "acme"`}}},
	{"body", reading.Question{Selection: protocol.Selection{Where: `body.id == 4711`}}},
	{"search", reading.Question{Selection: protocol.Selection{Search: "4711"}}},
	{"group by header", reading.Question{GroupBy: []string{`headers["x-tries"]`}}},
	{"group by body", reading.Question{GroupBy: []string{`body.customer.tier`}}},
}

// BenchmarkFile is a question to an export of 40,000 dead letters.
func BenchmarkFile(b *testing.B) {
	path := filepath.Join(b.TempDir(), "export.jsonl")
	must(b, os.WriteFile(path, exportOf(b, deadLetters(40_000)), 0o600))
	for _, q := range benchQuestions {
		b.Run(q.name, func(b *testing.B) {
			for b.Loop() {
				file, err := os.Open(path)
				must(b, err)
				_, err = reading.File{Pieces: archive.Pieces(file)}.Summary(b.Context(), protocol.SummaryRequest{Selection: q.Selection, GroupBy: q.GroupBy})
				must(b, err)
				must(b, file.Close())
			}
		})
	}
}

// BenchmarkClick is a new question to a reading of 50,000, and another page of an old one.
func BenchmarkClick(b *testing.B) {
	r := readingOf(b, deadLetters(50_000))
	limit := 50_000 // a different one makes the selection new, and leaves nothing out
	for _, q := range benchQuestions {
		b.Run(q.name, func(b *testing.B) {
			for b.Loop() {
				limit++
				q.Selection.Limit, q.Count = limit, 25
				_, err := r.Ask(b.Context(), q.Question)
				must(b, err)
			}
		})
	}
	for _, offset := range []int{0, 49_000} {
		b.Run("page at "+strconv.Itoa(offset), func(b *testing.B) {
			for b.Loop() {
				_, err := r.Ask(b.Context(), reading.Question{Offset: offset, Count: 25})
				must(b, err)
			}
		})
	}
}

// BenchmarkAdd is what a reading adds to an export, for 1,000 messages.
func BenchmarkAdd(b *testing.B) {
	var page protocol.Page
	for _, m := range deadLetters(1000) {
		page.Messages = append(page.Messages, m.Exported())
	}
	for b.Loop() {
		r, err := reading.New(reading.Setup{})
		must(b, err)
		must(b, r.Add(page))
		must(b, r.Close())
	}
}
