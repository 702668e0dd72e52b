package body

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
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
	indexOf map[string]int // nil while a search is quicker
}

// maxSearchedMembers is the size past which a collector keeps an index.
const maxSearchedMembers = 16

func (c *collector) add(name string, value Value) {
	i := c.find(name)
	if i < 0 {
		if c.indexOf != nil {
			c.indexOf[name] = len(c.object)
		}
		c.object = append(c.object, Member{name, value})
		return
	}
	list, isList := c.object[i].Value.([]Value)
	if !isList {
		list = []Value{c.object[i].Value}
	}
	c.object[i].Value = append(list, value)
}

// find is the place of the member with that name, or -1.
func (c *collector) find(name string) int {
	if len(c.object) <= maxSearchedMembers {
		return slices.IndexFunc(c.object, func(member Member) bool { return member.Name == name })
	}
	if c.indexOf == nil {
		c.indexOf = map[string]int{}
		for i, member := range c.object {
			c.indexOf[member.Name] = i
		}
	}
	if i, found := c.indexOf[name]; found {
		return i
	}
	return -1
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
	case string:
		return appendString(out, v)
	case []byte:
		return appendString(out, string(v))
	case time.Time:
		return appendString(out, asString(v))
	case int8, int16, int32, int64:
		return strconv.AppendInt(out, reflect.ValueOf(value).Int(), 10)
	case uint8, uint16, uint32, uint64:
		return strconv.AppendUint(out, reflect.ValueOf(value).Uint(), 10)
	case float32:
		return appendFloat(out, float64(v), 32)
	case float64:
		return appendFloat(out, v, 64)
	case Numbered:
		return appendEach(out, "{}", v, appendMember)
	case Object:
		return appendEach(out, "{}", v, appendMember)
	case []Value:
		return appendEach(out, "[]", v, appendJSON)
	}
	return fmt.Append(out, value)
}

func appendMember(out []byte, member Member) []byte {
	return appendJSON(append(appendString(out, member.Name), ':'), member.Value)
}

// appendString spells text as asString does.
func appendString(out []byte, text string) []byte {
	quoted, err := jsontext.AppendQuote(out, text)
	if err != nil { // its only complaint is about bytes that are not UTF-8
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), []byte(text)), '"')
	}
	return quoted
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
	start := len(out)
	out = jsontext.AppendFloat(out, number, bits)
	if !bytes.ContainsAny(out[start:], ".e") {
		out = append(out, ".0"...)
	}
	return out
}
