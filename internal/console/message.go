package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/protocol"
)

// messageRow is a message on one line of a list.
type messageRow struct {
	protocol.Message
	Number int // among the matches, from 1
	URL    string
}

// rowsOf takes the matches of a question that follow the first skipped ones.
func rowsOf(asked question, messages []protocol.Message, skipped int) []messageRow {
	rows := make([]messageRow, len(messages))
	for i, m := range messages {
		number := skipped + i + 1
		rows[i] = messageRow{m, number, asked.At("/message", "message", m.ExactChecksum(), "n", strconv.Itoa(number))}
	}
	return rows
}

// Name is what a person would call the message.
func (m messageRow) Name() string {
	return excerpt(cmp.Or(m.Properties.MessageID, m.Properties.CorrelationID, m.Checksum[:protocol.MinChecksumDigits]))
}

// Identity tells the message from every other that differs from it.
func (m messageRow) Identity() string { return m.ExactChecksum() }

// When is the time of the failure, or else of the message.
func (m messageRow) When() *protocol.Time {
	if m.Origin != nil && m.Origin.Time != nil {
		return m.Origin.Time
	}
	return m.Properties.Timestamp
}

// Cause says why the message failed. It is empty if nothing says that it did.
func (m messageRow) Cause() string {
	if !m.Origin.Failed() {
		return ""
	}
	return errorOf(*m.Origin)
}

// Gist is the start of the body.
func (m messageRow) Gist() string { return excerpt(display.BodyGist(m.Message)) }

var messageTemplate = parse("message.html")

type messagePage struct {
	messageRow
	Asked          question
	Saved          *saved
	Matched        int
	Previous, Next string
	Shown          display.Body
	Deaths         []death
	// Traces are the values that are long or have several lines, which get the page's whole width.
	Traces   []filter.Field
	Sections []section
}

// section is the fields of one part of a message.
type section struct {
	Title  string
	Fields []fieldRow
}

type fieldRow struct {
	Label, Text   string
	Filter, Group string // addresses
}

// death is an entry of x-death.
type death struct {
	Queue, Reason, Exchange string
	Count                   int64
	Time                    time.Time
	Keys                    []string `json:"routing-keys"`
}

// Cause says what RabbitMQ's reason means.
func (d death) Cause() string { return errorOf(protocol.Origin{Reason: d.Reason}) }

// Act is the address that begins an action on this message.
func (p messagePage) Act(verb string, pairs ...string) string {
	return p.Asked.At("/change", append(pairs, "action", verb, "message", p.Identity())...)
}

// Download is the address of a part of this message, or with none, of all of it.
func (p messagePage) Download(part string) string {
	return p.Asked.At("/download", "message", p.Identity(), "part", part)
}

// Back is the page of the list that has this message.
func (p messagePage) Back() string {
	return queuePage{question: p.Asked}.OnPage((max(p.Number, 1)-1)/messagesOnAPage + 1)
}

// Obstacle says why the message cannot simply go back. It is empty if it can.
func (p messagePage) Obstacle() string {
	if p.Requeue == protocol.RequeueOK {
		return ""
	}
	return display.Capitalise(display.Obstacle(protocol.Group{Count: 1, Skipped: 1, SkipReason: p.Requeue}))
}

func (c *console) showMessage(ctx context.Context, query url.Values) (view, error) {
	page := messagePage{Asked: c.questionOf(query)}
	var err error
	page.Saved, err = c.readings.savedOf(page.Asked.location)
	if err == nil {
		page.Message, err = page.Saved.Message(ctx, query.Get("message"))
	}
	if err != nil {
		return view{}, err
	}
	page.Asked.Reading = page.Saved.ID
	page.Shown, page.Deaths = display.BodyOf(page.Message), deathsOf(page.Message)
	page.arrange(page.Saved.Fields(page.Message))
	number, _ := strconv.Atoi(query.Get("n"))
	page.findNeighbours(ctx, number)
	return view{template: messageTemplate, data: page}, nil
}

// findNeighbours links the matches on either side, provided that the message still has that number among them.
func (p *messagePage) findNeighbours(ctx context.Context, number int) {
	skipped := max(0, number-2)
	answer, _ := p.Asked.ask(ctx, p.Saved, skipped, 3)
	rows := rowsOf(p.Asked, answer.Messages, skipped)
	for i, row := range rows {
		if row.Number != number || row.Identity() != p.Identity() {
			continue
		}
		p.Number, p.Matched = number, answer.Matched
		if i > 0 {
			p.Previous = rows[i-1].URL
		}
		if i+1 < len(rows) {
			p.Next = rows[i+1].URL
		}
	}
}

// sections are in the order of the page.
var sections = []struct {
	title string
	parts []string
}{
	{"Body fields", []string{"body"}}, {"Headers", []string{"headers"}}, {"Properties", []string{"message", "properties"}},
	{"Failure", []string{"origin"}}, {"AMQP 1.0", []string{"amqp10"}},
}

func (p *messagePage) arrange(fields []filter.Field) {
	for _, known := range sections {
		part := section{Title: known.title}
		for _, field := range fields {
			if !slices.Contains(known.parts, field.Section) || field.Label == "" { // without a label, it is the whole body
				continue
			}
			text := excerpt(cmp.Or(field.Whole, field.Text))
			part.Fields = append(part.Fields, fieldRow{
				Label: field.Label, Text: text, Group: p.Asked.By(field.Expr).URL(),
				Filter: p.Asked.And(field.Where, field.Label+": "+valueName(&text)).URL(),
			})
			// The body is on the page whole, but a trace within it is there on one line.
			isLong := len(field.Whole) > excerptBytes && field.Section != "body"
			if (isLong || hasLines(field.Whole)) && field.Whole != p.Cause() {
				p.Traces = append(p.Traces, field)
			}
		}
		if part.Fields != nil {
			p.Sections = append(p.Sections, part)
		}
	}
}

// deathsOf leaves out a malformed history, which still shows among the headers.
func deathsOf(m protocol.Message) (history []death) {
	for _, name := range []string{"x-death", protocol.HeaderOriginalDeath} {
		var deaths []death
		encoded, _ := json.Marshal(m.Headers[name])
		if json.Unmarshal(encoded, &deaths) == nil {
			history = append(history, deaths...)
		}
	}
	return history
}
