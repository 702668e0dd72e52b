package protocol

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Time is an RFC 3339 string in both encodings.
type Time struct{ time.Time }

// At returns t in UTC, or nil for the zero time and for years that RFC 3339 cannot spell.
func At(t time.Time) *Time {
	t = t.UTC()
	if t.IsZero() || t.Year() < 0 || t.Year() > 9999 {
		return nil
	}
	return &Time{t}
}

// EncodeMsgpack writes a string where the library would write its time extension.
func (t Time) EncodeMsgpack(enc *msgpack.Encoder) error {
	return enc.EncodeString(t.Format(time.RFC3339Nano))
}

// DecodeMsgpack reads a string or the time extension.
func (t *Time) DecodeMsgpack(dec *msgpack.Decoder) (err error) {
	t.Time, err = dec.DecodeTime()
	return err
}

// Duration is a string such as "30s" in both encodings.
type Duration time.Duration

// MarshalText spells the duration as Go does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

var days = regexp.MustCompile(`[\d.]+d`)

// UnmarshalText reads a duration that is not negative. Beside Go's units it takes d, for 24 hours.
func (d *Duration) UnmarshalText(text []byte) error {
	inHours := days.ReplaceAllStringFunc(strings.ToLower(strings.ReplaceAll(string(text), " ", "")), func(term string) string {
		count, err := strconv.ParseFloat(strings.TrimSuffix(term, "d"), 64)
		if err != nil {
			return term
		}
		return strconv.FormatFloat(count*24, 'f', -1, 64) + "h"
	})
	parsed, err := time.ParseDuration(inHours)
	if err != nil || parsed < 0 {
		return errors.New(`not a duration such as "30s" or "5m"`)
	}
	*d = Duration(parsed)
	return nil
}

// EncodeMsgpack writes a string where the library would write binary.
func (d Duration) EncodeMsgpack(enc *msgpack.Encoder) error {
	return enc.EncodeString(time.Duration(d).String())
}
