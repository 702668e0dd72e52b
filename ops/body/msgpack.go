package body

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/warrener/warrener/protocol"
)

// readMsgpack goes through the protocol's codec, which checks every declared length before the library trusts it.
func readMsgpack(content []byte) (Value, error) {
	var document msgpackDocument
	switch err := protocol.Msgpack.Unmarshal(content, &document); {
	case errors.Is(err, protocol.CodeTooLarge):
		return nil, unreadable("it %s", tooComplex)
	case err != nil:
		return nil, unreadable("it is not valid msgpack, or has an extension other than a timestamp")
	}
	return document.value, nil
}

type msgpackDocument struct{ value Value }

// DecodeMsgpack implements msgpack.CustomDecoder.
func (d *msgpackDocument) DecodeMsgpack(dec *msgpack.Decoder) (err error) {
	dec.SetMapDecoder(decodeObject)
	d.value, err = dec.DecodeInterface()
	return err
}

// decodeObject names a member whose key is not a string, such as 7, by the key's JSON.
func decodeObject(dec *msgpack.Decoder) (Value, error) {
	size, err := dec.DecodeMapLen()
	object := make(Object, max(size, 0))
	for i := 0; err == nil && i < size; i++ {
		var key Value
		key, err = dec.DecodeInterface()
		if err != nil {
			break
		}
		switch key.(type) {
		case Object, []Value: // each level of such keys would double the backslashes in the name
			return nil, errors.ErrUnsupported
		}
		object[i].Name = asString(key)
		object[i].Value, err = dec.DecodeInterface()
	}
	return object, err
}

// writeMsgpack turns JSON into msgpack. JSON cannot tell bytes or a time from a string, nor one
// width of number from another, so whatever reads the same as in old keeps its bytes from there.
// old is empty or has passed readMsgpack.
func writeMsgpack(text JSONText, old []byte) ([]byte, error) {
	var out bytes.Buffer
	err := rewrite(msgpack.NewEncoder(&out), gjson.Parse(string(text)), old)
	return out.Bytes(), err
}

func rewrite(enc *msgpack.Encoder, value gjson.Result, old msgpack.RawMessage) error {
	switch {
	case value.IsObject():
		return rewriteMap(enc, value, old)
	case value.IsArray():
		return rewriteArray(enc, value.Array(), old)
	}
	was, isScalar := scalar(old)
	shown := gjson.ParseBytes(appendJSON(nil, was))
	if isScalar && shown.Type == value.Type && (shown.Raw == value.Raw || value.Type == gjson.String && shown.Str == value.Str) {
		return enc.Encode(old)
	}
	switch value.Type {
	case gjson.String:
		return enc.Encode(stringLike(was, value.Str))
	case gjson.Number:
		return writeNumber(enc, value.Raw, was)
	}
	return enc.Encode(value.Value())
}

func rewriteMap(enc *msgpack.Encoder, value gjson.Result, old msgpack.RawMessage) error {
	type entry struct{ key, value msgpack.RawMessage }
	entries := map[string]entry{}
	if isMap(old) {
		parts := children(old)
		for i := 0; i+1 < len(parts); i += 2 {
			key, _ := scalar(parts[i])
			entries[asString(key)] = entry{parts[i], parts[i+1]}
		}
		if len(entries) < len(parts)/2 {
			return unwritable("two keys of a msgpack map have the same name in JSON")
		}
	}
	size := 0
	for range value.All() {
		size++
	}
	err := enc.EncodeMapLen(size)
	for name, member := range value.All() {
		was, known := entries[name.Str]
		var key Value = name.Str
		if known {
			key = was.key
		}
		err = cmp.Or(err, enc.Encode(key), rewrite(enc, member, was.value))
		if err != nil {
			break
		}
	}
	return err
}

func rewriteArray(enc *msgpack.Encoder, items []gjson.Result, old msgpack.RawMessage) error {
	oldItems := make([]msgpack.RawMessage, len(items))
	if isArray(old) {
		copy(oldItems, children(old))
	}
	err := enc.EncodeArrayLen(len(items))
	for i := 0; err == nil && i < len(items); i++ {
		err = rewrite(enc, items[i], oldItems[i])
	}
	return err
}

// stringLike gives changed text the type of the value that it replaces, if it can have that type.
func stringLike(was Value, text string) Value {
	switch old := was.(type) {
	case time.Time:
		if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return at
		}
	case []byte:
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && !utf8.Valid(old) {
			return decoded
		}
		return []byte(text)
	}
	return text
}

func writeNumber(enc *msgpack.Encoder, digits string, was Value) error {
	if strings.ContainsAny(digits, ".eE") {
		number, err := strconv.ParseFloat(digits, 64)
		if err != nil {
			return unwritable("a number is too large for msgpack")
		}
		if _, narrow := was.(float32); narrow && string(appendFloat(nil, float64(float32(number)), 32)) == digits {
			return enc.EncodeFloat32(float32(number))
		}
		return enc.EncodeFloat64(number)
	}
	if number, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return enc.EncodeInt(number)
	}
	if number, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return enc.EncodeUint(number)
	}
	return unwritable("msgpack has no whole number of more than 64 bits")
}

func isMap(raw []byte) bool {
	return len(raw) > 0 && (msgpcode.IsFixedMap(raw[0]) || raw[0] == msgpcode.Map16 || raw[0] == msgpcode.Map32)
}

func isArray(raw []byte) bool {
	return len(raw) > 0 && (msgpcode.IsFixedArray(raw[0]) || raw[0] == msgpcode.Array16 || raw[0] == msgpcode.Array32)
}

func scalar(raw []byte) (value Value, isScalar bool) {
	if isMap(raw) || isArray(raw) {
		return nil, false
	}
	err := msgpack.Unmarshal(raw, &value)
	return value, err == nil
}

// children splits an array into its items, or a map into its keys and values in turn.
func children(container []byte) (parts []msgpack.RawMessage) {
	reader := bytes.NewReader(container)
	dec := msgpack.NewDecoder(reader)
	readLength := dec.DecodeArrayLen
	if isMap(container) {
		readLength = dec.DecodeMapLen
	}
	for _, err := readLength(); err == nil && reader.Len() > 0; {
		start := len(container) - reader.Len()
		err = dec.Skip()
		parts = append(parts, container[start:len(container)-reader.Len()])
	}
	return parts
}
