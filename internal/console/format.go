package console

import (
	"cmp"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/warrener/warrener/protocol"
)

var formats = template.FuncMap{
	"text": visible, "number": number, "messages": messages, "percent": percent, "moment": moment, "span": span,
	"size":     func(bytes int) string { return humanize.IBytes(uint64(bytes)) },
	"exchange": func(name string) string { return visible(cmp.Or(name, "the default exchange")) },
}

// visible spells out what would otherwise be unseen or would reorder its
// neighbours. Escaping markup is left to html/template.
func visible(text string) string {
	var out strings.Builder
	for text = strings.ReplaceAll(text, "\r\n", "\n"); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		// Emoji and several scripts are written with the two joiners.
		case r == '\n', r == '\t', unicode.Is(unicode.Join_Control, r), !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		text = text[size:]
	}
	return out.String()
}

func number(n int) string { return humanize.Comma(int64(n)) }

func messages(n int) string {
	if n == 1 {
		return "1 message"
	}
	return number(n) + " messages"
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
