package body

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/warrener/warrener/protocol"
)

// Explain adds at most maxBytes of the text to a listed message whose stored bytes are not
// that text already. If its labels promise a text and there is none, it adds the reason.
func (b *Body) Explain(listed *protocol.Message, maxBytes int) {
	switch text, err := b.Text(); {
	case errors.Is(err, ErrBinary) && len(b.compressions) == 0:
	case err != nil:
		listed.DecodeError = err.Error()
	case len(b.Via()) > 0 && text != string(b.stored):
		listed.Decoded = &protocol.Decoded{Via: b.Via(), Text: Cut(text, maxBytes), Truncated: len(text) > maxBytes}
	}
}

// Cut returns a copy of at most limit bytes of text, which ends between two characters.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return strings.Clone(text)
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return strings.Clone(text[:limit])
}
