package protocol

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"reflect"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
)

// addMember refuses a second value for a name, which could silently undo a dry_run or a where.
func addMember(object map[string]any, name string, value any) error {
	if _, repeated := object[name]; repeated {
		return Errorf(CodeBadRequest, "%.80q is given twice in one object", name).WithHint("keep the one that is meant")
	}
	object[name] = value
	return nil
}

// decodeObject reads a msgpack map, whose length measureMsgpack has checked.
func decodeObject(dec *msgpack.Decoder) (any, error) {
	size, err := dec.DecodeMapLen()
	object := make(map[string]any, max(size, 0))
	for ; err == nil && size > 0; size-- {
		var name string
		var value any
		name, err = dec.DecodeString()
		if err == nil {
			value, err = dec.DecodeInterface()
		}
		if err == nil {
			err = addMember(object, name, value)
		}
	}
	return object, err
}

func isZero(value any) bool {
	if text, ok := asText(value); ok {
		return strings.TrimSpace(text) == ""
	}
	if items, ok := value.([]any); ok {
		return len(items) == 0
	}
	number, ok := asFloat(value)
	return ok && number == 0
}

func asText(value any) (string, bool) {
	if raw, ok := value.([]byte); ok {
		return string(raw), true
	}
	text, ok := value.(string)
	return text, ok
}

func asInt(value any) (int64, bool) {
	if number, ok := value.(json.Number); ok {
		whole, err := number.Int64()
		return whole, err == nil
	}
	switch number := reflect.ValueOf(value); {
	case number.CanInt():
		return number.Int(), true
	case number.CanUint():
		return int64(number.Uint()), number.Uint() <= math.MaxInt64
	}
	return 0, false
}

func asFloat(value any) (float64, bool) {
	if number, ok := value.(json.Number); ok {
		float, err := number.Float64()
		return float, err == nil
	}
	if number := reflect.ValueOf(value); number.CanFloat() {
		return number.Float(), true
	}
	whole, ok := asInt(value)
	return float64(whole), ok
}

func asBytes(value any) ([]byte, bool) {
	if text, ok := value.(string); ok {
		return []byte(text), true
	}
	raw, ok := value.([]byte)
	return raw, ok
}

// asBinary takes msgpack's bytes as they are, and a string for base64.
func asBinary(value any) ([]byte, bool) {
	if text, isText := value.(string); isText {
		raw, err := base64.StdEncoding.DecodeString(text)
		return raw, err == nil
	}
	return asBytes(value)
}

func asTexts(value any) (map[string]string, bool) {
	object, ok := value.(map[string]any)
	texts := make(map[string]string, len(object))
	for name, given := range object {
		text, isText := asText(given)
		if !isText && given != nil {
			return nil, false
		}
		texts[name] = text
	}
	return texts, ok
}
