package protocol

import (
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// EncodedSize is at least the bytes that m takes in either encoding, so that a reply can be filled without encoding it twice.
func (m *Message) EncodedSize() int {
	const fixed = 1024 // field names, numbers, times and the types of the properties
	p := &m.Properties
	size, _ := bodySize(m.Body)
	size += fixed + fieldSize(m.Headers, len("/headers")) + m.AMQP10.encodedSize()
	texts := []string{
		m.Exchange, m.RoutingKey, p.ContentType, p.ContentEncoding, p.CorrelationID, p.ReplyTo, p.Expiration,
		p.MessageID, p.Type, p.UserID, p.AppID,
	}
	if o := m.Origin; o != nil {
		texts = append(texts, o.Queue, o.Exchange, o.RoutingKey, o.Reason, o.Error, o.Convention, o.Elsewhere)
	}
	if d := m.Decoded; d != nil {
		const framing = 256 // field names and the steps in via
		size += framing + escapedSize(d.Text)
	}
	if m.DecodeError != "" {
		texts = append(texts, m.DecodeError)
	}
	for _, text := range texts {
		size += 3 * escapedSize(text) // an invalid byte becomes three
	}
	return size
}

// fieldSize covers a header value and its entry in types, whose pointer is that long.
func fieldSize(value any, pointer int) int {
	const punctuation, typeEntry, longestNumber = 8, 24, 40
	size := punctuation
	switch v := value.(type) {
	case amqp.Table:
		for key, item := range v {
			keySize := 2*escapedSize(key) + 4
			size += keySize + fieldSize(item, pointer+keySize)
			if !utf8.ValidString(key) {
				size += pointer + keySize + typeEntry
			}
		}
	case []any:
		for _, item := range v {
			size += fieldSize(item, pointer+len("/8191"))
		}
	case string:
		size += escapedSize(v)
		if !utf8.ValidString(v) {
			size += len(v)/3 + pointer + typeEntry
		}
	case []byte:
		size += len(v)/3*4 + pointer + typeEntry
	case amqp.Decimal:
		size += int(v.Scale) + longestNumber + pointer + typeEntry
	default:
		size += longestNumber + pointer + typeEntry
	}
	return size
}

// escapeCost is the most bytes that JSON adds for each byte of a text.
var escapeCost = func() (cost [256]uint8) {
	for b, letter := range escapeLetter {
		if letter != 0 {
			cost[b] = 1
		} else if b < ' ' {
			cost[b] = uint8(len(`\u0000`)) - 1
		}
	}
	cost[0xa8], cost[0xa9] = 3, 3 // the last bytes of U+2028 and U+2029
	return cost
}()

func escapedSize[Text string | []byte](text Text) int {
	size := len(text)
	for i := range len(text) {
		size += int(escapeCost[text[i]])
	}
	return size
}
