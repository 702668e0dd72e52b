package protocol

import "strings"

// AMQP10 is what an AMQP 1.0 message has beside its 0-9-1 view. Publishing needs only Sections; the rest is for reading.
type AMQP10 struct {
	Sections Binary `json:"sections,omitempty" help:"The encoded annotations, bare message and footer, without the bytes that are in body."`
	Checksum string `json:"checksum,omitempty" help:"Like the message's checksum, but it also covers these parts."`

	To                 string  `json:"to,omitempty"`
	Subject            string  `json:"subject,omitempty"`
	ReplyTo            string  `json:"reply_to,omitempty"`
	MessageID          string  `json:"message_id,omitempty" help:"A binary one is in hex."`
	MessageIDType      string  `json:"message_id_type,omitempty" help:"string, uuid, ulong or binary."`
	CorrelationID      string  `json:"correlation_id,omitempty"`
	CorrelationIDType  string  `json:"correlation_id_type,omitempty"`
	CreationTime       *Time   `json:"creation_time,omitempty"`
	AbsoluteExpiryTime *Time   `json:"absolute_expiry_time,omitempty"`
	GroupID            string  `json:"group_id,omitempty"`
	GroupSequence      *uint32 `json:"group_sequence,omitempty"`
	ReplyToGroupID     string  `json:"reply_to_group_id,omitempty"`
	BodyType           string  `json:"body_type,omitempty" help:"data, value or sequence."`

	ApplicationProperties map[string]string `json:"application_properties,omitempty" help:"As text. headers has them with their types."`
	Footer                map[string]string `json:"footer,omitempty" help:"As text."`
}

// Binary is bytes that JSON gives in base64.
type Binary []byte

// encodedSize is at least the bytes that a takes in either encoding.
func (a *AMQP10) encodedSize() int {
	if a == nil {
		return 0
	}
	const fixed, punctuation = 512, 8
	size := fixed + len(a.Sections)/3*4
	for _, text := range [...]string{a.To, a.Subject, a.ReplyTo, a.MessageID, a.CorrelationID, a.GroupID, a.ReplyToGroupID} {
		size += escapedSize(text)
	}
	for _, entries := range [...]map[string]string{a.ApplicationProperties, a.Footer} {
		for name, text := range entries {
			size += escapedSize(name) + escapedSize(text) + punctuation
		}
	}
	return size
}

// The values of the parameter protocol.
const (
	ProtocolAuto    = "auto"
	ProtocolAMQP091 = "amqp-0-9-1"
	ProtocolAMQP10  = "amqp-1.0"
)

// ParseProtocol gives one of those values, and ProtocolAuto for none.
func ParseProtocol(given string) (string, error) {
	switch name := strings.ToLower(strings.TrimSpace(given)); name {
	case "":
		return ProtocolAuto, nil
	case ProtocolAuto, ProtocolAMQP091, ProtocolAMQP10:
		return name, nil
	}
	return "", mustBe("protocol", `"auto", "amqp-0-9-1" or "amqp-1.0"`)
}

// ExactChecksum is the checksum that tells m from every message which differs from it.
func (m *Message) ExactChecksum() string {
	if m.AMQP10 != nil && m.AMQP10.Checksum != "" {
		return m.AMQP10.Checksum
	}
	return m.Checksum
}
