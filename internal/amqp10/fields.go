package amqp10

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// maxDepth is how deep the 0-9-1 library nests a header. What lies deeper stays in the Envelope only.
const maxDepth = 32

var errNoSuchType = errors.New("a header has a type that AMQP 1.0 lacks")

// field converts a value as RabbitMQ does for a 0-9-1 header. shown is false where it leaves the value out.
// A UUID and a char, on which RabbitMQ fails, become text.
func (v value) field(depth int) (field any, shown bool) {
	switch v.kind() {
	case codeString, codeSymbol, codeBinary:
		return v.text(), true
	case codeNull:
		return nil, true
	case codeTrue, codeFalse, codeBoolean:
		return v.isTrue(), true
	case codeUbyte:
		return uint8(v.bits()), true
	case codeByte:
		return int8(v.bits()), true
	case codeUshort:
		return uint16(v.bits()), true
	case codeShort:
		return int16(v.bits()), true
	case codeUint0, codeSmallUint, codeUint:
		return uint32(v.bits()), true
	case codeSmallInt:
		return int32(int8(v.bits())), true
	case codeInt:
		return int32(v.bits()), true
	case codeSmallLong:
		return int64(int8(v.bits())), true
	case codeLong, codeUlong0, codeSmallUlong, codeUlong:
		return int64(v.bits()), true
	case codeFloat:
		number := math.Float32frombits(uint32(v.bits()))
		return number, isFinite(float64(number))
	case codeDouble:
		number := math.Float64frombits(v.bits())
		return number, isFinite(number)
	case codeTimestamp:
		return v.seconds(), true
	case codeUUID:
		return v.uuid(), true
	case codeChar:
		return string(rune(v.bits())), true
	case codeList0, codeList, codeArray:
		return v.array(depth), depth <= maxDepth
	case codeMap:
		return v.table(depth), depth <= maxDepth
	}
	return nil, false
}

func isFinite(number float64) bool { return !math.IsNaN(number) && !math.IsInf(number, 0) }

func (v value) seconds() time.Time { return time.Unix(int64(v.bits())/1000, 0) }

func (v value) uuid() string {
	b := v.content()
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func (v value) array(depth int) []any {
	array := []any{}
	if depth > maxDepth {
		return array
	}
	for _, item := range v.items() {
		if field, shown := item.field(depth + 1); shown {
			array = append(array, field)
		}
	}
	return array
}

func (v value) table(depth int) amqp.Table {
	table := amqp.Table{}
	if depth > maxDepth {
		return table
	}
	v.pairs(func(key, item value) {
		if field, shown := item.field(depth + 1); shown && len(key.text()) <= maxShortString {
			table[key.text()] = field
		}
	})
	return table
}

// encodeField converts a 0-9-1 header's value as RabbitMQ does. It gives nil for a decimal, which RabbitMQ cannot convert.
func encodeField(field any) value {
	switch v := field.(type) {
	case nil:
		return null
	case string:
		if !utf8.ValidString(v) {
			return appendText(nil, codeBinary, v)
		}
		return appendText(nil, codeString, v)
	case []byte:
		return appendText(nil, codeBinary, v)
	case bool:
		if v {
			return value{codeTrue}
		}
		return value{codeFalse}
	case uint8:
		return appendNumber(nil, codeUbyte, uint64(v))
	case int8:
		return appendNumber(nil, codeByte, uint64(v))
	case uint16:
		return appendNumber(nil, codeUshort, uint64(v))
	case int16:
		return appendNumber(nil, codeShort, uint64(v))
	case uint32:
		return appendNumber(nil, codeUint, uint64(v))
	case int32:
		return appendNumber(nil, codeInt, uint64(v))
	case int64:
		return appendNumber(nil, codeLong, uint64(v))
	case float32:
		return appendNumber(nil, codeFloat, uint64(math.Float32bits(v)))
	case float64:
		return appendNumber(nil, codeDouble, math.Float64bits(v))
	case time.Time:
		return appendNumber(nil, codeTimestamp, uint64(v.Unix()*1000))
	case []any:
		var list compound
		for _, item := range v {
			encoded := encodeField(item)
			if encoded == nil {
				return nil
			}
			list.add(encoded)
		}
		return list.appendTo(nil, codeList)
	case amqp.Table:
		var entries compound
		for _, key := range slices.Sorted(maps.Keys(v)) {
			encoded := encodeField(v[key])
			if encoded == nil {
				return nil
			}
			entries.add(symbol(key), encoded)
		}
		return entries.appendTo(nil, codeMap)
	}
	return nil
}

func symbol(name string) value { return appendText(nil, codeSymbol, name) }
