package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// These options give json/v2 the manners of encoding/json. Unlike that, it lets
// a nested value use the same stream, so a body is not scanned again at each level.
var (
	jsonWriting = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false),
		jsonv2.WithMarshalers(jsonv2.JoinMarshalers(jsonv2.MarshalToFunc(writeMessage), jsonv2.MarshalToFunc(writeNumber))))
	jsonReading = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(),
		jsonv1.ReportErrorsWithLegacySemantics(false), // it would check the syntax in a pass of its own
		jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(jsonv2.UnmarshalFromFunc(readMessage), jsonv2.UnmarshalFromFunc(readUntyped))))
)

func unmarshalJSON(data []byte, into any) error {
	err := jsonv2.Unmarshal(data, into, jsonReading)
	if _, syntax := errors.AsType[*jsontext.SyntacticError](err); syntax {
		return syntaxError(data)
	}
	return err
}

// syntaxError has encoding/json word the fault, since json/v2 quotes the names around it.
func syntaxError(data []byte) error {
	if err := json.NewDecoder(bytes.NewReader(data)).Decode(new(json.RawMessage)); err != nil {
		return err
	}
	return errors.New("more text follows the first value")
}

// writeNumber is needed because json/v2 takes the standard library's Number for a string.
func writeNumber(enc *jsontext.Encoder, number json.Number) error {
	return enc.WriteValue(jsontext.Value(number))
}

// writeMessage gives the body as text if it is that, and else as base64.
func writeMessage(enc *jsontext.Encoder, m *Message) error {
	if _, isText := bodySize(m.Body); isText {
		return jsonv2.MarshalEncode(enc, toWire(m, string(m.Body), BodyText))
	}
	return jsonv2.MarshalEncode(enc, toWire(m, m.Body, BodyBase64))
}

func readMessage(dec *jsontext.Decoder, m *Message) error {
	var wire wireMessage[string]
	if err := jsonv2.UnmarshalDecode(dec, &wire); err != nil {
		return err
	}
	return wire.restore(m)
}

func readUntyped(dec *jsontext.Decoder, into *any) (err error) {
	*into, err = new(untypedReader).value(dec)
	return err
}

// untypedReader reads any JSON value, with numbers as json.Number.
type untypedReader struct{ unquoted []byte }

func (r *untypedReader) value(dec *jsontext.Decoder) (any, error) {
	switch dec.PeekKind() {
	case '{':
		return r.object(dec)
	case '[':
		return r.list(dec)
	case '"':
		return r.text(dec)
	}
	token, err := dec.ReadToken()
	switch token.Kind() {
	case '0':
		return json.Number(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, err
}

func (r *untypedReader) text(dec *jsontext.Decoder) (string, error) {
	quoted, err := dec.ReadValue()
	if err != nil {
		return "", err
	}
	if utf8.Valid(quoted) {
		r.unquoted = appendUnquoted(r.unquoted[:0], quoted)
	} else {
		r.unquoted, _ = jsontext.AppendUnquote(r.unquoted[:0], quoted) // what is not UTF-8 becomes U+FFFD
	}
	return string(r.unquoted), nil
}

func (r *untypedReader) list(dec *jsontext.Decoder) ([]any, error) {
	items := []any{}
	err := within(dec, ']', func() error {
		item, err := r.value(dec)
		items = append(items, item)
		return err
	})
	return items, err
}

func (r *untypedReader) object(dec *jsontext.Decoder) (map[string]any, error) {
	members := map[string]any{}
	err := within(dec, '}', func() error {
		name, err := r.text(dec)
		if err != nil {
			return err
		}
		value, err := r.value(dec)
		if err != nil {
			return err
		}
		return addMember(members, name, value)
	})
	return members, err
}

// within calls next until the list or object that comes next has ended.
func within(dec *jsontext.Decoder, end jsontext.Kind, next func() error) error {
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != end {
		err = next()
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}
