package display

import (
	"fmt"
	"unicode/utf8"
)

// SafeJSON makes compact JSON safe to print without changing its value.
func SafeJSON(compact []byte) string {
	return Escape(string(compact), func(char string) string {
		r, _ := utf8.DecodeRuneInString(char)
		return fmt.Sprintf(`\u%04x`, r)
	})
}
