package amqp10

import "encoding/binary"

// The library decodes a message into Go values and encodes those again, which reorders maps, turns symbols into strings
// and fails on some types. So a message stays encoded here, and this file finds the values in it.

// The constructors that this package tells apart. The upper four bits of any constructor say how long its value is.
const (
	codeDescribed                      = 0x00
	codeNull, codeTrue, codeFalse      = 0x40, 0x41, 0x42
	codeUint0, codeUlong0, codeList0   = 0x43, 0x44, 0x45
	codeUbyte, codeByte, codeBoolean   = 0x50, 0x51, 0x56
	codeSmallUint, codeSmallUlong      = 0x52, 0x53
	codeSmallInt, codeSmallLong        = 0x54, 0x55
	codeUshort, codeShort              = 0x60, 0x61
	codeUint, codeInt, codeFloat       = 0x70, 0x71, 0x72
	codeChar                           = 0x73
	codeUlong, codeLong, codeDouble    = 0x80, 0x81, 0x82
	codeTimestamp, codeUUID            = 0x83, 0x98
	codeBinary, codeString, codeSymbol = 0xa0, 0xa1, 0xa3
	codeList, codeMap, codeArray       = 0xc0, 0xc1, 0xe0
	// wide turns a constructor with a one-byte length into the one with four bytes.
	wide = 0x10
)

// value is one encoded value with its constructor. An empty one stands for null.
type value []byte

var null = value{codeNull}

// cut takes the first value off data. It gives nil if data does not begin with a whole one.
func cut(data []byte) (first value, rest []byte) {
	end := int64(0)
	for wanted := 1; wanted > 0; wanted-- {
		if end >= int64(len(data)) {
			return nil, data
		}
		code, after := data[end], data[end+1:]
		end++
		switch class := code >> 4; {
		case code == codeDescribed:
			wanted += 2 // a descriptor and a value
		case class < 4:
			return nil, data
		case class <= 9:
			end += 1 << (class - 4) / 2
		case code&wide == 0 && len(after) >= 1:
			end += 1 + int64(after[0])
		case code&wide != 0 && len(after) >= 4:
			end += 4 + int64(binary.BigEndian.Uint32(after))
		default:
			return nil, data
		}
	}
	if end > int64(len(data)) {
		return nil, data
	}
	return data[:end:end], data[end:]
}

// kind is the constructor, and for a value with a length the narrow one.
func (v value) kind() byte {
	switch {
	case len(v) == 0:
		return codeNull
	case v[0] >= codeBinary:
		return v[0] &^ wide
	}
	return v[0]
}

// lengthWidth is how many bytes the value's length takes, and so too its count.
func (v value) lengthWidth() int {
	switch {
	case len(v) == 0 || v[0] < codeBinary:
		return 0
	case v[0]&wide != 0:
		return 4
	}
	return 1
}

// content is what follows the constructor and the length.
func (v value) content() []byte { return v[min(len(v), 1+v.lengthWidth()):] }

// text is the content of a string, a symbol or a binary, and empty for any other value.
func (v value) text() string {
	if kind := v.kind(); kind != codeString && kind != codeSymbol && kind != codeBinary {
		return ""
	}
	return string(v.content())
}

// bits is the content of a value of up to eight bytes, as a number.
func (v value) bits() (bits uint64) {
	for _, b := range v.content() {
		bits = bits<<8 | uint64(b)
	}
	return bits
}

func (v value) isTrue() bool { return v.kind() == codeTrue || v.kind() == codeBoolean && v.bits() != 0 }

// items are the elements of a list or an array, or the keys and values of a map in turn.
func (v value) items() []value {
	kind, width := v.kind(), v.lengthWidth()
	if kind != codeList && kind != codeMap && kind != codeArray || len(v.content()) <= width {
		return nil
	}
	rest := v.content()[width:]
	if kind == codeArray {
		return elements(rest)
	}
	items := make([]value, 0, 16)
	for item, rest := cut(rest); item != nil; item, rest = cut(rest) {
		items = append(items, item)
	}
	return items
}

// elements gives each element of an array the constructor that they share. It leaves out described and empty ones.
func elements(array []byte) (items []value) {
	code := array[0]
	if code>>4 <= 4 {
		return nil
	}
	for rest := append([]byte(nil), array...); len(rest) > 1; {
		rest[0] = code // The byte before an element belongs to the one that has just been copied.
		item, _ := cut(rest)
		if item == nil {
			break
		}
		items, rest = append(items, append(value(nil), item...)), rest[len(item)-1:]
	}
	return items
}

// pairs calls visit for each entry of a map.
func (v value) pairs(visit func(key, item value)) {
	if v.kind() != codeMap || len(v.content()) < v.lengthWidth() {
		return
	}
	for key, rest := cut(v.content()[v.lengthWidth():]); key != nil; key, rest = cut(rest) {
		var item value
		item, rest = cut(rest)
		if item == nil {
			return
		}
		visit(key, item)
	}
}

func appendText[Text string | []byte](out []byte, code byte, text Text) []byte {
	if len(text) <= 0xff {
		return append(append(out, code, byte(len(text))), text...)
	}
	return append(binary.BigEndian.AppendUint32(append(out, code|wide), uint32(len(text))), text...)
}

// appendNumber writes as many of the low bytes of bits as code calls for.
func appendNumber(out []byte, code byte, bits uint64) []byte {
	out = append(out, code)
	for width := 1 << (code>>4 - 4) / 2; width > 0; width-- {
		out = append(out, byte(bits>>(8*(width-1))))
	}
	return out
}

// compound collects the items of a list or a map.
type compound struct {
	encoded []byte
	count   int
}

func (c *compound) add(items ...value) {
	for _, item := range items {
		if len(item) == 0 {
			item = null
		}
		c.encoded, c.count = append(c.encoded, item...), c.count+1
	}
}

func (c *compound) appendTo(out []byte, code byte) []byte {
	out = binary.BigEndian.AppendUint32(append(out, code|wide), uint32(4+len(c.encoded)))
	return append(binary.BigEndian.AppendUint32(out, uint32(c.count)), c.encoded...)
}
