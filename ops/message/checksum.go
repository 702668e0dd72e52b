package message

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"sync"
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
	userID := m.UserId
	if userID == "" {
		userID, _ = m.Headers[protocol.HeaderOriginalUserID].(string)
	}
	buffer := forms.Get().(*[]byte)
	defer forms.Put(buffer)
	form := (*buffer)[:0]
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
	*buffer = appendTable(form, m.appendHeadersBeforeRotation(make([]entry, 0, usualEntries)))
	hash := sha256.New()
	hash.Write(*buffer)
	hash.Write(m.Body)
	hash.Sum(m.checksum[:0])
	m.hasChecksum = true
	return m.checksum
}

// forms holds buffers for the canonical form of all but the body.
var forms = sync.Pool{New: func() any { return new([]byte) }}

// entry is one member of a table.
type entry struct {
	name  string
	value any
}

// usualEntries is the size of table that is sorted without allocating.
const usualEntries = 24

// appendHeadersBeforeRotation undoes what delivery and rotation do to the headers.
func (m *Message) appendHeadersBeforeRotation(entries []entry) []entry {
	originalCC, hidesCC := m.Headers[protocol.HeaderOriginalCC]
	hidesCC = hidesCC && m.Headers["CC"] == nil
	if hidesCC {
		entries = append(entries, entry{"CC", originalCC})
	}
	deaths := origin.Deaths(m.Headers)
	if deaths != nil {
		entries = append(entries, entry{"x-death", deaths})
	}
	for name, value := range m.Headers {
		switch name {
		case protocol.HeaderJob, protocol.HeaderDeadline, protocol.HeaderOriginalExchange,
			protocol.HeaderOriginalUserID, protocol.HeaderOriginalCC, protocol.HeaderOriginalDeath:
			continue
		}
		replaced := name == "CC" && hidesCC || name == "x-death" && deaths != nil
		if !replaced && !IsDeliveryHeader(name) {
			entries = append(entries, entry{name, value})
		}
	}
	return entries
}

func appendTable(form []byte, entries []entry) []byte {
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	form = appendNumber(form, 'F', uint64(len(entries)))
	for _, member := range entries {
		form = appendField(appendText(form, member.name), member.value)
	}
	return form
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
		entries := make([]entry, 0, usualEntries)
		for name, member := range v {
			entries = append(entries, entry{name, member})
		}
		return appendTable(form, entries)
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
