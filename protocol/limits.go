package protocol

import (
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Limits on one command, beside MaxCommandBytes and MaxDepth. They bound the memory that it takes once decoded.
const (
	MaxCommandMessages = 10_000
	// MaxCommandValues counts each name and each value as one, and each object as objectValues more.
	MaxCommandValues = 500_000
	// objectValues is about how many plain values take the memory of the smallest map.
	objectValues = 8
)

var (
	errTooManyMessages = Errorf(CodeTooLarge, "the command has more than %d messages", MaxCommandMessages).
				WithHint("send them in several commands")
	errTooManyValues = Errorf(CodeTooLarge, "the command has more than %d values, where an object counts as %d", MaxCommandValues, 1+objectValues).
				WithHint("send less in each command; one takes at most %d messages", MaxCommandMessages)
)

// extent is how much a body holds, as counted without decoding it.
type extent struct {
	values, objects int
	// messages are the objects in the lists that are parameters.
	messages int
	inList   bool // the parameter being read is a list
}

// messageDepth is where a message stands: in a list, in the object of parameters.
const messageDepth = 3

// open counts a list or an object that begins at depth.
func (e *extent) open(depth int, isObject bool) {
	if depth == messageDepth-1 {
		e.inList = !isObject
	}
	if isObject {
		e.objects++
	}
	if isObject && depth == messageDepth && e.inList {
		e.messages++
	}
}

func (c Codec) measure(data []byte) (extent, error) {
	if c == Msgpack && len(data) > 0 {
		return measureMsgpack(data)
	}
	return measureJSON(data)
}

// CountValues measures a command's body against MaxCommandValues and MaxCommandMessages. It allocates nothing for what it counts.
func (c Codec) CountValues(data []byte) (int, error) {
	size, err := c.measure(data)
	values := size.values + size.objects*objectValues
	switch {
	case size.messages > MaxCommandMessages:
		return 0, errTooManyMessages
	case errors.Is(err, errTooMany) || values > MaxCommandValues:
		return 0, errTooManyValues
	}
	return values, err
}

// CheckCommandSize refuses a body that is too long to be a command.
func CheckCommandSize(data []byte) error {
	if len(data) > MaxCommandBytes {
		return Errorf(CodeTooLarge, "the command is %d bytes long; the limit is %d", len(data), MaxCommandBytes)
	}
	return nil
}

// Values is at least what m counts towards MaxCommandValues, so that a command can be filled without encoding it twice.
func (m *Message) Values() int {
	const fixed = 200 // every field but the headers, with its entry in types
	return fixed + fieldValues(m.Headers)
}

func fieldValues(field any) int {
	values := 6 // the value, its name, and an entry in types for each
	switch container := field.(type) {
	case amqp.Table:
		values += objectValues
		for _, member := range container {
			values += fieldValues(member)
		}
	case []any:
		for _, item := range container {
			values += fieldValues(item)
		}
	}
	return values
}
