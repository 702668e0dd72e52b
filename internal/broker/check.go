package broker

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/protocol"
)

// Message is a publishing with its address.
type Message struct {
	Exchange string
	Key      string
	amqp.Publishing
}

const (
	// frameReserve covers the frame's fixed fields and the headers that the broker adds on delivery.
	frameReserve = 256
	// maxTTL is the broker's limit of ten years, in milliseconds.
	maxTTL = 315_360_000_000
)

// Check says why publishing m on c would close the channel or the connection.
// The error names no value from the message.
func (c *Conn) Check(m *Message) error {
	if len(m.Exchange) > protocol.MaxName || len(m.Key) > protocol.MaxName {
		return fmt.Errorf("the exchange or routing key is longer than %d bytes", protocol.MaxName)
	}
	if m.ReplyTo == "amq.rabbitmq.reply-to" {
		return errors.New("reply_to is the direct reply-to queue, which only a channel that consumes from it may give")
	}
	if m.Expiration != "" {
		if ttl, err := strconv.ParseUint(m.Expiration, 10, 64); err != nil || ttl > maxTTL {
			return errors.New("expiration is not a whole number of milliseconds, up to ten years")
		}
	}
	size, err := m.metadataSize()
	if err != nil {
		return err
	}
	if envelope := m.envelope(); envelope != nil {
		if !c.AtLeast(4, 0) {
			return errors.New(errNoAMQP10.Message)
		}
		return envelope.Check(&m.Publishing)
	}
	size += frameReserve
	if size > c.Config.FrameSize {
		return fmt.Errorf("headers and properties need %d bytes; a frame holds %d", size, c.Config.FrameSize)
	}
	return nil
}

// MetadataSize is at least the bytes of the headers and properties of a message that has passed Check.
func (m *Message) MetadataSize() int {
	size, _ := m.metadataSize()
	return size
}

func (m *Message) metadataSize() (int, error) {
	const numbers = 12 // flags, delivery mode, priority and timestamp
	size, err := fieldSize(m.Headers, 0)
	for _, text := range [...]string{
		m.ContentType, m.ContentEncoding, m.CorrelationId, m.ReplyTo, m.Expiration, m.MessageId, m.Type, m.UserId, m.AppId,
	} {
		size += 1 + len(text)
		if len(text) > protocol.MaxName {
			err = fmt.Errorf("a property is longer than %d bytes", protocol.MaxName)
		}
	}
	return size + numbers, err
}

// fieldSize is at least the bytes that value takes in a table, with its type tag.
func fieldSize(value any, depth int) (int, error) {
	const prefix = 5
	switch v := value.(type) {
	case string:
		return prefix + len(v), nil
	case amqp10.Envelope:
		return len(v), nil
	case []byte:
		if !bytes.HasPrefix(v, []byte(opaquePrefix)) {
			return prefix + len(v), nil
		}
		return len(v) - len(opaquePrefix), checkOpaque(v, isValidOpaque)
	case amqp.Table:
		size, err := prefix, checkContainer(len(v), depth)
		for key, item := range v {
			if len(key) > protocol.MaxName {
				err = fmt.Errorf("a header's name is longer than %d bytes", protocol.MaxName)
			}
			if err != nil {
				break
			}
			var itemSize int
			if surplus, ok := item.([]byte); ok && depth == 0 && key == surplusHeader {
				itemSize, err = len(surplus), checkOpaque(surplus, isValidSurplus)
			} else {
				itemSize, err = fieldSize(item, depth+1)
			}
			size += 1 + len(key) + itemSize
		}
		return size, err
	case []any:
		size, err := prefix, checkContainer(len(v), depth)
		for i := 0; i < len(v) && err == nil; i++ {
			var itemSize int
			itemSize, err = fieldSize(v[i], depth+1)
			size += itemSize
		}
		return size, err
	case float32:
		return 5, checkFinite(float64(v))
	case float64:
		return 9, checkFinite(v)
	case nil, bool, int8, uint8:
		return 2, nil
	case int16, uint16, int32, uint32:
		return 5, nil
	case int64, time.Time, amqp.Decimal:
		return 9, nil
	}
	return 0, fmt.Errorf("a header has the type %T, which AMQP lacks", value)
}

func checkContainer(items, depth int) error {
	if depth > maxTableDepth || items > maxTableItems {
		return fmt.Errorf("a header is nested deeper than %d levels or has more than %d items", maxTableDepth, maxTableItems)
	}
	return nil
}

// checkOpaque does not parse a value that is too large for any frame, since Check refuses that for its size.
func checkOpaque(value []byte, isValid func([]byte) bool) error {
	if len(value) <= maxFrameSize && !isValid(value) {
		return errors.New("a header is marked as raw AMQP, but holds none that RabbitMQ accepts there")
	}
	return nil
}

func checkFinite(number float64) error {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return errors.New("a header is NaN or infinite")
	}
	return nil
}
