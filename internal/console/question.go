package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/warrener/warrener/internal/reading"
	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/protocol"
)

// question is what a person asks of a queue's reading. It lives in the address.
type question struct {
	location
	// Reading is the id of the reading whose page led here. It is empty when the queue is opened.
	Reading string
	// Typed is the content of the box: a filter, or else text to search for.
	Typed      string
	Conditions []condition
	GroupBy    string
}

// condition is a filter that a click has added.
type condition struct{ Where, Label string }

func (c *console) questionOf(query url.Values) question {
	q := question{
		location: locationOf(query), Reading: query.Get("reading"),
		Typed: protocol.TrimSearch(query.Get("q")), GroupBy: protocol.TrimSearch(query.Get("by")),
	}
	q.Vhost = cmp.Or(q.Vhost, c.client.Vhost())
	labels := query["label"]
	for i, where := range query["where"] {
		label := where
		if i < len(labels) {
			label = labels[i]
		}
		q = q.And(where, label)
	}
	return q
}

// Values are the question's parameters, but for the named ones, which a form has fields for.
func (q question) Values(except ...string) url.Values {
	query := with(q.location.Values(), "reading", q.Reading, "q", q.Typed, "by", q.GroupBy)
	for _, condition := range q.Conditions {
		query.Add("where", condition.Where)
		query.Add("label", condition.Label)
	}
	for _, name := range except {
		query.Del(name)
	}
	return query
}

// At is the address of one of the console's pages for this question, with further names and values.
func (q question) At(path string, pairs ...string) string {
	return link(path, with(q.Values(), pairs...))
}

// URL is the page that answers the question.
func (q question) URL() string { return q.At("/queue") }

// Act is the address that begins an action on all that the question selects.
func (q question) Act(verb string, pairs ...string) string {
	return q.At("/change", append(pairs, "action", verb, "all", "true")...)
}

// And narrows the question.
func (q question) And(where, label string) question {
	if where != "" && !slices.ContainsFunc(q.Conditions, func(c condition) bool { return c.Where == where }) {
		q.Conditions = append(slices.Clip(q.Conditions), condition{where, excerpt(label)})
	}
	return q
}

// Without drops a condition.
func (q question) Without(i int) question {
	q.Conditions = slices.Delete(slices.Clone(q.Conditions), i, i+1)
	return q
}

// Typing puts another text into the box.
func (q question) Typing(text string) question {
	q.Typed = text
	return q
}

// Cleared selects every message again.
func (q question) Cleared() question {
	q.Typed, q.Conditions = "", nil
	return q
}

// By groups by an expression, or by cause if that is empty.
func (q question) By(expression string) question {
	q.GroupBy = expression
	return q
}

// Narrows reports whether the question can leave messages out.
func (q question) Narrows() bool { return q.Typed != "" || len(q.Conditions) > 0 }

// Searches reports whether the box holds plain text.
func (q question) Searches() bool { return q.Typed != "" && !filter.IsFilter(q.Typed) }

// Words describe the selection, a line for each of its parts.
func (q question) Words() (lines []string) {
	if q.Searches() {
		lines = append(lines, "Contains “"+q.Typed+"”")
	} else if q.Typed != "" {
		lines = append(lines, q.Typed)
	}
	for _, condition := range q.Conditions {
		lines = append(lines, condition.Label)
	}
	return lines
}

func (q question) selection() (selection protocol.Selection, err error) {
	filters := []string{q.Typed}
	if q.Searches() {
		selection.Search, filters = q.Typed, nil
	}
	for _, condition := range q.Conditions {
		filters = append(filters, condition.Where)
	}
	selection.Where, err = filter.All(filters...)
	return selection, cmp.Or(err, protocol.Validate(protocol.ScanRequest{Selection: selection}))
}

// ask gives count of the matches from offset on, and the summary of all.
func (q question) ask(ctx context.Context, last *saved, offset, count int) (reading.Answer, error) {
	selection, err := q.selection()
	if err != nil {
		return reading.Answer{}, err
	}
	asked := reading.Question{Selection: selection, Offset: offset, Count: count, MaxBody: excerptBytes}
	if q.GroupBy != "" {
		asked.GroupBy = []string{q.GroupBy}
	}
	return last.Ask(ctx, asked)
}
