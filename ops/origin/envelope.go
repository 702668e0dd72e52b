package origin

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// maxEnvelope is the largest body that is decoded.
	maxEnvelope = 64 << 20
	// maxTableJSON is room for the headers of one frame, written as JSON.
	maxTableJSON = 1 << 20
)

func decodeEnvelope[Envelope any](encoded []byte) (envelope Envelope, ok bool) {
	ok = len(encoded) <= maxEnvelope && json.Unmarshal(encoded, &envelope) == nil
	return envelope, ok
}

// fromJSON decodes a header value, or gives nil.
func fromJSON(encoded []byte) any {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if len(encoded) > maxTableJSON || decoder.Decode(&value) != nil {
		return nil
	}
	return fieldValue(value)
}

func fieldValue(value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		fraction, _ := v.Float64() // infinite if out of range, which the publisher refuses
		return fraction
	case []any:
		for i, item := range v {
			v[i] = fieldValue(item)
		}
	case map[string]any:
		for key, item := range v {
			v[key] = fieldValue(item)
		}
		return amqp.Table(v)
	}
	return value
}

// wrappedHeaders decodes the headers in an envelope, which may be absent or null.
func wrappedHeaders(encoded json.RawMessage) (amqp.Table, bool) {
	headers, ok := fromJSON(encoded).(amqp.Table)
	return headers, ok || len(encoded) == 0 || string(encoded) == "null"
}

// wrappedProperties are those that an envelope may restore. The broker vouches
// for user_id, and an expiration could drop the copy on arrival.
type wrappedProperties struct {
	ContentType, ContentEncoding, CorrelationID, ReplyTo, MessageID, Type, AppID string
	DeliveryMode, Priority                                                       uint8
	Headers                                                                      json.RawMessage
}

// unwrap replaces out with the message from its envelope. Anyone can write an
// envelope, so nothing comes out of it that the broker or the agent acts on.
func unwrap(out *amqp.Publishing, p wrappedProperties, headers amqp.Table, timestamp time.Time, body []byte) {
	merged := make(amqp.Table, len(headers)+len(out.Headers))
	maps.Copy(merged, headers)
	maps.DeleteFunc(merged, func(header string, _ any) bool { return IsHistory(header) || strings.HasPrefix(header, "x-warrener-") })
	// Each new envelope starts its own count.
	requeues := max(count(merged[protocol.HeaderRequeueCount]), count(out.Headers[protocol.HeaderRequeueCount]))
	maps.Copy(merged, out.Headers)
	if requeues > 0 {
		merged[protocol.HeaderRequeueCount] = int32(requeues)
	}
	remove(merged, "CC", "BCC")
	broker.TakeExplicit(merged) // that is about the envelope's own properties
	mode := out.DeliveryMode    // a message that was stored stays so
	if p.DeliveryMode == amqp.Persistent {
		mode = amqp.Persistent
	}
	*out = amqp.Publishing{
		Headers: merged, Body: body, ContentType: p.ContentType, ContentEncoding: p.ContentEncoding,
		DeliveryMode: mode, Priority: p.Priority, CorrelationId: p.CorrelationID, ReplyTo: p.ReplyTo,
		MessageId: p.MessageID, Timestamp: timestamp, Type: p.Type, AppId: p.AppID,
	}
}

// wrapped is the message in an envelope as it was delivered, which no copy has touched since it failed.
func wrapped(headers amqp.Table) *amqp.Delivery { return &amqp.Delivery{Headers: headers} }
