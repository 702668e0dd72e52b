// Package amqp10 carries AMQP 1.0 messages without changing them.
//
// The rest of Warrener works on the view of a message that RabbitMQ gives an AMQP 0-9-1 consumer. Decode makes that view
// of a 1.0 message, and an Envelope with what the view lacks. Encode joins the two again, with what was changed in the view.
package amqp10

import (
	"bytes"
	"slices"
)

// The descriptors of a message's sections, in the order in which those come.
const (
	sectionHeader = 0x70 + iota
	sectionDeliveryAnnotations
	sectionAnnotations
	sectionProperties
	sectionApplication
	sectionData
	sectionSequence
	sectionValue
	sectionFooter
)

var sectionNames = []string{
	"amqp:header:list", "amqp:delivery-annotations:map", "amqp:message-annotations:map", "amqp:properties:list",
	"amqp:application-properties:map", "amqp:data:binary", "amqp:amqp-sequence:list", "amqp:amqp-value:*", "amqp:footer:map",
}

// The positions of the fields in the header and in the properties.
const (
	headerDurable = iota
	headerPriority
	headerTTL
	headerFirstAcquirer
	headerFields
)

const (
	propertyMessageID = iota
	propertyUserID
	propertyTo
	propertySubject
	propertyReplyTo
	propertyCorrelationID
	propertyContentType
	propertyContentEncoding
	propertyAbsoluteExpiry
	propertyCreationTime
	propertyGroupID
	propertyGroupSequence
	propertyReplyToGroupID
	propertyFields
)

// section is a descriptor and the value that it describes. The zero section is one that the message lacks.
type section struct {
	descriptor []byte
	value
}

func (s section) appendTo(out []byte) []byte { return append(append(out, s.descriptor...), s.value...) }

// fields are the first count items of a section that is a list, with empty ones where it ends early.
func (s section) fields(count int) []value {
	fields := s.items()
	return append(fields, make([]value, max(count-len(fields), 0))...)
}

func appendDescriptor(out []byte, code byte) []byte {
	return append(out, codeDescribed, codeSmallUlong, code)
}

// describes gives the code and the length of the descriptor that data begins with, or zero.
func describes(data []byte) (code uint64, length int) {
	if len(data) == 0 || data[0] != codeDescribed {
		return 0, 0
	}
	descriptor, _ := cut(data[1:])
	switch descriptor.kind() {
	case codeSmallUlong, codeUlong:
		return descriptor.bits(), 1 + len(descriptor)
	case codeSymbol:
		if index := slices.Index(sectionNames, descriptor.text()); index >= 0 {
			return uint64(sectionHeader + index), 1 + len(descriptor)
		}
	}
	return 0, 0
}

// sections is a message or an Envelope, taken apart.
type sections struct {
	header, annotations, properties, application, footer section
	data                                                 []section
	// otherBody is a body that is not made of data sections, with any footer. RabbitMQ does not look into it.
	otherBody []byte
}

func split(encoded []byte) (s sections) {
	var fromBody []byte
	for len(encoded) > 0 {
		if s.data == nil {
			fromBody = encoded
		}
		code, length := describes(encoded)
		content, rest := cut(encoded[length:])
		next := section{encoded[:length], content}
		switch {
		case content == nil, s.footer.value != nil, code < sectionHeader, code > sectionFooter,
			code == sectionSequence, code == sectionValue, code < sectionData && s.data != nil:
			s.data, s.footer, s.otherBody = nil, section{}, fromBody
			return s
		case code == sectionHeader:
			s.header = next
		case code == sectionAnnotations:
			s.annotations = next
		case code == sectionProperties:
			s.properties = next
		case code == sectionApplication:
			s.application = next
		case code == sectionData:
			s.data = append(s.data, next)
		case code == sectionFooter:
			s.footer = next
		}
		encoded = rest
	}
	return s
}

// body is the body as a 0-9-1 consumer gets it.
func (s *sections) body() []byte {
	switch len(s.data) {
	case 0:
		return s.otherBody
	case 1:
		return s.data[0].content()
	}
	contents := make([][]byte, len(s.data))
	for i, data := range s.data {
		contents[i] = data.content()
	}
	return bytes.Join(contents, nil)
}

// Envelope is a message's annotations, bare message and footer as they were encoded, but without the bytes that are
// the body of its view: each data section holds only its length, as a ubyte or a uint. Export files hold this form.
type Envelope []byte

func (s *sections) envelope() Envelope {
	out := make([]byte, 0, len(s.annotations.value)+len(s.properties.value)+len(s.application.value)+len(s.footer.value)+32)
	out = s.application.appendTo(s.properties.appendTo(s.annotations.appendTo(out)))
	for _, data := range s.data {
		code := byte(codeUbyte)
		if data.lengthWidth() > 1 {
			code = codeUint
		}
		out = appendNumber(append(out, data.descriptor...), code, uint64(len(data.content())))
	}
	return s.footer.appendTo(out)
}
