package message

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// Checksum identifies the message across redeliveries and rotations.
// docs/protocol.md defines the canonical form.
func (m *Message) Checksum() protocol.Checksum {
	if m.hasChecksum {
		return m.checksum
	}
	headers, userID := m.beforeRotation()
	form := make([]byte, 0, 1024)
	for _, text := range [...]string{
		m.PublishedTo(), m.RoutingKey,
		m.ContentType, m.ContentEncoding, m.CorrelationId, m.ReplyTo, m.Expiration, m.MessageId, m.Type, userID, m.AppId,
	} {
		form = appendText(form, text)
	}
	form = append(form, m.DeliveryMode, m.Priority)
	if m.Timestamp.IsZero() {
		form = appendField(form, nil)
	} else {
		form = appendField(form, m.Timestamp)
	}
	hash := sha256.New()
	hash.Write(appendField(form, headers))
	hash.Write(m.Body)
	hash.Sum(m.checksum[:0])
	m.hasChecksum = true
	return m.checksum
}

// beforeRotation undoes what delivery and rotation do to a message.
func (m *Message) beforeRotation() (headers amqp.Table, userID string) {
	headers, userID = maps.Clone(m.Headers), m.UserId
	for _, name := range deliveryHeaders {
		delete(headers, name)
	}
	delete(headers, protocol.HeaderJob)
	delete(headers, protocol.HeaderDeadline)
	delete(headers, protocol.HeaderOriginalExchange)
	if original, ok := headers[protocol.HeaderOriginalUserID].(string); ok && userID == "" {
		userID = original
	}
	delete(headers, protocol.HeaderOriginalUserID)
	if original, ok := headers[protocol.HeaderOriginalCC]; ok && headers["CC"] == nil {
		headers["CC"] = original
	}
	delete(headers, protocol.HeaderOriginalCC)
	if deaths := origin.Deaths(headers); deaths != nil {
		headers["x-death"] = deaths
	}
	delete(headers, protocol.HeaderOriginalDeath)
	return headers, userID
}

func appendText[Text string | []byte](form []byte, text Text) []byte {
	return append(binary.BigEndian.AppendUint32(form, uint32(len(text))), text...)
}

func appendNumber(form []byte, tag byte, bits uint64) []byte {
	return binary.BigEndian.AppendUint64(append(form, tag), bits)
}

// appendField writes AMQP's type tag, then the value.
func appendField(form []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		return appendText(append(form, 'S'), v)
	case []byte:
		return appendText(append(form, 'x'), v)
	case amqp.Table:
		form = appendNumber(form, 'F', uint64(len(v)))
		keys := make([]string, 0, 32) // stays on the stack
		for key := range v {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for _, key := range keys {
			form = appendField(appendText(form, key), v[key])
		}
		return form
	case []any:
		form = appendNumber(form, 'A', uint64(len(v)))
		for _, item := range v {
			form = appendField(form, item)
		}
		return form
	case bool:
		if v {
			return appendNumber(form, 't', 1)
		}
		return appendNumber(form, 't', 0)
	case int8:
		return appendNumber(form, 'b', uint64(v))
	case uint8:
		return appendNumber(form, 'B', uint64(v))
	case int16:
		return appendNumber(form, 's', uint64(v))
	case uint16:
		return appendNumber(form, 'u', uint64(v))
	case int32:
		return appendNumber(form, 'I', uint64(v))
	case uint32:
		return appendNumber(form, 'i', uint64(v))
	case int64:
		return appendNumber(form, 'l', uint64(v))
	case float32:
		return appendNumber(form, 'f', uint64(math.Float32bits(v)))
	case float64:
		return appendNumber(form, 'd', math.Float64bits(v))
	case time.Time:
		return appendNumber(form, 'T', uint64(v.Unix()))
	case amqp.Decimal:
		return append(appendNumber(form, 'D', uint64(v.Value)), v.Scale)
	}
	return append(form, 'V')
}
