// Package message is a message taken from a queue: its checksum, its form on
// the wire, and the faithful copies that moving and rotating publish.
package message

import (
	"cmp"
	"math"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// Message works out its checksum and origin only when asked, and once.
// Nothing may change its headers or body.
type Message struct {
	amqp.Delivery
	// Queue is where it was read from.
	Queue string
	// Finder works out the origin. It may be nil, and is set before the origin is first asked for.
	Finder *origin.Finder

	explicit    broker.Explicit
	checksum    protocol.Checksum
	hasChecksum bool
	hasOrigin   bool
	found       origin.Finding
	requeue     string // as an export has it; empty until that is known

	envelope      amqp10.Envelope // nil unless the message needs AMQP 1.0
	breaksAMQP091 bool

	footprint int
	deadline  time.Time // zero unless a rotation has recorded it
	aside     string    // the queue where it was set aside, if it has come from one
}

// Received is the message in a delivery from queue, without what was done to it to keep it there.
func Received(delivery amqp.Delivery, queue string) *Message {
	m := &Message{Delivery: delivery, Queue: queue, explicit: broker.TakeExplicit(delivery.Headers), footprint: broker.Footprint(&delivery)}
	m.undoSetAside()
	m.undoKeepDeadline()
	return m
}

// HasPriority tells a priority of 0 from none.
func (m *Message) HasPriority() bool { return m.Priority > 0 || m.explicit.HasZeroPriority() }

// Size is about how many bytes the message takes in the broker, with its headers.
func (m *Message) Size() int {
	headers := broker.Message{Publishing: amqp.Publishing{Headers: m.Headers}}
	return len(m.Body) + headers.MetadataSize() + len(m.envelope)
}

// Footprint is about how many bytes of memory a received message takes, with its headers.
func (m *Message) Footprint() int { return m.footprint }

// PublishedTo is the exchange that the message came through before any rotation or requeue.
func (m *Message) PublishedTo() string { return origin.PublishedTo(&m.Delivery) }

// Origin is where the message failed, or nil if nothing in it says so.
func (m *Message) Origin() *protocol.Origin {
	if !m.hasOrigin {
		m.found, m.hasOrigin = m.Finder.Find(&m.Delivery, m.Queue), true
	}
	return m.found.Origin
}

// Obstacle is the reason for which a requeue would skip the message, or empty.
func (m *Message) Obstacle() string {
	if m.requeue == "" {
		m.Origin()
		m.requeue = cmp.Or(m.Finder.Obstacle(&m.Delivery, m.found), protocol.RequeueOK)
	}
	if m.requeue == protocol.RequeueOK {
		return ""
	}
	return m.requeue
}

// FailedAt is when the message last failed, or else its timestamp. It is nil if the message has neither.
func (m *Message) FailedAt() *protocol.Time {
	if origin := m.Origin(); origin != nil && origin.Time != nil {
		return origin.Time
	}
	return protocol.At(m.Timestamp)
}

// Properties are the message's properties as callers see them.
func (m *Message) Properties() protocol.Properties {
	properties := protocol.Properties{
		ContentType: m.ContentType, ContentEncoding: m.ContentEncoding, DeliveryMode: m.DeliveryMode,
		Priority: m.Priority, CorrelationID: m.CorrelationId, ReplyTo: m.ReplyTo, Expiration: m.Expiration,
		MessageID: m.MessageId, Timestamp: protocol.At(m.Timestamp), Type: m.Type, UserID: m.UserId, AppID: m.AppId,
		ZeroPriority: m.Priority == 0 && m.explicit.HasZeroPriority(),
	}
	if properties.Timestamp == nil && !m.Timestamp.IsZero() {
		properties.RawTimestamp = m.Timestamp.Unix()
	}
	return properties
}

// Wire is the message as callers see it, with at most maxBody bytes of its body.
func (m *Message) Wire(maxBody int) protocol.Message {
	body := m.Body
	if len(body) > maxBody {
		end := maxBody
		for end > 0 && end > maxBody-utf8.UTFMax && !utf8.RuneStart(body[end]) {
			end-- // text that is cut inside a character would turn into base64
		}
		body = append([]byte{}, body[:end]...) // lets go of the rest
	}
	return protocol.Message{
		Checksum: m.Checksum().String(), Exchange: m.PublishedTo(), RoutingKey: m.RoutingKey, Redelivered: m.Redelivered,
		Properties: m.Properties(), Headers: m.Headers, Body: body,
		Size: len(m.Body), Truncated: len(body) < len(m.Body), Origin: m.Origin(), AMQP10: m.AMQP10(),
	}
}

// Listed is the message as a list gives it: its Wire form, and at most maxBody bytes of its decoded text.
func (m *Message) Listed(maxBody int, bodies *body.Decoder) protocol.Message {
	listed := m.Wire(maxBody)
	bodies.Delivered(&m.Delivery).Explain(&listed, maxBody)
	return listed
}

// Exported is the message as an export gives it: whole, and with what only its vhost's queues can tell.
func (m *Message) Exported() protocol.Message {
	exported := m.Wire(math.MaxInt)
	exported.Requeue = cmp.Or(m.Obstacle(), protocol.RequeueOK)
	return exported
}

// Restore makes m the message that Exported gave. Its origin is taken as it was found then, with the vhost's queues
// at hand. For any other message, such as one from another tool's dump, finder works that out.
func (m *Message) Restore(saved *protocol.Message, finder *origin.Finder) {
	m.setFromWire(saved)
	m.Redelivered, m.Finder = saved.Redelivered, finder
	if saved.Requeue != "" {
		m.found.Origin, m.hasOrigin, m.requeue = saved.Origin, true, saved.Requeue
	}
}

// FromWire is the message that a caller gave.
func FromWire(wire protocol.Message) *Message {
	m := &Message{}
	m.setFromWire(&wire)
	return m
}

func (m *Message) setFromWire(wire *protocol.Message) {
	p := &wire.Properties
	*m = Message{Delivery: amqp.Delivery{
		Exchange: wire.Exchange, RoutingKey: wire.RoutingKey, Headers: wire.Headers, Body: wire.Body,
		ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, DeliveryMode: p.DeliveryMode,
		Priority: p.Priority, CorrelationId: p.CorrelationID, ReplyTo: p.ReplyTo, Expiration: p.Expiration,
		MessageId: p.MessageID, Type: p.Type, UserId: p.UserID, AppId: p.AppID,
	}}
	if wire.AMQP10 != nil {
		m.envelope = append(amqp10.Envelope{}, wire.AMQP10.Sections...)
	}
	if p.ZeroPriority {
		m.explicit = broker.ZeroPriority
	}
	if p.Timestamp != nil {
		m.Timestamp = p.Timestamp.Time
	} else if p.RawTimestamp != 0 {
		m.Timestamp = time.Unix(p.RawTimestamp, 0)
	}
}
