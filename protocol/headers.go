package protocol

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Headers are header values as JSON or msgpack spell them.
type Headers map[string]any

// Table converts to AMQP's types: a whole number becomes an int64, any other a float64.
func (h Headers) Table() (amqp.Table, error) { return wireTypes(nil).typedTable(newPointer(""), h) }

// wireTypes maps a JSON Pointer to the AMQP type of the value there. Strings,
// booleans, null, int64, lists and tables need no entry, so headers stay plain
// for readers, and a writer still gets every type back.
type wireTypes map[string]string

// The names of types other than Go's numeric ones.
const (
	typeBinaryString = "binary_string" // a string that is not UTF-8, as base64
	typeBytes        = "bytes"
	typeDecimal      = "decimal"
	typeTimestamp    = "timestamp"
	// binaryKeyMark follows a pointer whose last key is not UTF-8 and so is given as base64.
	binaryKeyMark = "~key"
)

// maxSpeltName is the longest name in base64.
const maxSpeltName = MaxName / 3 * 4

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// newPointer starts a buffer that each level extends, so that only a value with an entry costs a string.
func newPointer(root string) []byte { return append(make([]byte, 0, 128), root...) }

func pointerToKey(pointer []byte, key string) []byte {
	if strings.IndexByte(key, '~') >= 0 || strings.IndexByte(key, '/') >= 0 {
		key = pointerEscaper.Replace(key)
	}
	return append(append(pointer, '/'), key...)
}

func pointerToItem(pointer []byte, index int) []byte {
	return strconv.AppendInt(append(pointer, '/'), int64(index), 10)
}

func (t wireTypes) plainTable(pointer []byte, table amqp.Table) map[string]any {
	plain := make(map[string]any, len(table))
	for key, value := range table {
		if !utf8.ValidString(key) {
			key = base64.StdEncoding.EncodeToString([]byte(key))
			t[string(pointerToKey(pointer, key))+binaryKeyMark] = typeBinaryString
		}
		plain[key] = t.plain(pointerToKey(pointer, key), value)
	}
	return plain
}

func (t wireTypes) plainText(pointer, text string) string {
	if utf8.ValidString(text) {
		return text
	}
	t[pointer] = typeBinaryString
	return base64.StdEncoding.EncodeToString([]byte(text))
}

func (t wireTypes) plain(pointer []byte, value any) any {
	switch v := value.(type) {
	case string:
		if !utf8.ValidString(v) {
			return t.plainText(string(pointer), v)
		}
	case amqp.Table:
		return t.plainTable(pointer, v)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = t.plain(pointerToItem(pointer, i), item)
		}
		return items
	case []byte:
		t[string(pointer)] = typeBytes
		return append([]byte{}, v...) // nil would be encoded as null
	case time.Time:
		t[string(pointer)] = typeTimestamp
		if at := At(v); at != nil {
			return at.Format(time.RFC3339)
		}
		return v.Unix()
	case amqp.Decimal:
		t[string(pointer)] = typeDecimal
		return formatDecimal(v)
	case float32, float64:
		t[string(pointer)] = reflect.TypeOf(v).Name()
		if number, _ := asFloat(v); math.IsNaN(number) || math.IsInf(number, 0) {
			return strconv.FormatFloat(number, 'g', -1, 64)
		}
	case int8, uint8, int16, uint16, int32, uint32:
		t[string(pointer)] = reflect.TypeOf(v).Name()
	}
	return value
}

func (t wireTypes) typedTable(pointer []byte, plain map[string]any) (amqp.Table, error) {
	table := make(amqp.Table, len(plain))
	for key, value := range plain {
		if len(key) > maxSpeltName { // every value below it would pay for its length
			return nil, Errorf(CodeBadRequest, "a header's name is longer than %d bytes", MaxName)
		}
		at := pointerToKey(pointer, key)
		typed, err := t.typed(at, value)
		if err != nil {
			return nil, err
		}
		if t[string(append(at, binaryKeyMark...))] == typeBinaryString {
			raw, err := fromBase64(string(at), key)
			if err != nil {
				return nil, err
			}
			key = string(raw)
		}
		table[key] = typed
	}
	return table, nil
}

func (t wireTypes) typed(pointer []byte, value any) (any, error) {
	if name, ok := t[string(pointer)]; ok {
		typed, ok := asNamedType(name, value)
		if !ok {
			return nil, Errorf(CodeBadRequest, "%.120q is not a valid %.20s", string(pointer), name).
				WithHint("correct the value, or its entry in types")
		}
		return typed, nil
	}
	switch v := value.(type) {
	case nil, bool, string, []byte, time.Time, float32, float64:
		return value, nil
	case map[string]any:
		return t.typedTable(pointer, v)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			var err error
			items[i], err = t.typed(pointerToItem(pointer, i), item)
			if err != nil {
				return nil, err
			}
		}
		return items, nil
	case json.Number:
		if float, err := v.Float64(); err == nil && strings.ContainsAny(string(v), ".eE") {
			return float, nil
		}
	}
	if whole, ok := asInt(value); ok {
		return whole, nil
	}
	return nil, Errorf(CodeBadRequest, "%.120q has a value that no AMQP header can hold", string(pointer)).
		WithHint("whole numbers must fit in 64 signed bits; send larger ones as strings")
}

func asNamedType(name string, value any) (any, bool) {
	text, isText := value.(string)
	switch name {
	case "int8":
		return asSized[int8](value)
	case "uint8":
		return asSized[uint8](value)
	case "int16":
		return asSized[int16](value)
	case "uint16":
		return asSized[uint16](value)
	case "int32":
		return asSized[int32](value)
	case "uint32":
		return asSized[uint32](value)
	case "int64":
		return asInt(value)
	case "float32", "float64":
		if isText {
			value = json.Number(text) // NaN and the infinities
		}
		number, ok := asFloat(value)
		if name == "float32" {
			return float32(number), ok
		}
		return number, ok
	case typeDecimal:
		return parseDecimal(text)
	case typeTimestamp:
		if seconds, ok := asInt(value); ok {
			return time.Unix(seconds, 0), true
		}
		at, err := time.Parse(time.RFC3339, text)
		return time.Unix(at.Unix(), 0), err == nil
	case typeBytes, typeBinaryString:
		raw, ok := value.([]byte)
		if isText {
			decoded, err := base64.StdEncoding.DecodeString(text)
			raw, ok = decoded, err == nil
		}
		if name == typeBinaryString {
			return string(raw), ok
		}
		return raw, ok
	}
	return nil, false
}

func asSized[T int8 | uint8 | int16 | uint16 | int32 | uint32](value any) (T, bool) {
	whole, ok := asInt(value)
	return T(whole), ok && int64(T(whole)) == whole
}

// formatDecimal keeps the scale as the number of digits after the point.
func formatDecimal(d amqp.Decimal) string {
	digits, sign := strconv.Itoa(int(d.Value)), ""
	if d.Value < 0 {
		digits, sign = digits[1:], "-"
	}
	if d.Scale == 0 {
		return sign + digits
	}
	digits = strings.Repeat("0", max(0, int(d.Scale)+1-len(digits))) + digits
	point := len(digits) - int(d.Scale)
	return sign + digits[:point] + "." + digits[point:]
}

func parseDecimal(text string) (amqp.Decimal, bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	value, err := strconv.ParseInt(whole+fraction, 10, 32)
	return amqp.Decimal{Scale: uint8(len(fraction)), Value: int32(value)}, err == nil && len(fraction) <= math.MaxUint8
}

func fromBase64[Text string | []byte](what string, text Text) ([]byte, error) {
	raw, err := base64.StdEncoding.AppendDecode([]byte{}, []byte(text))
	if err != nil {
		return nil, Errorf(CodeBadRequest, "%.120s is not valid base64: %v", what, err)
	}
	return raw, nil
}
