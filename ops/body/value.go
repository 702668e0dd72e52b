package body

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/warrener/warrener/protocol"
)

// A Value is nil, a bool, a number of one of Go's sized types, a string, a []byte,
// a time.Time, a []Value, an Object, a Numbered or a JSONText.
type Value = any

// JSONText is valid JSON within the limits. It stays text, since a filter mostly wants one member of it.
type JSONText string

// An Object keeps its members in the order of the body.
type Object []Member

// Numbered is a protobuf message of an unknown type. Its members are named by field number.
type Numbered Object

// Member is one entry of an Object.
type Member struct {
	Name  string
	Value Value
}

// collector builds an Object in which a name that comes more than once has a list of its values.
type collector struct {
	object  Object
	indexOf map[string]int
}

func (c *collector) add(name string, value Value) {
	i, repeated := c.indexOf[name]
	if !repeated {
		if c.indexOf == nil {
			c.indexOf = map[string]int{}
		}
		c.indexOf[name], c.object = len(c.object), append(c.object, Member{name, value})
		return
	}
	list, isList := c.object[i].Value.([]Value)
	if !isList {
		list = []Value{c.object[i].Value}
	}
	c.object[i].Value = append(list, value)
}

var (
	errNotJSON = errors.New("it is not JSON")
	// tooComplex ends a sentence about the body.
	tooComplex = fmt.Sprintf("is nested deeper than %d levels or has too many values", protocol.MaxDepth)
)

func readJSON(text string) (Value, error) {
	// Counting brackets is far quicker than the guard, and shows that most bodies are within its limits.
	if len(text) > protocol.MaxValues || strings.Count(text, "{")+strings.Count(text, "[") > protocol.MaxDepth {
		if protocol.GuardJSON([]byte(text)) != nil {
			return nil, errors.New("it " + tooComplex)
		}
	}
	if !gjson.Valid(text) {
		return nil, errNotJSON
	}
	return JSONText(text), nil
}

// appendJSON spells a value. What JSON has no type for becomes a string.
func appendJSON(out []byte, value Value) []byte {
	switch v := value.(type) {
	case nil:
		return append(out, "null"...)
	case JSONText:
		return append(out, v...)
	case string, []byte, time.Time:
		out, _ = jsontext.AppendQuote(out, asString(v)) // its only complaint is about bytes that are not UTF-8
		return out
	case float32:
		return appendFloat(out, float64(v), 32)
	case float64:
		return appendFloat(out, v, 64)
	case Numbered:
		return appendJSON(out, Object(v))
	case Object:
		return appendEach(out, "{}", v, func(out []byte, member Member) []byte {
			return appendJSON(append(appendJSON(out, member.Name), ':'), member.Value)
		})
	case []Value:
		return appendEach(out, "[]", v, appendJSON)
	}
	return fmt.Append(out, value)
}

func appendEach[Item any](out []byte, brackets string, items []Item, appendItem func([]byte, Item) []byte) []byte {
	out = append(out, brackets[0])
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendItem(out, item)
	}
	return append(out, brackets[1])
}

// asString is a value where JSON needs a string: bytes are their text if they are UTF-8, and else base64.
func asString(value Value) string {
	switch v := value.(type) {
	case string:
		if utf8.ValidString(v) {
			return v
		}
		return base64.StdEncoding.EncodeToString([]byte(v))
	case []byte:
		return asString(string(v))
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	}
	return string(appendJSON(nil, value))
}

// appendFloat writes a whole number with a fraction, so that it is still a float when an edit writes it back.
func appendFloat(out []byte, number float64, bits int) []byte {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return strconv.AppendQuote(out, strings.Replace(strings.TrimPrefix(fmt.Sprint(number), "+"), "Inf", "Infinity", 1))
	}
	digits := jsontext.AppendFloat(nil, number, bits)
	if !strings.ContainsAny(string(digits), ".e") {
		digits = append(digits, ".0"...)
	}
	return append(out, digits...)
}
