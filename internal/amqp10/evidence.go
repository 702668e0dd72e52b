package amqp10

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Neither protocol says which one published a message. This file reads what the two views do give away.

// mqttExchange is where RabbitMQ publishes MQTT messages unless it is told otherwise.
const mqttExchange = "amq.topic"

// needsAMQP10 reports whether the message has a part that RabbitMQ would not have made of a message from another protocol.
// It must never be true for such a message, since that may have headers which AMQP 1.0 does not show.
func (s *sections) needsAMQP10(properties []value, view *amqp.Delivery, broker Version) bool {
	if len(s.data) != 1 || s.footer.value != nil {
		return true
	}
	// Up to this version, RabbitMQ is known to use the short form wherever it fits. Most clients never use it.
	if !broker.AtLeast(4, 4) && (s.properties.isNeedlesslyWide() || s.application.isNeedlesslyWide()) {
		return true
	}
	fromMQTT := (view.Exchange == mqttExchange || view.Headers["x-first-death-exchange"] == mqttExchange) &&
		properties[propertyMessageID].kind() == codeNull && properties[propertyCreationTime].kind() == codeNull
	for position, property := range properties {
		if property.kind() != codeNull && !couldBeConvertedProperty(position, property, fromMQTT, broker) {
			return true
		}
	}
	needs := false
	s.application.pairs(func(key, item value) {
		name, _, shown := applicationAsHeader(key, item)
		isNested := item.kind() >= codeList || item.kind() == codeList0
		needs = needs || !shown || strings.HasPrefix(name, "x-") || isNested || !item.couldBeConverted(1)
	})
	s.annotations.pairs(func(key, item value) {
		name := key.text()
		isBrokers := name == deathsAnnotation || name == receivedAnnotation
		needs = needs || !isBrokers && (!strings.HasPrefix(name, "x-") || !item.couldBeConverted(1))
	})
	return needs
}

// mayBreakAMQP091 errs towards true: RabbitMQ converts some of the nested values that this does not expect it to.
func (s *sections) mayBreakAMQP091() bool {
	code, _ := describes(s.otherBody)
	breaks := s.data == nil && code != sectionValue && code != sectionSequence
	inspect := func(key, item value) {
		kind := item.kind()
		breaks = breaks || kind == codeUUID || kind == codeChar || kind == codeDescribed ||
			kind >= codeList && key.text() != deathsAnnotation && !item.couldBeConverted(1)
	}
	s.annotations.pairs(inspect)
	s.application.pairs(inspect)
	s.footer.pairs(func(key, _ value) {
		breaks = breaks || key.kind() != codeSymbol || !strings.HasPrefix(key.text(), "x-")
	})
	return breaks
}

func (v value) isNeedlesslyWide() bool { return v.lengthWidth() > 1 && len(v.content()) < 250 }

func couldBeConvertedProperty(position int, property value, fromMQTT bool, broker Version) bool {
	switch position {
	case propertyUserID, propertyContentType, propertyContentEncoding, propertyGroupID:
		return len(property.content()) <= maxShortString
	case propertyMessageID, propertyCorrelationID:
		isShortText := property.kind() == codeString && len(property.content()) <= maxShortString && !looksLikeUUID(property.text())
		return isShortText || property.kind() == codeUUID || fromMQTT && property.kind() == codeBinary
	case propertyReplyTo:
		return !broker.AtLeast(4, 2) || strings.HasPrefix(property.text(), queuePrefix) ||
			fromMQTT && strings.HasPrefix(property.text(), "/exchanges/"+mqttExchange+"/")
	case propertyCreationTime:
		return property.couldBeConverted(1)
	}
	return false
}

// couldBeConverted reports whether the value is of a kind that RabbitMQ makes of a 0-9-1 header.
func (v value) couldBeConverted(depth int) bool {
	switch v.kind() {
	case codeTimestamp:
		return int64(v.bits())%1000 == 0
	case codeList, codeMap:
		if depth > maxDepth {
			return true
		}
		for i, item := range v.items() {
			isKey := v.kind() == codeMap && i%2 == 0
			if isKey && item.kind() != codeSymbol || !isKey && !item.couldBeConverted(depth+1) {
				return false
			}
		}
		return true
	case codeSymbol, codeUlong0, codeSmallUlong, codeUlong, codeUUID, codeChar, codeArray:
		return false
	}
	_, shown := v.field(depth)
	return shown
}

func isPlainText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

func looksLikeUUID(id string) bool {
	return len(id) == len(uuidPrefix)+36 && strings.HasPrefix(id, uuidPrefix)
}

// LooksConverted reports whether a message that was read over 0-9-1 bears a trace of a conversion from AMQP 1.0.
// Many 1.0 messages bear none, and a 0-9-1 publisher can send any of them.
func LooksConverted(d *amqp.Delivery) bool {
	_, binaryID := d.Headers[messageIDHeader].([]byte)
	_, binaryCorrelation := d.Headers[correlationIDHeader].([]byte)
	return d.Type == EncodedBodyType || binaryID || binaryCorrelation || looksLikeUUID(d.MessageId) || looksLikeUUID(d.CorrelationId) ||
		strings.HasPrefix(d.ReplyTo, "/exchanges/") || d.Headers["x-opt-jms-msg-type"] != nil
}

// FailsToConvert reports whether a message that was read over 0-9-1 would make RabbitMQ end the AMQP 1.0 session that reads it.
func FailsToConvert(d *amqp.Delivery) bool {
	if code, _ := describes(d.Body); d.Type == EncodedBodyType && code == 0 || isFalseUUID(d.MessageId) || isFalseUUID(d.CorrelationId) {
		return true
	}
	for name, field := range d.Headers {
		if _, decimal := field.(amqp.Decimal); decimal || strings.HasPrefix(name, "x-") && holdsDecimal(field) {
			return true
		}
	}
	return false
}

func isFalseUUID(id string) bool {
	if !looksLikeUUID(id) {
		return false
	}
	digits, err := hex.DecodeString(strings.ReplaceAll(id[len(uuidPrefix):], "-", ""))
	return err != nil || len(digits) != 16
}

func holdsDecimal(field any) bool {
	switch v := field.(type) {
	case amqp.Decimal:
		return true
	case []any:
		return slices.ContainsFunc(v, holdsDecimal)
	case amqp.Table:
		for _, item := range v {
			if holdsDecimal(item) {
				return true
			}
		}
	}
	return false
}
