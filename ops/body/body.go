// Package body reads a message's body as text and as a value, and writes new
// text the way the message is labelled. Filters, search, lists and edits all use it.
//
// It follows only what a message declares, and never guesses a compression or a
// charset from the bytes. No error of this package quotes a body or a label.
package body

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
)

// MaxBytes is the most that a compressed body may expand to.
const MaxBytes = 16 << 20

// ErrUnreadable is in every error that means that nobody can tell what a body holds.
var ErrUnreadable = errors.New("the body cannot be read")

// ErrBinary is the error for a body that is not UTF-8 and does not claim to be anything else.
var ErrBinary = unreadable("it is not UTF-8, and its labels name no other charset or format")

func unreadable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnreadable, fmt.Sprintf(format, args...))
}

// A Decoder opens the bodies of one operation, one after another, on one goroutine.
//
// It remembers the latest body, so that a filter, a search and an edit of one message
// share the work. Had each message kept its own, a thousand small compressed
// messages that an operation holds could fill the memory.
type Decoder struct {
	schemas     *Schemas
	compressors compressors
	latest      *Body
}

// NewDecoder returns a Decoder that knows the protobuf types in schemas, which may be nil.
func NewDecoder(schemas *Schemas) *Decoder { return &Decoder{schemas: schemas} }

// Delivered opens the body of a message from a queue. It decodes nothing yet.
func (d *Decoder) Delivered(m *amqp.Delivery) *Body {
	return d.open(labels{m.ContentType, m.ContentEncoding, m.Type, celeryCompression(m.Headers)}, m.Body)
}

// Outgoing opens the body of a message that is about to be published.
func (d *Decoder) Outgoing(m *amqp.Publishing) *Body {
	return d.open(labels{m.ContentType, m.ContentEncoding, m.Type, celeryCompression(m.Headers)}, m.Body)
}

func (d *Decoder) open(labelled labels, stored []byte) *Body {
	latest := d.latest
	switch {
	case latest == nil || latest.labels != labelled:
		d.latest = &Body{decoder: d, encoding: labelled.parse(d.schemas), stored: stored}
	case len(stored) == 0 || len(stored) != len(latest.stored) || &stored[0] != &latest.stored[0]:
		d.latest = &Body{decoder: d, encoding: latest.encoding, stored: stored}
	}
	return d.latest
}

// Body is one message's body. Each step of decoding runs when it is first needed, and once.
type Body struct {
	decoder *Decoder
	*encoding
	stored []byte

	content once[[]byte] // without compression
	text    once[string]
	value   once[Value]

	// Reading notes what the labels leave open, so that new text is written as the old was.
	layers  []layer
	charset charset
	marked  bool // the text starts with a byte order mark
}

type once[T any] struct {
	done   bool
	result T
	err    error
}

func (o *once[T]) get(work func() (T, error)) (T, error) {
	if !o.done {
		o.result, o.err = work()
		o.done = true
	}
	return o.result, o.err
}

// Format is what the content type says that the body holds.
func (b *Body) Format() Format { return b.format }

// Text is the body in UTF-8. For msgpack and protobuf it is their JSON. Its error wraps ErrUnreadable.
func (b *Body) Text() (string, error) { return b.text.get(b.readText) }

// Value is the body's structure. Its error wraps ErrUnreadable, unless the body is plain text and so has none.
func (b *Body) Value() (Value, error) { return b.value.get(b.readValue) }

// Size is the body's length without compression, or 0 if that cannot be undone.
func (b *Body) Size() int {
	content, _ := b.content.get(b.readContent)
	return len(content)
}

// Via names the steps from the stored bytes to the text, once Text has succeeded.
func (b *Body) Via() []string {
	steps := slices.Clone(b.compressions)
	if b.labels.typeName == amqp10.EncodedBodyType {
		steps = slices.Insert(steps, 0, amqp10.EncodedBodyType)
	}
	if b.format.isBinary() {
		return append(steps, string(b.format))
	}
	if b.charset.Encoding != nil {
		return append(steps, b.charset.name)
	}
	return steps
}

func (b *Body) readContent() ([]byte, error) {
	if b.unsupported != nil {
		return nil, b.unsupported
	}
	for _, name := range b.compressions {
		b.layers = append(b.layers, layer{name: name})
	}
	content := b.stored
	if b.labels.typeName == amqp10.EncodedBodyType {
		var isValue bool
		if content, isValue = amqp10.ValueOf(content); !isValue {
			return nil, unreadable("it is an AMQP 1.0 body that is neither data nor a plain value")
		}
	}
	for i := range b.layers {
		var err error
		if content, err = b.decoder.compressors.expand(&b.layers[i], content); err != nil {
			return nil, err
		}
	}
	return content, nil
}

func (b *Body) readText() (string, error) {
	if b.format.isBinary() {
		value, err := b.Value()
		if err != nil {
			return "", err
		}
		return string(appendJSON(make([]byte, 0, 2*b.Size()), value)), nil
	}
	content, err := b.content.get(b.readContent)
	if err != nil {
		return "", err
	}
	if b.charset, err = b.charsetOf(content); err != nil {
		return "", err
	}
	text, err := b.charset.decode(content)
	text, b.marked = strings.CutPrefix(text, byteOrderMark)
	return text, err
}

func (b *Body) readValue() (Value, error) {
	content, err := b.content.get(b.readContent)
	switch {
	case err != nil:
		return nil, err
	case b.format == Msgpack:
		return readMsgpack(content)
	case b.format == Protobuf:
		return b.decoder.schemas.read(b.messageType, content)
	}
	text, err := b.Text()
	if err != nil {
		return nil, err
	}
	read := readJSON
	if b.format == XML {
		read = readXML
	}
	value, err := read(text)
	// A document that is cut short or past the limits may well have the member that a filter asks about.
	if err != nil && (b.format != Plain || opensJSON(text)) {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return value, err
}
