// Package display words values and results for people, the same way in the terminal and in the console.
// What it returns may hold a user's text, so the front end still escapes it.
package display

import (
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/warrener/warrener/protocol"
)

// steers reports whether a terminal would act on r, or text be reordered because of it.
func steers(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Escape replaces each control or text-direction character, and each byte that is not UTF-8, with its spelling.
func Escape(text string, spell func(char string) string) string {
	var out strings.Builder
	done := 0
	for i := 0; i < len(text); {
		if ' ' <= text[i] && text[i] <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if steers(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(text[done:i])
			out.WriteString(spell(text[i : i+size]))
			done = i + size
		}
		i += size
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// OneLine makes text safe to print, with line breaks and tabs spelt out.
func OneLine(text string) string {
	return Escape(text, func(char string) string { return strings.Trim(strconv.QuoteToASCII(char), `"`) })
}

// Number groups n's digits in thousands.
func Number(n int) string { return humanize.Comma(int64(n)) }

// Messages is n with its noun.
func Messages(n int) string {
	if n == 1 {
		return "1 message"
	}
	return Number(n) + " messages"
}

// Size is a number of bytes in a fitting unit.
func Size(bytes int) string { return humanize.IBytes(uint64(bytes)) }

// Duration spells a length of time without the zeros that nobody types, as in 14d or 1h30m.
func Duration(length time.Duration) string {
	const day = 24 * time.Hour
	if length > 0 && length%day == 0 {
		return strconv.Itoa(int(length/day)) + "d"
	}
	return strings.Replace(strings.Replace(length.String(), "m0s", "m", 1), "h0m", "h", 1)
}

// Words turns a name of the protocol, such as no_origin, into plain words.
func Words(snakeCase string) string { return strings.ReplaceAll(snakeCase, "_", " ") }

// Capitalise starts a text with a capital letter.
func Capitalise(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

// Ago says how long ago a time was. It is empty for nil.
func Ago(at *protocol.Time) string {
	if at == nil {
		return ""
	}
	return humanize.Time(at.Time)
}

// Span says when a group's messages failed. It is empty if none of them has a time.
func Span(group protocol.Group) string {
	first, last := Ago(group.Oldest), Ago(group.Newest)
	if first == last {
		return last
	}
	return "first " + first + ", last " + last
}

// Exchange names an exchange, the default one too.
func Exchange(name string) string {
	if name == "" {
		return "the default exchange"
	}
	return "exchange " + name
}

// DeadLetterTarget says where a queue's own dead letters go. It is empty if they are dropped.
func DeadLetterTarget(queue protocol.Queue) string {
	switch {
	case queue.DeadLetterExchange == nil:
		return ""
	case *queue.DeadLetterExchange == "" && queue.DeadLetterRoutingKey != nil:
		return "queue " + *queue.DeadLetterRoutingKey
	}
	return Exchange(*queue.DeadLetterExchange)
}
