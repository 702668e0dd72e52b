package display

import (
	"testing"
	"unicode"
)

func TestSafeJSONMissesNoCharacterThatSteersATerminal(t *testing.T) {
	t.Parallel()
	for r := ' '; r <= unicode.MaxRune; r++ {
		if text := string(r); steers(r) && string(SafeJSON([]byte(text))) == text {
			t.Errorf("%U is left as it is", r)
		}
	}
}
