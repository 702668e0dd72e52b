package message

import (
	"bytes"
	"crypto/sha256"
	"hash/maphash"
	"strings"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// ReceivedAMQP10 is Received for a message that came over AMQP 1.0.
func ReceivedAMQP10(decoded amqp10.Message, queue string) *Message {
	if decoded.ZeroPriority {
		broker.ZeroPriority.AddTo(decoded.View.Headers)
	}
	m := Received(decoded.View, queue)
	m.envelope, m.breaksAMQP091 = decoded.Envelope, decoded.BreaksAMQP091
	m.footprint += len(m.envelope)
	return m
}

// NeedsAMQP10 reports whether the message is known to have a part that only AMQP 1.0 carries.
func (m *Message) NeedsAMQP10() bool { return m.envelope != nil }

// BreaksAMQP091 reports whether RabbitMQ may close a 0-9-1 connection to which it delivers the message.
func (m *Message) BreaksAMQP091() bool { return m.breaksAMQP091 }

// WithoutBody is what Adopt needs of a message that was read over AMQP 1.0.
func (m *Message) WithoutBody() *Message {
	m.Checksum()
	bare := *m
	bare.Body = nil
	return &bare
}

// Adopt gives a message that was read over 0-9-1 the parts that it showed when it was seen over AMQP 1.0.
func (m *Message) Adopt(seen *Message) {
	m.envelope = seen.envelope
	m.footprint += len(m.envelope)
}

// amqp10Mark begins the Identity of a message that needs AMQP 1.0, so that whoever looks for it knows how to read.
var amqp10Mark = []byte{0xa1, 0x0a, 0x10, 0xa1}

// Identity is the checksum, unless the message needs AMQP 1.0. Then it also covers the parts that the checksum cannot,
// because they do not show over 0-9-1. So it tells apart messages that differ only in their subject, for example.
func (m *Message) Identity() protocol.Checksum {
	identity := m.Checksum()
	if m.NeedsAMQP10() {
		hash := sha256.New()
		hash.Write(identity[:])
		m.envelope.WriteIdentity(hash)
		hash.Sum(identity[:0])
		copy(identity[:], amqp10Mark)
	}
	return identity
}

// MayBeAMQP10Identity reports whether a checksum begins like the Identity of a message that needs AMQP 1.0.
func MayBeAMQP10Identity(checksum []byte) bool { return bytes.HasPrefix(checksum, amqp10Mark) }

// AMQP10 is what the message has beside its 0-9-1 view, or nil.
func (m *Message) AMQP10() *protocol.AMQP10 {
	if !m.NeedsAMQP10() {
		return nil
	}
	described := m.envelope.Describe(m.Body)
	described.Checksum = m.Identity().String()
	return described
}

var fingerprintSeed = maphash.MakeSeed()

// Fingerprint is the same for a message over either protocol, within this process. It costs far less than
// the checksum but leaves out the headers, so it can recognise a message only where it is expected.
func (m *Message) Fingerprint() uint64 {
	// RabbitMQ changes the case of an id that spells a UUID.
	return maphash.Bytes(fingerprintSeed, m.Body) ^ maphash.Comparable(fingerprintSeed, [2]string{m.RoutingKey, strings.ToLower(m.MessageId)})
}
