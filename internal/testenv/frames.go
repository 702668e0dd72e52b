package testenv

import (
	"encoding/binary"
	"strings"
)

// These functions spell AMQP frames for a Witness, with none of the code under test.

// Long is content after its size in four bytes, as in a long string, an array or a table.
func Long(content string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(content)))) + content
}

// Short is a short string, such as a property or a header's name.
func Short(text string) string { return string([]byte{byte(len(text))}) + text }

// Frame is a whole frame on channel 1.
func Frame(kind byte, payload string) string {
	return string([]byte{kind, 0, 1}) + Long(payload) + "\xce"
}

// ContentHeader is the frame of a message with these property flags, these encoded properties and no body.
func ContentHeader(flags uint16, properties string) string {
	return Frame(2, "\x00\x3c"+strings.Repeat("\x00", 10)+string(binary.BigEndian.AppendUint16(nil, flags))+properties)
}

// Nested is a header's value that is so many tables deep.
func Nested(depth int) string {
	field := "V"
	for range depth {
		field = "F" + Long(Short("d")+field)
	}
	return field
}
