package broker

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// matchReturns assigns the returns that have come to pending messages.
// A return has no sequence number, so it is matched by content.
func (p *Publisher[T]) matchReturns() {
	for len(p.returns) > 0 {
		r := <-p.returns
		p.markReturned(&Message{Exchange: r.Exchange, Key: r.RoutingKey, Publishing: amqp.Publishing{
			Headers: r.Headers, ContentType: r.ContentType, ContentEncoding: r.ContentEncoding,
			DeliveryMode: r.DeliveryMode, Priority: r.Priority, CorrelationId: r.CorrelationId, ReplyTo: r.ReplyTo,
			Expiration: r.Expiration, MessageId: r.MessageId, Timestamp: r.Timestamp, Type: r.Type,
			UserId: r.UserId, AppId: r.AppId, Body: r.Body,
		}})
	}
}

// markReturned marks the oldest message that equals returned; between twins it
// makes no difference which. If the broker altered the message so that none is
// equal, no message that could be it counts as confirmed.
func (p *Publisher[T]) markReturned(returned *Message) {
	for _, r := range p.pending {
		if !r.returned && !r.tooLarge && r.overAMQP10 == nil && sameMessage(&r.message, returned) {
			r.returned = true
			return
		}
	}
	for _, r := range p.pending {
		r.doubted = r.doubted || sameAddressAndBody(&r.message, returned)
	}
}

func sameAddressAndBody(a, b *Message) bool {
	return a.Exchange == b.Exchange && a.Key == b.Key && bytes.Equal(a.Body, b.Body)
}

func sameMessage(a, b *Message) bool {
	if !sameAddressAndBody(a, b) || a.Timestamp.Unix() != b.Timestamp.Unix() || !sameField(a.Headers, b.Headers) {
		return false
	}
	rest := b.Publishing
	rest.Headers, rest.Timestamp, rest.Body = a.Headers, a.Timestamp, a.Body
	return reflect.DeepEqual(a.Publishing, rest)
}

// sameField is equality on the wire, where nil and empty are one.
func sameField(a, b any) bool {
	switch a := a.(type) {
	case amqp.Table:
		b, ok := b.(amqp.Table)
		return ok && maps.EqualFunc(a, b, sameField)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameField)
	case []byte:
		b, ok := b.([]byte)
		return ok && bytes.Equal(a, b)
	case time.Time:
		b, ok := b.(time.Time)
		return ok && a.Unix() == b.Unix()
	}
	return a == b
}
