package protocol

import (
	"bytes"
	"errors"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Every line of an export carries the format's version, so that any choice of lines is an export too.
const (
	ExportVersionKey = "warrener_export"
	ExportVersion    = 1
)

// Parts says which of a message's costly parts a reader needs.
type Parts interface {
	Body() bool
	// Headers is false if Header always is.
	Headers() bool
	// Header is given a value in JSON. It is not asked about a byte array or a fraction, which are always decoded.
	Header(name, value []byte) bool
}

// An ExportReader decodes the lines of an export. The zero value decodes whole messages. It serves one goroutine.
type ExportReader struct {
	// Parts, unless nil, lets the reader leave out a body and headers, and check only their syntax.
	Parts Parts

	line exportLine
	// Neighbouring messages mostly have the same types, so the last ones are kept.
	typesText []byte
	types     wireTypes
	misspelt  bool // among them is one whose values JSON does not spell as a filter sees them
	scratch   []byte
}

// exportLine is a message in JSON, with the costly parts not yet decoded. Those fields hide the ones of wireMessage.
type exportLine struct {
	Version float64 `json:"warrener_export"`
	Headers members `json:"headers"`
	Types   span    `json:"types"`
	Body    span    `json:"body"`
	wireMessage[[]byte]
}

// span is where a value stands in its line.
type span struct{ start, end int }

func (s *span) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	s.end = int(dec.InputOffset())
	s.start = s.end - len(value)
	return err
}

func (s span) in(line []byte) jsontext.Value { return line[s.start:s.end] }

// members is the span of an object and, if it is to be split, those of each name and value in turn.
type members struct {
	span
	split bool
	parts []span
}

func (m *members) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch kind := dec.PeekKind(); {
	case kind != '{' && kind != 'n':
		return errNoObject
	case kind == 'n' || !m.split:
		return m.span.UnmarshalJSONFrom(dec)
	}
	_, err := dec.ReadToken()
	m.start = int(dec.InputOffset()) - 1
	for err == nil && dec.PeekKind() != '}' {
		if len(m.parts) > MaxValues {
			return errTooMany
		}
		m.parts = append(m.parts, span{})
		err = m.parts[len(m.parts)-1].UnmarshalJSONFrom(dec)
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	m.end = int(dec.InputOffset())
	return err
}

var (
	onlyKnownFields = jsonv2.RejectUnknownMembers(true)
	errNoExport     = errors.New("the version or the body is missing")
	errNoObject     = errors.New("it is no object")
)

// Read sets m, which does not refer to text afterwards. It reports whether it decoded every part.
// Its errors are not worded for people; Bind gives better ones for the same text.
func (r *ExportReader) Read(text []byte, m *Message) (whole bool, err error) {
	r.line = exportLine{Headers: members{split: r.Parts != nil && r.Parts.Headers(), parts: r.line.Headers.parts[:0]}}
	line, wire := &r.line, &r.line.wireMessage
	if err := jsonv2.Unmarshal(text, line, onlyKnownFields); err != nil {
		return false, err
	}
	headers, body := line.Headers.in(text), line.Body.in(text)
	if line.Version != ExportVersion || body.Kind() != '"' {
		return false, errNoExport
	}
	if err := r.readTypes(line.Types.in(text)); err != nil {
		return false, err
	}
	wire.Types = r.types
	// Without requeue, the origin has yet to be worked out, from the whole message.
	whole = r.Parts == nil || wire.Requeue == "" || wire.AMQP10 != nil
	allHeaders := whole || line.Headers.split && r.misspelt
	if !allHeaders {
		headers = r.neededHeaders(text)
	}
	if len(headers) > 0 {
		if err := JSON.Unmarshal(headers, &wire.Headers); err != nil {
			return false, err
		}
	}
	if whole || r.Parts.Body() {
		wire.Body = appendUnquoted([]byte{}, body)
	}
	return whole, wire.restore(m)
}

func (r *ExportReader) readTypes(text []byte) error {
	if bytes.Equal(text, r.typesText) {
		return nil
	}
	var types wireTypes
	if len(text) > 0 {
		if err := JSON.Unmarshal(text, &types); err != nil {
			return err
		}
	}
	r.typesText, r.types, r.misspelt = append(r.typesText[:0], text...), types, false
	for _, name := range types {
		switch name {
		case typeBytes, typeBinaryString, typeDecimal, "float32", "float64":
			r.misspelt = true
		}
	}
	return nil
}

// neededHeaders is an object of the headers that Parts asks for, or nil.
func (r *ExportReader) neededHeaders(text []byte) jsontext.Value {
	needed := r.scratch[:0]
	for member := range slices.Chunk(r.line.Headers.parts, 2) {
		name, value := member[0].in(text), member[1].in(text)
		if bytes.IndexByte(name, '\\') >= 0 || r.Parts.Header(name[1:len(name)-1], value) {
			needed = append(append(needed, ','), text[member[0].start:member[1].end]...)
		}
	}
	if len(needed) == 0 {
		return nil
	}
	needed[0] = '{'
	r.scratch = append(needed, '}')
	return r.scratch
}
