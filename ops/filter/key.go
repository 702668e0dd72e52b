package filter

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/warrener/warrener/protocol"
)

const (
	maxKeyBytes = 256
	// maxLiteralBytes is a key of nothing but \x00, in quotes.
	maxLiteralBytes = 4*maxKeyBytes + 2
)

// key is what a summary keeps of one value of a group.
type key struct {
	text    *string // for people; nil is null
	literal string  // the value in CEL; empty if it has no short literal
	digest  string
	// hugeInteger is set where CEL, which rounds to compare, finds a double equal that is not.
	hugeInteger bool
}

func newKey(value ref.Val) key {
	if value == types.NullValue {
		return key{literal: "null"}
	}
	text, isString := value.Value().(string)
	if at, isTime := value.(types.Timestamp); isTime {
		text = at.UTC().Format(time.RFC3339Nano)
	} else if !isString {
		text = canonical(value)
	}
	return key{text: new(keyText(text)), literal: literal(value), digest: fingerprint(value), hugeInteger: isHuge(value)}
}

// keyText is short UTF-8. It is a copy, since the text may be part of a body that should be let go.
func keyText(text string) string {
	if len(text) > maxKeyBytes {
		text = strings.ToValidUTF8(text[:maxKeyBytes], "") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))
}

// isHuge reports whether a number is where doubles no longer tell whole numbers apart.
func isHuge(value ref.Val) bool {
	switch value.(type) {
	case types.Int, types.Uint, types.Double:
		return math.Abs(float64(value.ConvertToType(types.DoubleType).(types.Double))) >= 1<<53
	}
	return false
}

// literal keeps a number's type, which the type check may insist on.
func literal(value ref.Val) string {
	switch v := value.(type) {
	case types.Bool, types.Int, types.Duration:
		return canonical(v)
	case types.Uint:
		return canonical(v) + "u"
	case types.Double:
		digits := canonical(v)
		if isHuge(v) || math.IsNaN(float64(v)) {
			return ""
		} else if !strings.ContainsAny(digits, ".e") {
			digits += ".0"
		}
		return digits
	case types.String:
		if len(v) <= maxKeyBytes && utf8.ValidString(string(v)) {
			return canonical(v)
		}
	case types.Timestamp:
		if protocol.At(v.Time) != nil && v.UTC().Year() > 0 {
			return canonical(v)
		}
	}
	return ""
}

// canonical spells a value so that only equal ones are spelt alike. 5, 5u and 5.0 are equal.
func canonical(value ref.Val) string {
	switch v := value.(type) {
	case types.String:
		return strconv.Quote(string(v))
	case types.Int:
		return strconv.FormatInt(int64(v), 10)
	case types.Bytes:
		return "b" + strconv.Quote(string(v))
	case types.Double:
		if number := float64(v); number == 0 {
			return "0"
		} else if number == math.Trunc(number) && math.Abs(number) <= math.MaxUint64 {
			return strconv.FormatFloat(number, 'f', 0, 64)
		}
	case types.Timestamp:
		return `timestamp("` + v.UTC().Format(time.RFC3339Nano) + `")`
	case types.Duration:
		return `duration("` + v.String() + `")`
	case types.Null:
		return "null"
	case *types.Optional:
		return canonical(orNull(v))
	case traits.Mapper:
		members := spellEach(v, func(name ref.Val) string { return canonical(name) + ": " + canonical(v.Get(name)) })
		slices.Sort(members)
		return "{" + strings.Join(members, ", ") + "}"
	case traits.Lister:
		return "[" + strings.Join(spellEach(v, canonical), ", ") + "]"
	}
	return fmt.Sprint(value.Value())
}

func spellEach(container traits.Iterable, spell func(ref.Val) string) (spelt []string) {
	for members := container.Iterator(); members.HasNext() == types.True; {
		spelt = append(spelt, spell(members.Next()))
	}
	return spelt
}

// identity tells values apart as canonical does, without the time that quoting a string takes.
func identity(value ref.Val) (kind byte, text string) {
	if text, isString := value.(types.String); isString {
		return 's', string(text)
	}
	return 'c', canonical(value)
}

// fingerprint stands for a value that has no short literal.
func fingerprint(value ref.Val) string {
	kind, text := identity(value)
	sum := sha256.Sum256(append([]byte{kind}, text...))
	return hex.EncodeToString(sum[:16])
}
