package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/vmihailenco/msgpack/v5"
)

// Limits on what is decoded.
const (
	MaxCommandBytes = 8 << 20
	MaxDepth        = 64
	// MaxValues bounds memory: a one-byte value costs sixteen once decoded.
	MaxValues = 1 << 20
)

// MaxReplyBytes leaves room under the 16 MiB that RabbitMQ 4 accepts by default.
const MaxReplyBytes = 15 << 20

// Codec is an encoding, named by its content type.
type Codec string

// The two encodings.
const (
	JSON    Codec = "application/json"
	Msgpack Codec = "application/msgpack"
)

// CodecFor picks the codec for a content type. With an error it returns JSON,
// so that the error can be sent.
func CodecFor(contentType string) (Codec, error) {
	media, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	media = strings.TrimSpace(media)
	switch media[strings.LastIndexAny(media, "/+")+1:] {
	case "", "json", "x-json":
		return JSON, nil
	case "msgpack", "x-msgpack", "vnd.msgpack", "messagepack", "x-messagepack":
		return Msgpack, nil
	}
	return JSON, Errorf(CodeBadRequest, "unknown content type %q", contentType).
		WithHint("use %s or %s", JSON, Msgpack)
}

// Marshal encodes a request or a result.
func (c Codec) Marshal(value any) ([]byte, error) {
	out := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(out)
	err := c.MarshalInto(out, value)
	return bytes.Clone(out.Bytes()), err
}

// MarshalInto is Marshal for a caller who uses the same memory again and again. It replaces what out holds.
func (c Codec) MarshalInto(out *bytes.Buffer, value any) error {
	out.Reset()
	if c != Msgpack {
		if page, isPage := value.(Page); isPage {
			return page.appendJSON(out)
		}
		return jsonv2.MarshalWrite(out, value, jsonWriting)
	}
	enc := msgpack.NewEncoder(out)
	enc.SetCustomStructTag("json")
	enc.UseCompactInts(true)
	return enc.Encode(value)
}

// buffers spare each large value the copies of growing one.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Unmarshal decodes data into what into points to, and ignores unknown fields.
// It is safe on any input. Numbers in an untyped value keep their precision:
// JSON gives json.Number.
func (c Codec) Unmarshal(data []byte, into any) error {
	if _, err := c.measure(data); err != nil {
		return err
	}
	return c.unmarshal(data, into, nil)
}

// unmarshal is for data that has been measured. It reads untyped msgpack maps with decodeMap, unless that is nil.
func (c Codec) unmarshal(data []byte, into any, decodeMap func(*msgpack.Decoder) (any, error)) error {
	if c == Msgpack {
		dec := msgpack.NewDecoder(bytes.NewReader(data))
		dec.SetCustomStructTag("json")
		dec.SetMapDecoder(decodeMap)
		return malformed("msgpack", dec.Decode(into))
	}
	return malformed("JSON", unmarshalJSON(bytes.TrimPrefix(data, byteOrderMark), into))
}

var byteOrderMark = []byte("\uFEFF")

func malformed(encoding string, err error) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return Errorf(CodeBadRequest, "not valid JSON at byte %d: %v", syntax.Offset, err)
	}
	return Errorf(CodeBadRequest, "not valid %s: %v", encoding, err)
}

// Decode reads a caller's parameters into the struct that into points to, and
// validates them. An unknown name is an error; an empty body is an empty object.
func (c Codec) Decode(data []byte, into any) error {
	if err := CheckCommandSize(data); err != nil {
		return err
	}
	if _, err := c.CountValues(data); err != nil {
		return err
	}
	if c == JSON {
		if !utf8.Valid(data) {
			return Errorf(CodeBadRequest, "not valid JSON: the text is not UTF-8").
				WithHint("save it as UTF-8; for msgpack, set content_type to %s", Msgpack)
		}
		data = bytes.TrimSpace(bytes.TrimPrefix(data, byteOrderMark))
	}
	var loose any
	if len(data) > 0 {
		if err := c.unmarshal(data, &loose, decodeObject); err != nil {
			return err
		}
	}
	if loose != nil {
		if err := Bind(loose, into); err != nil {
			return err
		}
	}
	return Validate(into)
}

// Validate applies the rules that a request has beyond the types of its fields.
func Validate(request any) error {
	if ruled, ok := request.(interface{ validate() error }); ok {
		return ruled.validate()
	}
	return nil
}
