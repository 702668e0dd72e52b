package protocol

import (
	"bytes"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

var (
	errTooDeep   = Errorf(CodeTooLarge, "the body is nested deeper than %d levels", MaxDepth)
	errTooMany   = Errorf(CodeTooLarge, "the body has more than %d values", MaxValues)
	errCutShort  = Errorf(CodeBadRequest, "not valid msgpack: a value is longer than the bytes that remain")
	errTrailing  = Errorf(CodeBadRequest, "not valid msgpack: more bytes follow the first value")
	errUnusedTag = Errorf(CodeBadRequest, "not valid msgpack: byte 0xc1 starts no value")
)

// GuardJSON enforces the limits. Syntax is left to the decoder.
func GuardJSON(data []byte) error {
	_, err := measureJSON(data)
	return err
}

func measureJSON(data []byte) (size extent, err error) {
	depth := 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			i = closingQuote(data, i)
		case '[', '{':
			depth++
			if depth > MaxDepth {
				return size, errTooDeep
			}
			size.values++
			size.open(depth, data[i] == '{')
		case ']', '}':
			depth--
		case ',', ':':
			size.values++
		}
	}
	if size.values > MaxValues {
		return size, errTooMany
	}
	return size, nil
}

// closingQuote finds the end of the string that opens at i, or else that of data.
func closingQuote(data []byte, i int) int {
	for {
		skip := bytes.IndexByte(data[i+1:], '"')
		if skip < 0 {
			return len(data)
		}
		i += skip + 1
		backslashes := 0
		for data[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}

// measureMsgpack accepts exactly one whole value within the limits. The library
// allocates whatever length the input declares and recurses without bound, and
// either kills the process.
func measureMsgpack(data []byte) (size extent, err error) {
	open := append(make([]uint64, 0, MaxDepth+1), 1) // values still owed at each level
	for len(open) > 0 {
		top := len(open) - 1
		if open[top] == 0 {
			open = open[:top]
			continue
		}
		open[top]--
		item, err := readMsgpackItem(data)
		if err != nil {
			return size, err
		}
		if item.bytes+item.children > uint64(len(data)) {
			return size, errCutShort
		}
		isObject := msgpcode.IsFixedMap(data[0]) || data[0] == msgpcode.Map16 || data[0] == msgpcode.Map32
		data = data[item.bytes:]
		if !item.container {
			continue
		}
		if len(open) > MaxDepth {
			return size, errTooDeep
		}
		size.values += int(item.children)
		size.open(len(open), isObject)
		if size.values > MaxValues {
			return size, errTooMany
		}
		open = append(open, item.children)
	}
	if len(data) > 0 {
		return size, errTrailing
	}
	return size, nil
}

// msgpackItem is the extent of one value, without its children.
type msgpackItem struct {
	bytes     uint64
	children  uint64
	container bool
}

// msgpackLayout is what follows a tag: a length of lengthBytes, then fixed
// bytes, then for each unit of the length either a byte or that many children.
type msgpackLayout struct{ lengthBytes, fixed, children uint64 }

var msgpackLayouts = map[byte]msgpackLayout{
	msgpcode.Nil: {}, msgpcode.False: {}, msgpcode.True: {},
	msgpcode.Uint8: {fixed: 1}, msgpcode.Uint16: {fixed: 2}, msgpcode.Uint32: {fixed: 4}, msgpcode.Uint64: {fixed: 8},
	msgpcode.Int8: {fixed: 1}, msgpcode.Int16: {fixed: 2}, msgpcode.Int32: {fixed: 4}, msgpcode.Int64: {fixed: 8},
	msgpcode.Float: {fixed: 4}, msgpcode.Double: {fixed: 8},
	msgpcode.Str8: {lengthBytes: 1}, msgpcode.Str16: {lengthBytes: 2}, msgpcode.Str32: {lengthBytes: 4},
	msgpcode.Bin8: {lengthBytes: 1}, msgpcode.Bin16: {lengthBytes: 2}, msgpcode.Bin32: {lengthBytes: 4},
	msgpcode.FixExt1: {fixed: 2}, msgpcode.FixExt2: {fixed: 3}, msgpcode.FixExt4: {fixed: 5},
	msgpcode.FixExt8: {fixed: 9}, msgpcode.FixExt16: {fixed: 17},
	msgpcode.Ext8: {1, 1, 0}, msgpcode.Ext16: {2, 1, 0}, msgpcode.Ext32: {4, 1, 0},
	msgpcode.Array16: {2, 0, 1}, msgpcode.Array32: {4, 0, 1},
	msgpcode.Map16: {2, 0, 2}, msgpcode.Map32: {4, 0, 2},
}

func readMsgpackItem(data []byte) (msgpackItem, error) {
	if len(data) == 0 {
		return msgpackItem{}, errCutShort
	}
	tag := data[0]
	switch {
	case msgpcode.IsFixedNum(tag):
		return msgpackItem{bytes: 1}, nil
	case msgpcode.IsFixedString(tag):
		return msgpackItem{bytes: 1 + uint64(tag&msgpcode.FixedStrMask)}, nil
	case msgpcode.IsFixedArray(tag):
		return msgpackItem{1, uint64(tag & msgpcode.FixedArrayMask), true}, nil
	case msgpcode.IsFixedMap(tag):
		return msgpackItem{1, 2 * uint64(tag&msgpcode.FixedMapMask), true}, nil
	}
	layout, known := msgpackLayouts[tag]
	if !known {
		return msgpackItem{}, errUnusedTag
	}
	if uint64(len(data)) <= layout.lengthBytes {
		return msgpackItem{}, errCutShort
	}
	length := uint64(0)
	for _, b := range data[1 : 1+layout.lengthBytes] {
		length = length<<8 | uint64(b)
	}
	head := 1 + layout.lengthBytes + layout.fixed
	if layout.children > 0 {
		return msgpackItem{head, length * layout.children, true}, nil
	}
	return msgpackItem{bytes: head + length}, nil
}
