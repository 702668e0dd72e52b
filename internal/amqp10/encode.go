package amqp10

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

var (
	errBadEnvelope   = errors.New("amqp10.sections is not as list or export gave it")
	errNestedHeader  = errors.New("an AMQP 1.0 message can have a table or an array only in a header whose name begins with x-")
	errRoutingHeader = errors.New("an x-cc header would send an AMQP 1.0 message to further queues")
)

// Encode joins an envelope and a copy of its view into a message. What the copy has as the view had it stays byte for byte.
// A new header becomes an annotation if its name begins with x-, and otherwise an application property.
func (e Envelope) Encode(out *amqp.Publishing, zeroPriority bool) ([]byte, error) {
	s := split(e)
	encoded, err := s.appendHead(make([]byte, 0, len(e)+len(out.Body)+256), out, zeroPriority)
	if err != nil {
		return nil, err
	}
	return s.footer.appendTo(s.appendBody(encoded, out.Body)), nil
}

// Check says why Encode would fail. The error names no value from the message.
func (e Envelope) Check(out *amqp.Publishing) error {
	s := split(e)
	_, err := s.appendHead(make([]byte, 0, len(e)+256), out, false)
	return err
}

// appendHead writes the sections before the body.
func (s *sections) appendHead(encoded []byte, out *amqp.Publishing, zeroPriority bool) ([]byte, error) {
	if !s.isEnvelope() {
		return nil, errBadEnvelope
	}
	var priority, ttl value
	if out.Priority > 0 || zeroPriority {
		priority = encodeField(out.Priority)
	}
	// The field holds 49 days. Only a queue's own time to live can be longer, and that applies without it.
	if milliseconds, err := strconv.ParseUint(out.Expiration, 10, 32); err == nil {
		ttl = encodeField(uint32(milliseconds))
	}
	var header compound
	header.add(encodeField(out.DeliveryMode == amqp.Persistent), priority, ttl)
	encoded = header.appendTo(appendDescriptor(encoded, sectionHeader), codeList)

	properties := s.properties.fields(propertyFields)
	m := headerMerge{headers: out.Headers, placed: make(map[string]bool, 8)}
	m.mergeAnnotations(s.annotations)
	m.mergeIDs(properties)
	m.mergeApplication(s.application)
	m.addNew()
	if m.annotations.count > 0 {
		encoded = m.annotations.appendTo(appendDescriptor(encoded, sectionAnnotations), codeMap)
	}
	encoded = s.appendProperties(encoded, properties, out)
	if !m.applicationChanged {
		return s.application.appendTo(encoded), m.err
	}
	return m.application.appendTo(appendDescriptor(encoded, sectionApplication), codeMap), m.err
}

// isEnvelope guards against one that was edited in a file, or that a caller made up.
func (s *sections) isEnvelope() bool {
	is := func(s section, kinds ...byte) bool { return s.kind() == codeNull || slices.Contains(kinds, s.kind()) }
	return s.otherBody == nil && is(s.annotations, codeMap) && is(s.properties, codeList, codeList0) && is(s.application, codeMap) &&
		is(s.footer, codeMap) && !slices.ContainsFunc(s.data, func(data section) bool { return data.kind() != codeUbyte && data.kind() != codeUint })
}

// appendProperties writes the properties as they were, but for those that the copy has changed.
func (s *sections) appendProperties(encoded []byte, properties []value, out *amqp.Publishing) []byte {
	var was amqp.Delivery
	showProperties(&was, properties, true)
	if out.ReplyTo == shortText(properties[propertyReplyTo]) {
		was.ReplyTo = out.ReplyTo // This is how it shows before RabbitMQ 4.2.
	}
	changed := false
	update := func(position int, code byte, before, after string) {
		if before == after {
			return
		}
		changed, properties[position] = true, nil
		if after != "" {
			properties[position] = appendText(nil, code, after)
		}
	}
	update(propertyMessageID, codeString, was.MessageId, out.MessageId)
	update(propertyUserID, codeBinary, was.UserId, out.UserId)
	update(propertyReplyTo, codeString, was.ReplyTo, out.ReplyTo)
	update(propertyCorrelationID, codeString, was.CorrelationId, out.CorrelationId)
	update(propertyContentType, codeSymbol, was.ContentType, out.ContentType)
	update(propertyContentEncoding, codeSymbol, was.ContentEncoding, out.ContentEncoding)
	update(propertyGroupID, codeString, was.AppId, out.AppId)
	if !was.Timestamp.Equal(out.Timestamp) {
		changed, properties[propertyCreationTime] = true, nil
		if !out.Timestamp.IsZero() {
			properties[propertyCreationTime] = encodeField(out.Timestamp)
		}
	}
	if !changed {
		return s.properties.appendTo(encoded)
	}
	var list compound
	list.add(properties...)
	return list.appendTo(appendDescriptor(encoded, sectionProperties), codeList)
}

// appendBody cuts the body into the data sections that it came in. One that was edited becomes a single section.
func (s *sections) appendBody(encoded, body []byte) []byte {
	length := uint64(0)
	for _, data := range s.data {
		length += data.bits()
	}
	switch code, _ := describes(body); {
	case s.data == nil && code >= sectionData && code <= sectionValue:
		return append(encoded, body...)
	case s.data == nil && utf8.Valid(body):
		return appendText(appendDescriptor(encoded, sectionValue), codeString, body)
	case s.data == nil || length != uint64(len(body)):
		return appendText(appendDescriptor(encoded, sectionData), codeBinary, body)
	}
	for _, data := range s.data {
		code := byte(codeBinary)
		if data.kind() == codeUint {
			code |= wide
		}
		encoded = append(append(append(encoded, data.descriptor...), code), data.content()...)
		encoded, body = append(encoded, body[:data.bits()]...), body[data.bits():]
	}
	return encoded
}

// headerMerge sorts a copy's headers back into the annotations and application properties that they came from.
type headerMerge struct {
	headers amqp.Table
	// placed names the headers that an earlier part stands for.
	placed                   map[string]bool
	annotations, application compound
	applicationChanged       bool
	err                      error
}

// current gives what the copy has for a header that the view had with the value before.
func (m *headerMerge) current(name string, before any) (field any, kept, same bool) {
	field, kept = m.headers[name]
	if text, isText := before.(string); isText {
		other, isText := field.(string)
		return field, kept, isText && text == other
	}
	return field, kept, kept && bytes.Equal(encodeField(before), encodeField(field))
}

func (m *headerMerge) mergeAnnotations(annotations section) {
	annotations.pairs(func(key, item value) {
		if key.text() == exchangeAnnotation || key.text() == routingKeyAnnotation {
			return // RabbitMQ adds these to each delivery.
		}
		name, before, shown := annotationAsHeader(key.text(), item)
		if !shown {
			m.addAnnotation(key, item)
		} else if _, _, same := m.current(name, before); same {
			m.addAnnotation(key, item)
			m.placed[name] = true
		}
	})
}

func (m *headerMerge) mergeIDs(properties []value) {
	for name, position := range map[string]int{messageIDHeader: propertyMessageID, correlationIDHeader: propertyCorrelationID} {
		if _, before, shown := idAsHeader(name, properties[position]); shown {
			if _, _, same := m.current(name, before); same {
				m.placed[name] = true
			}
		}
	}
}

func (m *headerMerge) mergeApplication(application section) {
	application.pairs(func(key, item value) {
		name, before, shown := applicationAsHeader(key, item)
		field, kept, same := m.current(name, before)
		switch {
		case !shown || m.placed[name] || !same && isBookkeeping(name):
			m.application.add(key, item)
			return
		case same:
			m.application.add(key, item)
		case kept:
			m.addApplication(name, field)
		}
		m.applicationChanged = m.applicationChanged || !same
		m.placed[name] = true
	})
}

// isBookkeeping reports whether Warrener or the broker changes a header of that name, which is no reason to change the bare message.
func isBookkeeping(name string) bool {
	return strings.HasPrefix(name, "x-warrener-") || strings.HasPrefix(name, "x-rmqmgmt-") ||
		slices.Contains([]string{"CC", deathsHeader, "x-delivery-count", "x-acquired-count", "x-stream-offset"}, name)
}

func (m *headerMerge) addNew() {
	for _, name := range slices.Sorted(maps.Keys(m.headers)) {
		switch field := m.headers[name]; {
		case m.placed[name] || strings.HasPrefix(name, "\x00"): // Those with a zero byte only pass through Warrener.
		case name == deathsHeader:
			m.addAnnotation(symbol(deathsAnnotation), deathsAsAnnotation(field))
		case strings.HasPrefix(name, "x-"):
			m.addAnnotation(symbol(name), m.encode(field))
		default:
			m.addApplication(name, field)
		}
	}
}

// addAnnotation refuses the one by which the broker routes, since only the copy's address has been checked.
func (m *headerMerge) addAnnotation(key, item value) {
	if key.text() == ccAnnotation {
		m.err = errRoutingHeader
	}
	m.annotations.add(key, item)
}

func (m *headerMerge) addApplication(name string, field any) {
	item := m.encode(field)
	if item.kind() >= codeList {
		m.err = errNestedHeader
	}
	m.application.add(appendText(nil, codeString, name), item)
	m.applicationChanged = true
}

func (m *headerMerge) encode(field any) value {
	item := encodeField(field)
	if item == nil {
		m.err = errNoSuchType
	}
	return item
}
