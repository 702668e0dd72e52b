package body

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/vmihailenco/msgpack/v5"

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

func decodeObject(dec *msgpack.Decoder) (Value, error) {
	size, err := dec.DecodeMapLen()
	object := make(Object, max(size, 0))
	for i := 0; err == nil && i < size; i++ {
		if object[i].Name, err = decodeName(dec); err == nil {
			object[i].Value, err = dec.DecodeInterface()
		}
	}
	return object, err
}

// decodeName names a member whose key is not a string, such as 7, by the key's JSON.
func decodeName(dec *msgpack.Decoder) (string, error) {
	key, err := dec.DecodeInterface()
	switch key.(type) {
	case Object, []Value: // each level of such keys would double the backslashes in the name
		return "", errors.ErrUnsupported
	}
	return asString(key), err
}

// packed is a part of an old body: its bytes, which have passed readMsgpack, and the JSON that they read as. It is zero if there is none.
type packed struct {
	raw   msgpack.RawMessage
	shown gjson.Result
}

// parts splits an array into its items, or a map into its keys and values in turn.
func (p packed) parts() (parts []packed) {
	var shown []gjson.Result
	for name, value := range p.shown.All() {
		if p.shown.IsObject() {
			shown = append(shown, name)
		}
		shown = append(shown, value)
	}
	reader := bytes.NewReader(p.raw)
	dec := msgpack.NewDecoder(reader)
	if p.shown.IsObject() {
		_, _ = dec.DecodeMapLen()
	} else {
		_, _ = dec.DecodeArrayLen()
	}
	for _, part := range shown {
		start := len(p.raw) - reader.Len()
		_ = dec.Skip()
		parts = append(parts, packed{p.raw[start : len(p.raw)-reader.Len()], part})
	}
	return parts
}

// writeMsgpack turns JSON into msgpack. JSON cannot tell bytes or a time from a string, nor one
// width of number from another, so whatever reads the same as in old keeps its bytes from there.
func writeMsgpack(text JSONText, old packed) ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, len(old.raw)))
	err := rewrite(msgpack.NewEncoder(out), gjson.Parse(string(text)), old)
	return out.Bytes(), err
}

func rewrite(enc *msgpack.Encoder, value gjson.Result, old packed) error {
	switch {
	case old.shown.Raw == value.Raw, old.shown.Type == gjson.String && value.Type == gjson.String && old.shown.Str == value.Str:
		return enc.Encode(old.raw)
	case value.IsObject():
		return rewriteMap(enc, value, old)
	case value.IsArray():
		return rewriteArray(enc, value.Array(), old)
	case value.Type == gjson.String:
		return enc.Encode(stringLike(old.scalar(), value.Str))
	case value.Type == gjson.Number:
		return writeNumber(enc, value.Raw, old.scalar())
	}
	return enc.Encode(value.Value())
}

func rewriteMap(enc *msgpack.Encoder, value gjson.Result, old packed) error {
	type entry struct{ key, value packed }
	entries := map[string]entry{}
	if old.shown.IsObject() {
		parts := old.parts()
		for pair := range slices.Chunk(parts, 2) {
			entries[pair[0].shown.Str] = entry{pair[0], pair[1]}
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
		was := entries[name.Str]
		err = cmp.Or(err, rewrite(enc, name, was.key), rewrite(enc, member, was.value))
		if err != nil {
			break
		}
	}
	return err
}

func rewriteArray(enc *msgpack.Encoder, items []gjson.Result, old packed) error {
	oldItems := make([]packed, len(items))
	if old.shown.IsArray() {
		copy(oldItems, old.parts())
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

// scalar is nil for a map or an array.
func (p packed) scalar() (value Value) {
	if p.shown.Type != gjson.JSON {
		_ = msgpack.Unmarshal(p.raw, &value) // Only the zero packed fails.
	}
	return value
}
