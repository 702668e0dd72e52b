package broker

import (
	"encoding/binary"
	"math"
)

// A field is an encoded header value: a type tag, then the value. The items of an
// array are fields, and those of a table, its entries, are fields that each follow a name.

// longStart is the length of the tag and the size that begin a string, an array or a table.
const longStart = 5

// fixedLengths has, for the tag of each type of a fixed size, the length of such a field.
var fixedLengths = [256]uint8{
	'V': 1, 't': 2, 'b': 2, 'B': 2, 's': 3, 'u': 3, 'U': 3, 'I': 5, 'i': 5, 'f': 5, 'D': 6, 'l': 9, 'L': 9, 'd': 9, 'T': 9,
}

func isContainer(field []byte) bool { return field[0] == 'A' || field[0] == 'F' }

// longLength is the length of a value that begins with its size in four bytes. It may be more than data has.
func longLength(data []byte) int {
	if len(data) < 4 {
		return 4
	}
	return 4 + int(binary.BigEndian.Uint32(data))
}

// appendLong writes what appendContent writes, after its size.
func appendLong(out []byte, appendContent func([]byte) []byte) []byte {
	sizeAt := len(out)
	out = appendContent(append(out, 0, 0, 0, 0))
	binary.BigEndian.PutUint32(out[sizeAt:], uint32(len(out)-sizeAt-4))
	return out
}

func appendName[Name string | []byte](out []byte, name Name) []byte {
	return append(append(out, byte(len(name))), name...)
}

// items reads the items of an array or a table, one by one.
type items struct {
	rest  []byte // after next has failed, it is empty unless an item is cut short or has an unknown type
	named bool

	name, field []byte
}

func itemsOf(container []byte) items {
	return items{rest: container[longStart:], named: container[0] == 'F'}
}

func entriesOf(table []byte) items { return items{rest: table, named: true} }

func (it *items) next() bool {
	data := it.rest
	if it.named && len(data) > 0 {
		end := min(1+int(data[0]), len(data))
		it.name, data = data[1:end], data[end:]
	}
	if len(data) == 0 {
		return false
	}
	length := int(fixedLengths[data[0]])
	if data[0] == 'S' || data[0] == 'x' || isContainer(data) {
		length = 1 + longLength(data[1:])
	}
	if length == 0 || length > len(data) {
		return false
	}
	it.field, it.rest = data[:length], data[length:]
	return true
}

// appendName writes the current item's name, if it has one.
func (it *items) appendName(out []byte) []byte {
	if !it.named {
		return out
	}
	return appendName(out, it.name)
}

// count reads to the end, and reports whether every item was well formed.
func (it *items) count() (count int, whole bool) {
	for it.next() {
		count++
	}
	return count, len(it.rest) == 0
}

// brokerAccepts reports whether RabbitMQ can parse the items. It closes the connection if
// it cannot. The depth is unlimited, so the open containers are kept in a list and not on the stack.
func brokerAccepts(outermost items) bool {
	for open := []items{outermost}; len(open) > 0; {
		it := &open[len(open)-1]
		if !it.next() {
			if len(it.rest) > 0 {
				return false
			}
			open = open[:len(open)-1]
			continue
		}
		var number float64
		switch field := it.field; field[0] {
		case 'U':
			return false
		case 'f':
			number = float64(math.Float32frombits(binary.BigEndian.Uint32(field[1:])))
		case 'd':
			number = math.Float64frombits(binary.BigEndian.Uint64(field[1:]))
		case 'A', 'F':
			open = append(open, itemsOf(field))
		}
		if checkFinite(number) != nil {
			return false
		}
	}
	return true
}
