package console

import (
	"cmp"
	"html/template"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

var formats = template.FuncMap{
	"text": visible, "number": display.Number, "messages": display.Messages, "percent": percent, "moment": moment, "span": span,
	"size":     func(bytes int) string { return humanize.IBytes(uint64(bytes)) },
	"exchange": func(name string) string { return visible(exchangeName(name)) },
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

func exchangeName(name string) string {
	if name == "" {
		return "the default exchange"
	}
	return "exchange " + name
}

// percent is at least 1 for any part at all, so that the smallest group still has a bar.
func percent(part, whole int) int {
	if part <= 0 || whole <= 0 {
		return 0
	}
	return min(max(100*part/whole, 1), 100)
}

func moment(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

func span(oldest, newest *protocol.Time) string {
	first, last := humanize.Time(oldest.Time), humanize.Time(cmp.Or(newest, oldest).Time)
	if first == last {
		return last
	}
	return "first " + first + ", last " + last
}

func capitalise(word string) string {
	first, size := utf8.DecodeRuneInString(word)
	return strings.ToUpper(string(first)) + word[size:]
}
