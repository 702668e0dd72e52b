package archive

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math/bits"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warrener/warrener/protocol"
)

// cursor reads JSON that has no white space. Once it has failed, what it gives means nothing.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) failIf(wrong bool) { c.failed = c.failed || wrong }

func (c *cursor) take(char byte) bool {
	if len(c.rest) == 0 || c.rest[0] != char {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

// open enters an object, and reports whether it has a member.
func (c *cursor) open() bool {
	c.failIf(!c.take('{'))
	return !c.failed && !c.take('}')
}

// more reports whether another member follows, and otherwise leaves the object.
func (c *cursor) more() bool {
	if c.take(',') {
		return !c.failed
	}
	c.failIf(!c.take('}'))
	return false
}

// name reads a member's name, as it is spelt between its quotes, and the colon.
func (c *cursor) name() []byte {
	quoted := c.quoted()
	c.failIf(!c.take(':'))
	if c.failed {
		return nil
	}
	return quoted[1 : len(quoted)-1]
}

// quoted reads a string, with its quotes.
func (c *cursor) quoted() []byte {
	if len(c.rest) == 0 || c.rest[0] != '"' {
		c.failed = true
		return nil
	}
	return c.advance(stringEnd(c.rest, 0))
}

// value reads any value. It checks only that its strings and brackets end.
func (c *cursor) value() []byte {
	text, depth := c.rest, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth < 0 {
				return c.advance(i)
			}
		case ',':
			if depth == 0 {
				return c.advance(i)
			}
		}
	}
	return c.advance(0)
}

func (c *cursor) advance(length int) (passed []byte) {
	if length == 0 || length > len(c.rest) {
		c.failed = true
		return nil
	}
	passed, c.rest = c.rest[:length], c.rest[length:]
	return passed
}

// stringEnd is the index after the string that starts at start. It is past the text's end if the string has none.
// A body in JSON has an escaped quote every few bytes, so this passes over eight bytes at a time, those quotes included.
func stringEnd(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		for before := uint64(0); i+8 <= len(text); i += 8 {
			word := binary.LittleEndian.Uint64(text[i:])
			backslashes := bytesEqual(word, '\\')
			// A quote is certain to be escaped if it follows just one backslash.
			escaped := (backslashes<<8 | before>>56) &^ (backslashes<<16 | before>>48)
			if doubtful := bytesEqual(word, '"') &^ escaped; doubtful != 0 {
				i += bits.TrailingZeros64(doubtful) / 8
				break
			}
			before = backslashes
		}
		if i < len(text) && text[i] == '"' {
			first := i
			for text[first-1] == '\\' {
				first--
			}
			if (i-first)%2 == 0 {
				return i + 1
			}
		}
	}
	return len(text) + 1
}

// bytesEqual has the top bit set in each of the word's bytes that is char.
func bytesEqual(word uint64, char byte) uint64 {
	const ones, lowBits = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	differences := word ^ uint64(char)*ones
	return ^(differences&lowBits + lowBits | differences | lowBits)
}

// text decodes a string, and takes nil for an empty one. It gives last if that is the same, to spare a copy.
func (c *cursor) text(quoted []byte, last string) string {
	if quoted == nil {
		return ""
	}
	if len(quoted) < 2 || quoted[0] != '"' || quoted[len(quoted)-1] != '"' {
		c.failed = true
		return ""
	}
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') >= 0 {
		text = c.unquote(quoted)
	}
	if string(text) == last {
		return last
	}
	return string(text)
}

// unquote undoes escaped quotes itself, eight bytes at a time. It leaves the string to the library from any other escape on.
func (c *cursor) unquote(quoted []byte) []byte {
	text, read, written := make([]byte, len(quoted)), 1, 0
	for read+9 < len(quoted) {
		word := binary.LittleEndian.Uint64(quoted[read:])
		binary.LittleEndian.PutUint64(text[written:], word)
		plain := bits.TrailingZeros64(bytesEqual(word, '\\')) / 8
		read, written = read+plain, written+plain
		if plain == 8 {
			continue
		} else if quoted[read+1] != '"' {
			break
		}
		text[written], read, written = '"', read+2, written+1
	}
	for written > 0 && !utf8.RuneStart(quoted[read]) {
		read, written = read-1, written-1
	}
	text, err := jsontext.AppendUnquote(text[:written], append(append(make([]byte, 0, 16), '"'), quoted[read:]...))
	c.failIf(err != nil)
	return text
}

func (c *cursor) body(quoted, encoding []byte) []byte {
	if string(encoding) == `"`+protocol.BodyText+`"` {
		return c.unquote(quoted)
	}
	body, err := base64.StdEncoding.AppendDecode(nil, quoted[1:len(quoted)-1])
	c.failIf(err != nil || string(encoding) != `"`+protocol.BodyBase64+`"`)
	return body
}

func (c *cursor) time(quoted []byte, last *protocol.Time) *protocol.Time {
	var at time.Time
	c.failIf(at.UnmarshalJSON(quoted) != nil || at.IsZero())
	if last != nil && last.Equal(at) {
		return last
	}
	return &protocol.Time{Time: at}
}

func number[Number uint8 | int | int64](c *cursor, digits []byte) Number {
	parsed, err := strconv.ParseInt(string(digits), 10, 64)
	c.failIf(err != nil || int64(Number(parsed)) != parsed)
	return Number(parsed)
}
