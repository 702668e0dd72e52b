package amqp10

import (
	"encoding/hex"
	"fmt"
	"hash"
	"strings"
	"time"

	"github.com/warrener/warrener/protocol"
)

// Describe gives the envelope as callers see it. body is that of the view.
func (e Envelope) Describe(body []byte) *protocol.AMQP10 {
	s := split(e)
	properties := s.properties.fields(propertyFields)
	text := func(position int) string { return readable(properties[position]) }
	described := &protocol.AMQP10{
		Sections: protocol.Binary(e), BodyType: "data",
		To: text(propertyTo), Subject: text(propertySubject), ReplyTo: text(propertyReplyTo),
		GroupID: text(propertyGroupID), ReplyToGroupID: text(propertyReplyToGroupID),
		MessageID: text(propertyMessageID), MessageIDType: idType(properties[propertyMessageID]),
		CorrelationID: text(propertyCorrelationID), CorrelationIDType: idType(properties[propertyCorrelationID]),
		CreationTime: instant(properties[propertyCreationTime]), AbsoluteExpiryTime: instant(properties[propertyAbsoluteExpiry]),
		ApplicationProperties: readableMap(s.application.value),
	}
	if sequence := properties[propertyGroupSequence]; sequence.kind() != codeNull {
		described.GroupSequence = new(uint32(sequence.bits()))
	}
	if s.data == nil {
		described.BodyType, s.footer = describeOtherBody(body)
	}
	described.Footer = readableMap(s.footer.value)
	return described
}

func describeOtherBody(body []byte) (bodyType string, footer section) {
	bodyType = "value"
	for whole, rest := cut(body); whole != nil; whole, rest = cut(rest) {
		switch code, length := describes(whole); code {
		case sectionSequence:
			bodyType = "sequence"
		case sectionFooter:
			footer.value = whole[length:]
		}
	}
	return bodyType, footer
}

// WriteIdentity hashes the bare message and the footer, as far as the envelope has them.
// It leaves out the user, which a copy may have to move into an annotation.
func (e Envelope) WriteIdentity(h hash.Hash) {
	s := split(e)
	properties := s.properties.fields(propertyFields)
	properties[propertyUserID] = nil
	var parts compound
	parts.add(properties...)
	parts.add(s.application.value, s.footer.value)
	h.Write(parts.encoded)
}

func idType(id value) string {
	switch id.kind() {
	case codeNull:
		return ""
	case codeUUID:
		return "uuid"
	case codeBinary:
		return "binary"
	case codeUlong0, codeSmallUlong, codeUlong:
		return "ulong"
	}
	return "string"
}

func instant(v value) *protocol.Time {
	if v.kind() != codeTimestamp {
		return nil
	}
	return protocol.At(time.UnixMilli(int64(v.bits())))
}

// readable is a value as text for people. One that has no better form is its encoding in hex.
func readable(v value) string {
	switch field, shown := v.field(1); {
	case v.kind() == codeNull:
		return ""
	case idType(v) == "ulong":
		return idAsText(v)
	case v.kind() == codeTimestamp:
		return time.UnixMilli(int64(v.bits())).UTC().Format(time.RFC3339Nano)
	case v.kind() == codeBinary:
		return hex.EncodeToString(v.content())
	case shown:
		return strings.ToValidUTF8(fmt.Sprint(field), "\uFFFD")
	}
	return hex.EncodeToString(v)
}

func readableMap(v value) (entries map[string]string) {
	v.pairs(func(key, item value) {
		if entries == nil {
			entries = map[string]string{}
		}
		entries[readable(key)] = readable(item)
	})
	return entries
}
