package protocol

import (
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/vmihailenco/msgpack/v5"
)

// Message is a queue's message as list and export give it and publish takes it.
// Headers hold AMQP's own types and Body the exact bytes, in either encoding.
type Message struct {
	Checksum    string
	Exchange    string
	RoutingKey  string
	Redelivered bool
	Properties  Properties
	Headers     amqp.Table
	Body        []byte
	Size        int // of the whole body
	Truncated   bool
	Origin      *Origin
	// AMQP10 is set for a message that has parts which only AMQP 1.0 carries.
	AMQP10      *AMQP10
	Decoded     *Decoded // only in a list
	DecodeError string   // only in a list
	Requeue     string   // only in an export
}

// RequeueOK is the Requeue of a message that nothing keeps from going back to its origin.
const RequeueOK = "ok"

// Decoded is the text of a body whose stored bytes are not that text.
type Decoded struct {
	Via       []string `json:"via" help:"The steps from the stored bytes to the text, such as gzip, iso-8859-1 or msgpack."`
	Text      string   `json:"text" help:"For msgpack and protobuf, their JSON."`
	Truncated bool     `json:"truncated,omitempty" help:"Only the start of the text is here."`
}

// Properties are a message's AMQP properties other than its headers.
type Properties struct {
	ContentType     string `json:"content_type,omitempty"`
	ContentEncoding string `json:"content_encoding,omitempty"`
	DeliveryMode    uint8  `json:"delivery_mode,omitempty" help:"1 is transient, 2 persistent."`
	Priority        uint8  `json:"priority,omitempty"`
	CorrelationID   string `json:"correlation_id,omitempty"`
	ReplyTo         string `json:"reply_to,omitempty"`
	Expiration      string `json:"expiration,omitempty"`
	MessageID       string `json:"message_id,omitempty"`
	Timestamp       *Time  `json:"timestamp,omitempty"`
	// RawTimestamp keeps the milliseconds that some publishers put where seconds belong.
	RawTimestamp int64  `json:"raw_timestamp,omitempty" help:"The timestamp's number, where it is no time that RFC 3339 can spell."`
	Type         string `json:"type,omitempty"`
	UserID       string `json:"user_id,omitempty"`
	AppID        string `json:"app_id,omitempty"`
	// ZeroPriority says that a Priority of 0 is given and not absent, which RabbitMQ 4.3 would take for 4.
	ZeroPriority bool `json:"-"`
}

// wireProperties are Properties on the wire, where a priority of 0 is not left out.
type wireProperties struct {
	// This field must come first for msgpack to let it hide that of Properties.
	Priority   *uint8 `json:"priority,omitempty" help:"0 is not the same as none, which a quorum queue takes for 4 from RabbitMQ 4.3."`
	Properties `msgpack:",inline"`
}

func (p *Properties) toWire() wireProperties {
	wire := wireProperties{Properties: *p}
	if p.Priority > 0 || p.ZeroPriority {
		wire.Priority = &p.Priority
	}
	return wire
}

func (wire wireProperties) restore() Properties {
	p := wire.Properties
	if wire.Priority != nil {
		p.Priority, p.ZeroPriority = *wire.Priority, *wire.Priority == 0
	}
	return p
}

// Origin is where a message failed, and why.
type Origin struct {
	Queue      string `json:"queue" help:"Empty where the framework does not record it."`
	Exchange   string `json:"exchange"`
	RoutingKey string `json:"routing_key"`
	Reason     string `json:"reason"`
	Error      string `json:"error" help:"The error text, where the framework records one."`
	Time       *Time  `json:"time,omitempty"`
	Deaths     int    `json:"deaths" help:"How often it has failed."`
	Convention string `json:"convention" help:"The framework that was recognised, or x-death."`
	Elsewhere  string `json:"elsewhere,omitempty" help:"Set if it failed in another vhost or broker, and came here by a move, the Shovel or federation: where from."`
}

// ReasonMoved is the reason of an origin that is only the queue where a move found the message.
const ReasonMoved = "moved"

// Failed reports whether o is a failure. It is false for nil.
func (o *Origin) Failed() bool { return o != nil && o.Reason != ReasonMoved }

// The values of body_encoding.
const (
	BodyText   = "text"
	BodyBase64 = "base64"
	BodyBinary = "binary" // msgpack only
)

// wireMessage is a Message on the wire: a Body of bytes is base64 in JSON and binary in msgpack.
type wireMessage[Body string | []byte] struct {
	Checksum     string         `json:"checksum,omitempty" help:"Identifies the message in first and checksums."`
	Exchange     string         `json:"exchange"`
	RoutingKey   string         `json:"routing_key"`
	Redelivered  bool           `json:"redelivered"`
	Properties   wireProperties `json:"properties"`
	Headers      Headers        `json:"headers"`
	Types        wireTypes      `json:"types,omitempty" help:"By JSON Pointer, the AMQP type of each value whose plain form does not tell it."`
	Body         Body           `json:"body"`
	BodyEncoding string         `json:"body_encoding" help:"text or base64; binary with msgpack."`
	Size         int            `json:"size" help:"Bytes in the whole body."`
	Truncated    bool           `json:"truncated" help:"Only the start of the body is here."`
	Origin       *Origin        `json:"origin,omitempty"`
	AMQP10       *AMQP10        `json:"amqp10,omitempty" help:"The parts that only AMQP 1.0 has."`
	Decoded      *Decoded       `json:"decoded,omitempty" help:"In a list: the body as text, unless it is stored as that text."`
	DecodeError  string         `json:"decode_error,omitempty" help:"In a list: why the body cannot be read as it is labelled."`
	Requeue      string         `json:"requeue,omitempty" help:"In an export: ok, or the reason for which a requeue would skip the message."`
}

func toWire[Body string | []byte](m *Message, body Body, encoding string) *wireMessage[Body] {
	wire := &wireMessage[Body]{
		Checksum: m.Checksum, Exchange: m.Exchange, RoutingKey: m.RoutingKey, Redelivered: m.Redelivered,
		Properties: m.Properties.toWire(), Types: wireTypes{}, Body: body, BodyEncoding: encoding,
		Size: m.Size, Truncated: m.Truncated, AMQP10: m.AMQP10, Decoded: m.Decoded, DecodeError: m.DecodeError, Requeue: m.Requeue,
	}
	wire.Headers = wire.Types.plainTable(newPointer("/headers"), m.Headers)
	for _, field := range wire.texts() {
		*field.text = wire.Types.plainText(field.pointer, *field.text)
	}
	if m.Origin != nil {
		origin := *m.Origin
		for _, text := range []*string{&origin.Queue, &origin.Exchange, &origin.RoutingKey, &origin.Reason, &origin.Error, &origin.Elsewhere} {
			*text = strings.ToValidUTF8(*text, "\uFFFD")
		}
		wire.Origin = &origin
	}
	return wire
}

type textField struct {
	pointer string
	text    *string
}

// texts lists the short strings, which AMQP lets hold any bytes.
func (wire *wireMessage[Body]) texts() [11]textField {
	p := &wire.Properties
	return [...]textField{
		{"/exchange", &wire.Exchange}, {"/routing_key", &wire.RoutingKey},
		{"/properties/content_type", &p.ContentType}, {"/properties/content_encoding", &p.ContentEncoding},
		{"/properties/correlation_id", &p.CorrelationID}, {"/properties/reply_to", &p.ReplyTo},
		{"/properties/expiration", &p.Expiration}, {"/properties/message_id", &p.MessageID},
		{"/properties/type", &p.Type}, {"/properties/user_id", &p.UserID}, {"/properties/app_id", &p.AppID},
	}
}

// restore gives m the body's bytes and the headers' types.
func (wire *wireMessage[Body]) restore(m *Message) error {
	for _, field := range wire.texts() {
		if *field.text != "" && wire.Types[field.pointer] == typeBinaryString {
			raw, err := fromBase64(field.pointer, *field.text)
			if err != nil {
				return err
			}
			*field.text = string(raw)
		}
	}
	headers, err := wire.Types.typedTable(newPointer("/headers"), wire.Headers)
	if err != nil {
		return err
	}
	body, err := decodeBody(wire.Body, wire.BodyEncoding)
	*m = Message{
		Checksum: wire.Checksum, Exchange: wire.Exchange, RoutingKey: wire.RoutingKey, Redelivered: wire.Redelivered,
		Properties: wire.Properties.restore(), Headers: headers, Body: body,
		Size: wire.Size, Truncated: wire.Truncated, Origin: wire.Origin, AMQP10: wire.AMQP10, Decoded: wire.Decoded, DecodeError: wire.DecodeError,
		Requeue: wire.Requeue,
	}
	return err
}

func decodeBody[Body string | []byte](body Body, encoding string) ([]byte, error) {
	switch strings.ToLower(strings.TrimSpace(encoding)) {
	case "", BodyText, BodyBinary:
		return []byte(body), nil
	case BodyBase64:
		return fromBase64("body", body)
	}
	return nil, Errorf(CodeBadRequest, "body_encoding must be %q or %q", BodyText, BodyBase64)
}

// MarshalJSON gives the body as text if it is that, and else as base64.
func (m Message) MarshalJSON() ([]byte, error) { return JSON.Marshal(&m) }

// UnmarshalJSON restores the body's bytes and the headers' types.
func (m *Message) UnmarshalJSON(data []byte) error { return JSON.Unmarshal(data, m) }

// EncodeMsgpack gives the body as binary.
func (m Message) EncodeMsgpack(enc *msgpack.Encoder) error {
	if m.Body == nil {
		m.Body = []byte{}
	}
	return enc.Encode(*toWire(&m, m.Body, BodyBinary)) // given a pointer, the library copies each omitempty field
}

// DecodeMsgpack restores the headers' types.
func (m *Message) DecodeMsgpack(dec *msgpack.Decoder) error {
	var wire wireMessage[[]byte]
	if err := dec.Decode(&wire); err != nil {
		return err
	}
	return wire.restore(m)
}
