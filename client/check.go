package client

import (
	"context"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// envelopeBytes is room for the rest of a command around its one message.
const envelopeBytes = 1 << 10

var longest any = string(make([]byte, protocol.MaxName))

// CheckMessage says why messages.publish would refuse m, even alone. It sends nothing.
func (c *Client) CheckMessage(ctx context.Context, m protocol.Message) error {
	conn, err := c.amqp.connection(ctx)
	if err != nil {
		return err
	}
	if m.Truncated {
		return protocol.Errorf(protocol.CodeBadRequest, "the body is truncated")
	}
	if _, blind := m.Headers["BCC"]; blind {
		return protocol.Errorf(protocol.CodeBadRequest, "a BCC header would send it to further queues")
	}
	// The agent may add these, and the frame must hold them too.
	headers := amqp.Table{protocol.HeaderJob: longest, protocol.HeaderOriginalExchange: longest, protocol.HeaderOriginalUserID: longest}
	maps.Copy(headers, m.Headers)
	if m.AMQP10 != nil {
		broker.AddEnvelope(headers, append(amqp10.Envelope{}, m.AMQP10.Sections...))
	}
	p := m.Properties
	if err := conn.Check(&broker.Message{Exchange: m.Exchange, Key: m.RoutingKey, Publishing: amqp.Publishing{
		Body: m.Body, Headers: headers, ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, CorrelationId: p.CorrelationID,
		ReplyTo: p.ReplyTo, Expiration: p.Expiration, MessageId: p.MessageID, Type: p.Type, UserId: p.UserID, AppId: p.AppID,
	}}); err != nil {
		return protocol.Errorf(protocol.CodeBadRequest, "%v", err)
	}
	const limit = protocol.MaxCommandBytes - envelopeBytes
	if m.EncodedSize() <= limit {
		return nil
	}
	encoded, err := c.codec.Marshal(m)
	if err != nil {
		return protocol.Errorf(protocol.CodeBadRequest, "cannot encode the message: %v", err)
	}
	if len(encoded) > limit {
		return protocol.Errorf(protocol.CodeTooLarge, "the message takes %d bytes; a command can carry %d", len(encoded), limit)
	}
	return nil
}
