package display

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	bareWord = regexp.MustCompile(`^[\w./:@,+-]+$`)
	// Within single quotes, fish alone gives a meaning to a backslash before a backslash or a quote.
	quoteEscaper = strings.NewReplacer(`\\`, `'\\\\'`, `\'`, `'\\\''`, `'`, `'\''`)
)

// ShellWord quotes word for sh, bash, zsh and fish. One with control characters needs bash or zsh.
func ShellWord(word string) string {
	if bareWord.MatchString(word) {
		return word
	}
	quoted := Escape(quoteEscaper.Replace(word), func(char string) string {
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
