package origin

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The numbers of EasyNetQ's JsonHeaderType.
const (
	easyNull = iota + 1
	easyBool
	easyByte
	easySByte
	easyInt16
	easyInt32
	easyUInt32
	easyInt64
	easySingle
	easyDouble
	easyDecimal
	easyTimestamp
	easyString
	easyBytes
	easyList
	easyDictionary
	easyBinary
)

// easyNetQHeaders decodes headers that are each {Type, Value}, or plain JSON as in older envelopes.
func easyNetQHeaders(encoded json.RawMessage) (amqp.Table, bool) {
	headers, ok := wrappedHeaders(encoded)
	return headers, ok && untagTable(headers)
}

func untagTable(table amqp.Table) (ok bool) {
	for key, item := range table {
		table[key], ok = untag(item)
		if !ok {
			return false
		}
	}
	return true
}

func untag(item any) (any, bool) {
	tagged, _ := item.(amqp.Table)
	tag, ok := tagged["Type"].(int64)
	if !ok || len(tagged) != 2 || !has(tagged, "Value") {
		return item, true
	}
	value := tagged["Value"]
	switch v := value.(type) {
	case int64:
		return untagWhole(tag, v)
	case float64:
		return untagFraction(tag, v)
	case string:
		if tag == easyString {
			return v, true
		}
		decoded, err := base64.StdEncoding.DecodeString(v)
		if tag == easyBytes {
			return string(decoded), err == nil // the .NET client reads AMQP strings as bytes
		}
		return decoded, err == nil && tag == easyBinary
	case []any:
		for i := 0; i < len(v) && ok; i++ {
			v[i], ok = untag(v[i])
		}
		return v, ok && tag == easyList
	case amqp.Table:
		return v, tag == easyDictionary && untagTable(v)
	case bool:
		return v, tag == easyBool
	}
	return nil, tag == easyNull
}

func untagWhole(tag, number int64) (any, bool) {
	switch tag {
	case easyByte:
		return narrow[uint8](number)
	case easySByte:
		return narrow[int8](number)
	case easyInt16:
		return narrow[int16](number)
	case easyInt32:
		return narrow[int32](number)
	case easyUInt32:
		return narrow[uint32](number)
	case easyInt64:
		return number, true
	case easyTimestamp:
		return time.Unix(number, 0), true
	}
	return untagFraction(tag, float64(number))
}

func narrow[Integer uint8 | int8 | int16 | int32 | uint32](number int64) (Integer, bool) {
	return Integer(number), int64(Integer(number)) == number
}

func untagFraction(tag int64, number float64) (any, bool) {
	switch tag {
	case easySingle:
		return float32(number), true
	case easyDecimal: // at most ten digits, which a float64 holds exactly
		whole, fraction, _ := strings.Cut(strconv.FormatFloat(number, 'f', -1, 64), ".")
		digits, err := strconv.ParseInt(whole+fraction, 10, 32)
		scale, fits := narrow[uint8](int64(len(fraction)))
		return amqp.Decimal{Scale: scale, Value: int32(digits)}, err == nil && fits
	}
	return number, tag == easyDouble
}
