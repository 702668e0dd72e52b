package broker

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
)

// Footprint is about the bytes of memory that a delivery's body, headers and properties take. It allocates nothing.
func Footprint(d *amqp.Delivery) int {
	return len(d.Body) + valueFootprint(d.Headers) + len(d.Exchange) + len(d.RoutingKey) +
		len(d.ContentType) + len(d.ContentEncoding) + len(d.CorrelationId) + len(d.ReplyTo) +
		len(d.Expiration) + len(d.MessageId) + len(d.Type) + len(d.UserId) + len(d.AppId)
}

// Footprint is that of a delivery of m.
func (m *Message) Footprint() int {
	return Footprint(&amqp.Delivery{
		Body: m.Body, Headers: m.Headers, Exchange: m.Exchange, RoutingKey: m.Key,
		ContentType: m.ContentType, ContentEncoding: m.ContentEncoding, CorrelationId: m.CorrelationId, ReplyTo: m.ReplyTo,
		Expiration: m.Expiration, MessageId: m.MessageId, Type: m.Type, UserId: m.UserId, AppId: m.AppId,
	})
}

// valueFootprint counts Go's own overhead too, which for small values is many times their size on the wire.
func valueFootprint(value any) int {
	const (
		boxed      = 24  // a value or a slice header that an interface points to
		arraySlot  = 16  // an interface
		tableSlot  = 64  // a name and an interface, in a map that may be half empty
		emptyTable = 48  // a map's header
		firstSlots = 288 // a map's first eight slots, which come together
	)
	switch v := value.(type) {
	case nil:
		return 0
	case string:
		return boxed + len(v)
	case []byte:
		return boxed + cap(v)
	case amqp10.Envelope:
		return boxed + cap(v)
	case []any:
		size := boxed + arraySlot*cap(v)
		for _, item := range v {
			size += valueFootprint(item)
		}
		return size
	case amqp.Table:
		if v == nil {
			return 0
		}
		size := emptyTable
		if len(v) > 0 {
			size += max(firstSlots, tableSlot*len(v))
		}
		for name, item := range v {
			size += len(name) + valueFootprint(item)
		}
		return size
	}
	return boxed
}
