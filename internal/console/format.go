package console

import (
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

var formats = template.FuncMap{
	"text": visible, "percent": percent, "moment": moment,
	"number": display.Number, "messages": display.Messages, "size": display.Size, "span": display.Span, "atLeast": display.AtLeast,
	"details": display.Details, "notices": display.Notices, "stopped": display.Stopped, "changed": display.Changed,
	"selection": display.Selection, "destination": display.Destination, "took": display.Took,
	"place": display.Place, "reversal": display.Reversal, "plain": plain, "advice": advice, "sentence": sentence, "excerpt": excerpt, "hasLines": hasLines, "words": display.Words,
	"age": age, "join": strings.Join,
	"exchange": func(name string) string { return visible(display.Exchange(name)) },
}

// visible spells out control and text-direction characters, but keeps lines and
// tabs. Escaping markup is left to html/template.
func visible(text string) string {
	return display.Escape(strings.ReplaceAll(text, "\r\n", "\n"), func(char string) string {
		if char == "\n" || char == "\t" {
			return char
		}
		return display.OneLine(char)
	})
}

// excerptBytes is how much of a text stands for it on one line.
const excerptBytes = 200

// excerpt is the start of a text, on one line.
func excerpt(text string) string {
	if len(text) > excerptBytes {
		text = strings.ToValidUTF8(text[:excerptBytes], "") + "…"
	}
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' || r == '\t' }), " ")
}

func hasLines(text string) bool { return strings.Contains(strings.TrimSpace(text), "\n") }

// age says how long ago something happened.
func age(t time.Time) string {
	if time.Since(t) < 5*time.Second {
		return "just now"
	}
	return display.Ago(protocol.At(t))
}

// lengthOfTime names a round length of time in its largest unit.
func lengthOfTime(length time.Duration) string {
	units := []struct {
		name   string
		length time.Duration
	}{{"day", 24 * time.Hour}, {"hour", time.Hour}, {"minute", time.Minute}, {"second", time.Second}}
	for _, unit := range units {
		if length >= unit.length {
			return english.Plural(int(length/unit.length), unit.name, "")
		}
	}
	return length.String()
}

// percent is at least 1 for any part at all, so that the smallest group still has a bar.
func percent(part, whole int) int {
	if part <= 0 || whole <= 0 {
		return 0
	}
	return min(max(100*part/whole, 1), 100)
}

func moment(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
