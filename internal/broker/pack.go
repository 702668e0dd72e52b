package broker

import (
	"bytes"
	"encoding/binary"
	"maps"
	"reflect"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// packedHeader marks a message whose body begins with its headers, as an AMQP table. Its value is the format's version.
	packedHeader  = "x-warrener-packed"
	packedVersion = int32(1)
	// maxPackedValues bounds the memory that a forged body can cost. It is twice what the largest frame can hold.
	maxPackedValues = 2 * maxFrameSize
)

// Pack moves a delivered message's headers into its body, so that it can be
// published however large they are. Its properties stay as they are, and p is not changed.
func Pack(p amqp.Publishing) amqp.Publishing {
	headers := maps.Clone(p.Headers)
	p.Headers = amqp.Table{packedHeader: packedVersion}
	TakeExplicit(headers).AddTo(p.Headers)
	p.Body = append(appendValue(nil, headers), p.Body...)
	return p
}

// Unpack gives a packed message its headers and body back, and drops any header that was added since it was packed.
// It leaves any other message as it is, and so too one that Pack cannot have made.
func Unpack(d *amqp.Delivery) {
	body := items{rest: d.Body}
	if d.Headers[packedHeader] != packedVersion || !body.next() || body.field[0] != 'F' {
		return
	}
	decoder := valueDecoder{valuesLeft: maxPackedValues}
	headers, _ := decoder.decode(body.field, 0).(amqp.Table)
	// The broker never delivers a BCC header, and would act on one in a copy.
	if _, blind := headers["BCC"]; blind || decoder.failed {
		return
	}
	delete(headers, explicitHeader)
	explicit, _ := d.Headers[explicitHeader].(string)
	Explicit(explicit).AddTo(headers)
	d.Headers, d.Body = headers, body.rest
}

// fixedTypes has the Go type for each tag whose value is encoded as encoding/binary does it.
var fixedTypes = map[byte]reflect.Type{
	't': reflect.TypeFor[bool](), 'b': reflect.TypeFor[int8](), 'B': reflect.TypeFor[uint8](),
	's': reflect.TypeFor[int16](), 'u': reflect.TypeFor[uint16](), 'I': reflect.TypeFor[int32](),
	'i': reflect.TypeFor[uint32](), 'l': reflect.TypeFor[int64](), 'f': reflect.TypeFor[float32](),
	'd': reflect.TypeFor[float64](), 'D': reflect.TypeFor[amqp.Decimal](),
}

// appendValue encodes a value of any type that the library delivers. The library does not export its encoder.
func appendValue(out []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		return appendLong(append(out, 'S'), func(out []byte) []byte { return append(out, v...) })
	case []byte:
		return appendBytes(out, "", v)
	case time.Time:
		return binary.BigEndian.AppendUint64(append(out, 'T'), uint64(v.Unix()))
	case []any:
		return appendLong(append(out, 'A'), func(out []byte) []byte {
			for _, item := range v {
				out = appendValue(out, item)
			}
			return out
		})
	case amqp.Table:
		return appendLong(append(out, 'F'), func(out []byte) []byte {
			for name, item := range v {
				out = appendValue(appendName(out, name), item)
			}
			return out
		})
	}
	for tag, fixed := range fixedTypes {
		if fixed == reflect.TypeOf(value) {
			out, _ = binary.Append(append(out, tag), binary.BigEndian, value) // it fails only for other types
			return out
		}
	}
	return append(out, 'V')
}

// valueDecoder undoes appendValue, to the depth that the library reads.
type valueDecoder struct {
	valuesLeft int
	failed     bool
}

func (d *valueDecoder) decode(field []byte, depth int) any {
	switch field[0] {
	case 'V':
		return nil
	case 'S':
		return string(field[longStart:])
	case 'x':
		return bytes.Clone(field[longStart:])
	case 'T':
		return time.Unix(int64(binary.BigEndian.Uint64(field[1:])), 0)
	case 'A':
		var array []any
		d.each(field, depth, func(_ []byte, item any) { array = append(array, item) })
		return array
	case 'F':
		table := amqp.Table{}
		d.each(field, depth, func(name []byte, item any) { table[string(name)] = item })
		return table
	}
	fixed, known := fixedTypes[field[0]]
	if !known {
		d.failed = true
		return nil
	}
	value := reflect.New(fixed)
	_, _ = binary.Decode(field[1:], binary.BigEndian, value.Interface()) // items has checked the length
	return value.Elem().Interface()
}

func (d *valueDecoder) each(container []byte, depth int, add func(name []byte, item any)) {
	it := itemsOf(container)
	for depth <= maxTableDepth && d.valuesLeft > 0 && it.next() {
		d.valuesLeft--
		add(it.name, d.decode(it.field, depth+1))
	}
	d.failed = d.failed || len(it.rest) > 0
}
