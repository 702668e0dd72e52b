package display

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"
)

// steeringStarts has the first byte of each character that steers a terminal and that JSON may leave as it is.
var steeringStarts = []byte{0x7f, 0xc2, 0xd8, 0xe2}

// SafeJSON makes compact JSON safe to print without changing its value. It returns compact itself if that is safe.
func SafeJSON(compact []byte) []byte {
	doubtful := slices.ContainsFunc(steeringStarts, func(start byte) bool { return bytes.IndexByte(compact, start) >= 0 })
	if !doubtful && utf8.Valid(compact) {
		return compact
	}
	return []byte(Escape(string(compact), func(char string) string {
		r, _ := utf8.DecodeRuneInString(char)
		return fmt.Sprintf(`\u%04x`, r)
	}))
}
