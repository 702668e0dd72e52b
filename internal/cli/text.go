package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/warrener/warrener/protocol"
)

// steers reports whether a terminal would act on r, or reorder text because of it.
func steers(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == unicode.MaxASCII
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escape replaces each character that steers, and each byte that is not UTF-8, with its spelling.
func escape(text string, spell func(char string) string) string {
	var out strings.Builder
	done := 0
	for i := 0; i < len(text); {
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

// oneLine makes text safe to print, with line breaks and tabs spelt out.
func oneLine(text string) string {
	return escape(text, func(char string) string { return strings.Trim(strconv.QuoteToASCII(char), `"`) })
}

// lines splits text for printing line by line.
func lines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(strings.TrimRight(text, "\r\n")), "\n")
}

// jsonLine makes compact JSON safe to print without changing its value.
func jsonLine(compact []byte) string {
	return escape(string(compact), func(char string) string {
		r, _ := utf8.DecodeRuneInString(char)
		return fmt.Sprintf(`\u%04x`, r)
	}) + "\n"
}

// cut makes text one line of at most width characters.
func cut(text string, width int) string {
	enough := text[:min(len(text), (width+1)*utf8.UTFMax)]
	if chars := []rune(oneLine(enough)); len(chars) > width {
		return string(chars[:width-1]) + "…"
	}
	return oneLine(text)
}

var (
	bareWord = regexp.MustCompile(`^[\w./:@,+-]+$`)
	// Within single quotes, fish alone gives a meaning to a backslash before a backslash or a quote.
	quoteEscaper = strings.NewReplacer(`\\`, `'\\\\'`, `\'`, `'\\\''`, `'`, `'\''`)
)

// shellWord quotes word for sh, bash, zsh and fish. One with control characters needs bash or zsh.
func shellWord(word string) string {
	if bareWord.MatchString(word) {
		return word
	}
	quoted := escape(quoteEscaper.Replace(word), func(char string) string {
		var bytes strings.Builder
		for _, b := range []byte(char) {
			fmt.Fprintf(&bytes, `\x%02x`, b)
		}
		return `'$'` + bytes.String() + `''`
	})
	if rest, ok := strings.CutSuffix(quoted, `\`); ok {
		return `'` + rest + `'\\`
	}
	return `'` + quoted + `'`
}

// commandLine is a command to paste. flags are names and values in turn; one with an empty value is left out.
func commandLine(words, target string, flags ...string) string {
	var rest string
	for i := 0; i < len(flags); i += 2 {
		switch name, value := flags[i], flags[i+1]; {
		case strings.HasPrefix(value, "-"):
			rest += " --" + name + "=" + shellWord(value)
		case value != "":
			rest += " --" + name + " " + shellWord(value)
		}
	}
	if strings.HasPrefix(target, "-") {
		return "warrener " + words + rest + " -- " + shellWord(target)
	}
	return "warrener " + words + " " + shellWord(target) + rest
}

func number(n int) string { return humanize.Comma(int64(n)) }

func messages(n int) string {
	if n == 1 {
		return "1 message"
	}
	return number(n) + " messages"
}

func ago(at *protocol.Time) string {
	if at == nil {
		return ""
	}
	return humanize.Time(at.Time)
}
