package amqp10

import (
	"encoding/json"
	"unicode/utf8"
)

// cutValue takes apart a view's body that is one amqp-value section, which a footer may follow.
func cutValue(body []byte) (content value, footer []byte) {
	code, length := describes(body)
	if code != sectionValue {
		return nil, nil
	}
	return cut(body[length:])
}

// ValueOf gives what a body of the type EncodedBodyType holds: a string or a binary as it is, and any other value as JSON.
func ValueOf(body []byte) (content []byte, ok bool) {
	v, _ := cutValue(body)
	if v.lengthWidth() > 0 && v.kind() < codeList {
		return v.content(), true
	}
	// A Go value takes many times the memory of its encoding.
	const maxStructure = 1 << 20
	if v == nil || len(v) > maxStructure {
		return nil, false
	}
	field, shown := v.field(1)
	content, err := json.Marshal(field)
	return content, shown && err == nil
}

// WithValue gives a body of the type EncodedBodyType with other content. That takes a string or a binary to replace.
func WithValue(body, content []byte) (edited []byte, ok bool) {
	v, footer := cutValue(body)
	edited = appendText(appendDescriptor(nil, sectionValue), v.kind(), content)
	return append(edited, footer...), v.kind() == codeBinary || v.kind() == codeString && utf8.Valid(content)
}
