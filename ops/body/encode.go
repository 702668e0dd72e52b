package body

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/warrener/warrener/internal/amqp10"
)

var (
	// ErrMalformed means that new text does not have the syntax of the body's format.
	ErrMalformed = errors.New("the new body is malformed")
	// ErrUnwritable means that the message's encoding cannot hold the new text.
	ErrUnwritable = errors.New("the new body cannot be written as the message is labelled")
)

func unwritable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnwritable, fmt.Sprintf(format, args...))
}

// Encode returns the bytes to store so that the message, with the same labels,
// reads as text. The old body need not be readable. For msgpack and protobuf, text is JSON.
func (b *Body) Encode(text string) ([]byte, error) {
	text = strings.TrimPrefix(text, byteOrderMark)
	if b.unsupported == nil {
		if err := b.checkSyntax(text); err != nil {
			return nil, err
		}
	}
	return b.EncodeWellFormed(text)
}

// EncodeWellFormed is Encode for text that is known to have the syntax of the body's format.
func (b *Body) EncodeWellFormed(text string) ([]byte, error) {
	if b.unsupported != nil {
		return nil, unwritable("its compression or charset is not supported")
	}
	content, err := b.encodeContent(text)
	if len(b.layers) > 0 && len(content) > MaxBytes {
		return nil, unwritable("it would expand to more than %d MiB", MaxBytes>>20)
	}
	for _, layer := range slices.Backward(b.layers) {
		if err == nil {
			content, err = b.decoder.compressors.compress(layer, content)
		}
	}
	if err != nil || b.labels.typeName != amqp10.EncodedBodyType {
		return content, err
	}
	content, fits := amqp10.WithValue(b.stored, content)
	if !fits {
		return nil, unwritable("it is an AMQP 1.0 value that is neither a string nor a binary")
	}
	return content, nil
}

func (b *Body) checkSyntax(text string) (err error) {
	switch {
	case b.format == XML:
		_, err = ParseXML(text)
	case b.format != Plain, opensJSON(text) && b.isJSONContainer():
		_, err = readJSON(text)
		if errors.Is(err, errNotJSON) {
			err = locateJSONFault(text)
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

func opensJSON(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// isJSONContainer tells a JSON message whose publisher set no content type.
func (b *Body) isJSONContainer() bool {
	value, _ := b.Value()
	text, isJSON := value.(JSONText)
	return isJSON && opensJSON(string(text))
}

// locateJSONFault gives the position and not the library's words, which quote the text.
func locateJSONFault(text string) error {
	syntax, isSyntax := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage)))
	if !isSyntax {
		return errNotJSON
	}
	before := text[:syntax.Offset]
	column := len([]rune(before[strings.LastIndexByte(before, '\n')+1:]))
	return fmt.Errorf("it is not valid JSON at line %d, column %d", 1+strings.Count(before, "\n"), max(column, 1))
}

func (b *Body) encodeContent(text string) ([]byte, error) {
	old, _ := b.content.get(b.readContent) // this fills in the layers, also if it fails
	switch b.format {
	case Protobuf:
		return b.decoder.schemas.write(b.messageType, JSONText(text))
	case Msgpack:
		shown, err := b.Text()
		if err != nil {
			old = nil
		}
		return writeMsgpack(JSONText(text), packed{old, gjson.Parse(shown)})
	}
	_, err := b.Text()
	target := b.charset
	// XML without a charset in its labels is read by its own declaration, which the new text may have changed.
	if err != nil || b.format == XML && b.charsetName == "" && target.name != "utf-16" {
		target, err = b.charsetOf([]byte(text))
		if err != nil && target.Encoding == nil {
			return nil, unwritable("its charset is not supported")
		}
	}
	if b.marked && target.name == b.charset.name {
		text = byteOrderMark + text
	}
	return target.encode(text)
}
