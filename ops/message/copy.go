package message

import (
	"math"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// deliveryHeaders describe one delivery, not the message.
var deliveryHeaders = [...]string{"x-delivery-count", "x-acquired-count", "x-stream-offset"}

// IsDeliveryHeader reports whether the broker sets a header anew on each delivery.
func IsDeliveryHeader(name string) bool { return slices.Contains(deliveryHeaders[:], name) }

// Deliveries is at least the number of times that a quorum queue has taken the message back.
func (m *Message) Deliveries() int64 {
	delivered, _ := origin.WholeNumber(m.Headers["x-delivery-count"])
	acquired, _ := origin.WholeNumber(m.Headers["x-acquired-count"])
	return max(delivered, acquired, 0)
}

// Job is the id of the operation that published this copy, if one did.
func (m *Message) Job() string {
	job, _ := m.Headers[protocol.HeaderJob].(string)
	return job
}

// Copy is a message on its way out. Its headers are its own to change.
type Copy amqp.Publishing

// usualAdditions is how many headers a job adds to a copy.
const usualAdditions = 3

// Copy returns the message without what the broker added on delivery.
func (m *Message) Copy() Copy { return m.copyWithout(IsDeliveryHeader, len(m.Headers)) }

// Retry returns a copy that is reset for another attempt, and where it should go.
func (m *Message) Retry() (Copy, origin.Plan) {
	// What is left of most dead letters' headers fits Go's smallest map, which is far quicker to make and to read.
	out := m.copyWithout(func(name string) bool { return origin.IsHistory(name) || IsDeliveryHeader(name) },
		max(len(m.Headers)-len(origin.DeadLetterHeaders), 0))
	plan := m.Finder.Retry(&m.Delivery, m.Queue, (*amqp.Publishing)(&out))
	return out, plan
}

func (m *Message) copyWithout(leftOut func(header string) bool, expectedHeaders int) Copy {
	headers := make(amqp.Table, expectedHeaders+usualAdditions)
	for name, value := range m.Headers {
		if !leftOut(name) {
			headers[name] = value
		}
	}
	m.explicit.AddTo(headers)
	broker.AddEnvelope(headers, m.envelope)
	return Copy{
		Headers: headers, Body: m.Body, ContentType: m.ContentType, ContentEncoding: m.ContentEncoding,
		DeliveryMode: m.DeliveryMode, Priority: m.Priority, CorrelationId: m.CorrelationId, ReplyTo: m.ReplyTo,
		Expiration: m.Expiration, MessageId: m.MessageId, Timestamp: m.Timestamp, Type: m.Type,
		UserId: m.UserId, AppId: m.AppId,
	}
}

// HideCC keeps the broker from sending the copy to the CC keys once more.
func (c *Copy) HideCC() {
	if cc, ok := c.Headers["CC"]; ok {
		c.Headers[protocol.HeaderOriginalCC] = cc
		delete(c.Headers, "CC")
	}
}

// HideUserID moves the user_id into a header, where the broker does not validate it.
func (c *Copy) HideUserID() {
	if c.UserId != "" {
		c.Headers[protocol.HeaderOriginalUserID], c.UserId = c.UserId, ""
	}
}

// HideDeaths moves x-death out of the broker's sight: RabbitMQ 3 drops a
// message that expires into a queue named there, taking it for a cycle.
func (c *Copy) HideDeaths() {
	if _, visible := c.Headers["x-death"]; visible {
		c.Headers[protocol.HeaderOriginalDeath] = origin.Deaths(c.Headers)
		delete(c.Headers, "x-death")
	}
}

// ShowDeaths undoes HideDeaths.
func (c *Copy) ShowDeaths() {
	if _, hidden := c.Headers[protocol.HeaderOriginalDeath]; hidden {
		c.Headers["x-death"] = origin.Deaths(c.Headers)
		delete(c.Headers, protocol.HeaderOriginalDeath)
	}
}

// RememberExchange records the exchange that the copy is not going through, unless one is recorded.
func (c *Copy) RememberExchange(exchange string) {
	if _, ok := c.Headers[protocol.HeaderOriginalExchange].(string); !ok {
		c.Headers[protocol.HeaderOriginalExchange] = exchange
	}
}

// Uncount undoes Count.
func (c *Copy) Uncount(header string) {
	count, _ := origin.WholeNumber(c.Headers[header])
	delete(c.Headers, header)
	if count > 1 {
		c.Headers[header] = int32(min(count-1, math.MaxInt32))
	}
}

// Count adds one to a counter header, which becomes an int32.
func (c *Copy) Count(header string) {
	count, _ := origin.WholeNumber(c.Headers[header])
	c.Headers[header] = int32(min(max(count, 0), math.MaxInt32-1)) + 1
}
