package body

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/warrener/warrener/protocol"
)

const (
	wellKnownPackage = "google.protobuf"
	// messageCost is how many values a nested message counts as, since it takes far more memory than a number.
	messageCost = 8
)

var (
	errNotProtobuf        = unreadable("it is not valid protobuf of its type")
	errProtobufTooComplex = unreadable("it %s", tooComplex)
)

// read decodes a message of that type, or by field number if the type is nil.
func (s *Schemas) read(of protoreflect.MessageDescriptor, content []byte) (Value, error) {
	r := protobufReader{schemas: s, valuesLeft: protocol.MaxValues}
	if err := r.measure(of, content, 1); err != nil {
		return nil, err
	}
	if of == nil {
		members := r.byNumber(content, 1)
		return Numbered(members), r.err
	}
	message := dynamicpb.NewMessage(of)
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(content, message); err != nil {
		return nil, errNotProtobuf
	}
	value := r.message(message)
	return value, r.err
}

// write turns JSON into a message of that type.
func (s *Schemas) write(of protoreflect.MessageDescriptor, text JSONText) ([]byte, error) {
	if of == nil {
		return nil, unwritable("its protobuf type is in no descriptor set")
	}
	message := dynamicpb.NewMessage(of)
	if err := (protojson.UnmarshalOptions{Resolver: s.types}).Unmarshal([]byte(text), message); err != nil {
		return nil, unwritable("%s lacks one of the fields, or gives it another type", of.FullName())
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(message)
}

// protobufReader builds one body's value. It does not use protojson, but for Google's own types,
// since that hides unknown fields and spells a 64-bit id as a string, which no filter expects.
type protobufReader struct {
	schemas    *Schemas
	valuesLeft int
	err        error
}

// wireField is a field as the wire has it: a number, or bytes that may be text, a message or a packed list.
type wireField struct {
	number   protowire.Number
	wireType protowire.Type
	bits     uint64
	bytes    []byte
}

// nextField returns the size of the field that starts wire, or a negative one if there is no valid field.
func nextField(wire []byte) (field wireField, size int) {
	var tagSize int
	field.number, field.wireType, tagSize = protowire.ConsumeTag(wire)
	if tagSize < 0 {
		return field, -1
	}
	switch rest := wire[tagSize:]; field.wireType {
	case protowire.VarintType:
		field.bits, size = protowire.ConsumeVarint(rest)
	case protowire.Fixed64Type:
		field.bits, size = protowire.ConsumeFixed64(rest)
	case protowire.Fixed32Type:
		var bits uint32
		bits, size = protowire.ConsumeFixed32(rest)
		field.bits = uint64(bits)
	case protowire.BytesType:
		field.bytes, size = protowire.ConsumeBytes(rest)
	case protowire.StartGroupType:
		field.bytes, size = protowire.ConsumeGroup(field.number, rest)
	default:
		size = -1
	}
	if size < 0 {
		return field, -1
	}
	return field, tagSize + size
}

// measure checks a message against the limits before the library builds it. Its type may be nil.
func (r *protobufReader) measure(of protoreflect.MessageDescriptor, wire []byte, depth int) error {
	if of != nil {
		r.valuesLeft -= messageCost + of.Fields().Len()
	}
	for depth <= protocol.MaxDepth && r.valuesLeft >= 0 {
		if len(wire) == 0 {
			return nil
		}
		field, size := nextField(wire)
		if size < 0 {
			return errNotProtobuf
		}
		wire, r.valuesLeft = wire[size:], r.valuesLeft-1
		if of == nil {
			continue
		}
		switch declared := of.Fields().ByNumber(field.number); {
		case declared == nil || field.bytes == nil:
		case of.FullName() == wellKnownPackage+".Any": // its bytes are a message of any type
			r.valuesLeft -= len(field.bytes) * messageCost / 2
		case declared.Message() != nil:
			if err := r.measure(declared.Message(), field.bytes, depth+1); err != nil {
				return err
			}
		case declared.IsList() && declared.Kind() != protoreflect.StringKind && declared.Kind() != protoreflect.BytesKind:
			r.valuesLeft -= len(field.bytes) // a packed number takes a byte or more
		}
	}
	return errProtobufTooComplex
}

// byNumber reads fields that have no declaration. wire has passed measure or the library.
func (r *protobufReader) byNumber(wire []byte, depth int) Object {
	var members collector
	for field, size := nextField(wire); size > 0; field, size = nextField(wire) {
		members.add(strconv.Itoa(int(field.number)), r.undeclared(field, depth))
		wire = wire[size:]
	}
	return members.object
}

// undeclared takes bytes for text if they are printable, else for a message if they are one.
func (r *protobufReader) undeclared(field wireField, depth int) Value {
	isControl := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }
	isText := utf8.Valid(field.bytes) && !bytes.ContainsFunc(field.bytes, isControl)
	switch {
	case field.wireType == protowire.VarintType:
		return int64(field.bits)
	case field.bytes == nil:
		return field.bits
	case isText && !bytes.HasPrefix(field.bytes, []byte("\n")): // a line feed is also the tag of a string in field 1
		return field.bytes
	}
	switch err := r.measure(nil, field.bytes, depth+1); {
	case err == nil:
		return Numbered(r.byNumber(field.bytes, depth+1))
	case errors.Is(err, errProtobufTooComplex):
		r.err = err
	}
	return field.bytes
}

func (r *protobufReader) message(message protoreflect.Message) Value {
	if message.Descriptor().ParentFile().Package() == wellKnownPackage {
		text, err := protojson.MarshalOptions{UseProtoNames: true, Resolver: r.schemas.types}.Marshal(message.Interface())
		var compact bytes.Buffer // protojson varies its spaces on purpose
		if err != nil || protocol.GuardJSON(text) != nil || json.Compact(&compact, text) != nil {
			r.err = errNotProtobuf
		}
		return JSONText(compact.String())
	}
	var object Object
	for fields, i := message.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		if field := fields.Get(i); message.Has(field) || !field.HasPresence() {
			object = append(object, Member{field.TextName(), r.field(field, message.Get(field))})
		}
	}
	unknown := message.GetUnknown()
	if err := r.measure(nil, unknown, 1); err != nil {
		r.err = err
		return nil
	}
	return append(object, r.byNumber(unknown, 1)...)
}

func (r *protobufReader) field(field protoreflect.FieldDescriptor, value protoreflect.Value) Value {
	switch {
	case field.IsList():
		items := make([]Value, value.List().Len())
		for i := range items {
			items[i] = r.single(field, value.List().Get(i))
		}
		return items
	case field.IsMap():
		var entries Object
		for key, entry := range value.Map().Range {
			entries = append(entries, Member{key.String(), r.single(field.MapValue(), entry)})
		}
		slices.SortFunc(entries, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
		return entries
	}
	return r.single(field, value)
}

// single spells bytes and enums as protojson reads them, so that an edit can write them back.
func (r *protobufReader) single(field protoreflect.FieldDescriptor, value protoreflect.Value) Value {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		return r.message(v)
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case protoreflect.EnumNumber:
		if named := field.Enum().Values().ByNumber(v); named != nil {
			return string(named.Name())
		}
		return int32(v)
	default:
		return v
	}
}
