package console

import (
	"html/template"
	"strings"
	"time"

	"github.com/warrener/warrener/internal/display"
)

var formats = template.FuncMap{
	"text": visible, "percent": percent, "moment": moment,
	"number": display.Number, "messages": display.Messages, "size": display.Size, "span": display.Span, "atLeast": display.AtLeast,
	"details": display.Details, "notices": display.Notices, "stopped": display.Stopped, "changed": display.Changed,
	"selection": display.Selection, "destination": display.Destination, "took": display.Took,
	"diff": display.Diff, "join": strings.Join,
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

// percent is at least 1 for any part at all, so that the smallest group still has a bar.
func percent(part, whole int) int {
	if part <= 0 || whole <= 0 {
		return 0
	}
	return min(max(100*part/whole, 1), 100)
}

func moment(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
