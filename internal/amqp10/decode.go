package amqp10

import (
	"bytes"
	"net/url"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	maxShortString = 255
	// EncodedBodyType is the type of a view whose body is still in AMQP 1.0's encoding, because it is not made of data sections.
	EncodedBodyType = "amqp-1.0"
	uuidPrefix      = "urn:uuid:"
	queuePrefix     = "/queues/"

	exchangeAnnotation   = "x-exchange"
	routingKeyAnnotation = "x-routing-key"
	typeAnnotation       = "x-basic-type"
	ccAnnotation         = "x-cc"
	receivedAnnotation   = "x-opt-rabbitmq-received-time"
	messageIDHeader      = "x-message-id"
	correlationIDHeader  = "x-correlation-id"
)

// Version is that of the broker, on which the conversions between the protocols depend.
type Version interface{ AtLeast(major, minor int) bool }

// Message is a message that was received over AMQP 1.0.
type Message struct {
	// View is what a 0-9-1 consumer would have been given.
	View amqp.Delivery
	// ZeroPriority tells a priority of 0 from none.
	ZeroPriority bool
	// Envelope is nil if the message shows no part that only AMQP 1.0 has.
	// Then 0-9-1 carries it whole, and View may lack headers that are tables or arrays.
	Envelope Envelope
	// BreaksAMQP091 says that RabbitMQ may fail to convert the message, and close a 0-9-1 connection for it.
	BreaksAMQP091 bool
}

// Decode reads an encoded message. The view's body shares its memory.
func Decode(encoded []byte, broker Version) Message {
	s := split(encoded)
	properties := s.properties.fields(propertyFields)
	m := Message{View: amqp.Delivery{Headers: amqp.Table{}, Body: s.body()}}
	view := &m.View
	header := s.header.fields(headerFields)
	if header[headerDurable].isTrue() {
		view.DeliveryMode = amqp.Persistent
	}
	view.Priority = uint8(header[headerPriority].bits())
	m.ZeroPriority = view.Priority == 0 && header[headerPriority].kind() != codeNull
	if ttl := header[headerTTL]; ttl.kind() != codeNull {
		view.Expiration = strconv.FormatUint(ttl.bits(), 10)
	}
	view.Redelivered = !header[headerFirstAcquirer].isTrue()

	// Where two parts give a header of one name, the first one wins.
	show := func(name string, field any, shown bool) {
		if _, taken := view.Headers[name]; shown && !taken {
			view.Headers[name] = field
		}
	}
	view.Exchange, view.RoutingKey = s.setByBroker(exchangeAnnotation), s.setByBroker(routingKeyAnnotation)
	s.annotations.pairs(func(key, item value) {
		switch name := key.text(); name {
		case exchangeAnnotation, routingKeyAnnotation: // These are no headers.
		case typeAnnotation:
			view.Type = item.text()
		default:
			show(annotationAsHeader(name, item))
		}
	})
	showProperties(view, properties, broker.AtLeast(4, 2))
	show(idAsHeader(messageIDHeader, properties[propertyMessageID]))
	show(idAsHeader(correlationIDHeader, properties[propertyCorrelationID]))
	s.application.pairs(func(key, item value) { show(applicationAsHeader(key, item)) })
	if s.data == nil {
		view.Type = EncodedBodyType
	}
	if s.needsAMQP10(properties, view, broker) {
		m.Envelope, m.BreaksAMQP091 = s.envelope(), s.mayBreakAMQP091()
	}
	return m
}

// setByBroker is the text of the first annotation whose key is that symbol. RabbitMQ overwrites
// only that one, or adds it, so any other of the same name is what the sender wrote.
func (s *sections) setByBroker(name string) string {
	var first value
	s.annotations.pairs(func(key, item value) {
		if first == nil && key.kind() == codeSymbol && string(key.content()) == name {
			first = item
		}
	})
	return first.text()
}

func annotationAsHeader(name string, item value) (header string, field any, shown bool) {
	switch {
	case name == deathsAnnotation:
		field, shown = deathsAsHeader(item)
		return deathsHeader, field, shown
	case name == receivedAnnotation && item.kind() == codeTimestamp:
		return "timestamp_in_ms", int64(item.bits()), true
	case name == ccAnnotation:
		name = "CC"
	case !strings.HasPrefix(name, "x-"), strings.HasPrefix(name, "x-basic-"), name == deathsHeader, len(name) > maxShortString:
		return name, nil, false
	}
	field, shown = item.field(1)
	return name, field, shown
}

func applicationAsHeader(key, item value) (header string, field any, shown bool) {
	field, shown = item.field(1)
	return key.text(), field, shown && key.kind() == codeString && len(key.content()) <= maxShortString
}

// idAsHeader gives the header that stands in for an id which does not fit a 0-9-1 property.
func idAsHeader(name string, id value) (header string, field any, shown bool) {
	switch {
	case id.kind() == codeBinary:
		return name, bytes.Clone(id.content()), true
	case id.kind() == codeString && len(id.content()) > maxShortString:
		return name, id.text(), true
	}
	return name, nil, false
}

// showProperties fills in the view's properties. From RabbitMQ 4.2 a reply address of a queue shows as the queue's name.
func showProperties(view *amqp.Delivery, properties []value, namesReplyQueue bool) {
	view.MessageId, view.CorrelationId = idAsText(properties[propertyMessageID]), idAsText(properties[propertyCorrelationID])
	view.ContentType, view.ContentEncoding = shortText(properties[propertyContentType]), shortText(properties[propertyContentEncoding])
	view.AppId, view.ReplyTo = shortText(properties[propertyGroupID]), shortText(properties[propertyReplyTo])
	if user := shortText(properties[propertyUserID]); isPlainText(user) {
		view.UserId = user
	}
	if queue, found := strings.CutPrefix(view.ReplyTo, queuePrefix); found && namesReplyQueue {
		view.ReplyTo, _ = url.PathUnescape(queue) // RabbitMQ too shows none if this fails.
	}
	if created := properties[propertyCreationTime]; created.kind() == codeTimestamp {
		view.Timestamp = created.seconds()
	}
}

func shortText(v value) string {
	if len(v.content()) > maxShortString {
		return ""
	}
	return v.text()
}

func idAsText(id value) string {
	switch id.kind() {
	case codeUUID:
		return uuidPrefix + id.uuid()
	case codeUlong0, codeSmallUlong, codeUlong:
		return strconv.FormatUint(id.bits(), 10)
	case codeString:
		return shortText(id)
	}
	return ""
}
