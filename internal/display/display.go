// Package display words values for people, the same way in the terminal and in the console.
package display

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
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
