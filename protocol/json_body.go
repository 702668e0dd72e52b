package protocol

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Bodies are most of an export's bytes, and the JSON library copies each and then quotes it a byte at a time.
// So the library writes the rest of an exported message, and this file adds the body, eight bytes at a time.

// withoutBody hides two fields of a message.
type withoutBody struct {
	*wireMessage[string]
	Body         string `json:"body,omitempty"`
	BodyEncoding string `json:"body_encoding,omitempty"`
}

// AppendJSON adds to out what MarshalJSON gives, but with the body last.
func (m *Message) AppendJSON(out *bytes.Buffer) error {
	if err := jsonv2.MarshalWrite(out, &withoutBody{wireMessage: toWire(m, "", "")}, jsonWriting); err != nil {
		return err
	}
	out.Truncate(out.Len() - len("}"))
	size, isText := bodySize(m.Body)
	out.Grow(size + 64) // the names need some too
	if isText {
		out.WriteString(`,"body_encoding":"` + BodyText + `","body":"`)
		out.Write(appendEscaped(out.AvailableBuffer(), m.Body, size))
	} else {
		out.WriteString(`,"body_encoding":"` + BodyBase64 + `","body":"`)
		out.Write(base64.StdEncoding.AppendEncode(out.AvailableBuffer(), m.Body))
	}
	out.WriteString(`"}`)
	return nil
}

func (p Page) appendJSON(out *bytes.Buffer) error {
	out.WriteString(`{"messages":[`)
	for i := range p.Messages {
		if i > 0 {
			out.WriteByte(',')
		}
		if err := p.Messages[i].AppendJSON(out); err != nil {
			return err
		}
	}
	out.WriteString("]}")
	return nil
}

// bodySize is at least the bytes that a body takes in JSON. One that is full
// of control characters is no text, valid or not, since it would grow sixfold.
func bodySize(body []byte) (size int, isText bool) {
	inBase64 := base64.StdEncoding.EncodedLen(len(body))
	if !utf8.Valid(body) {
		return inBase64, false
	}
	rest := body
	for ; len(rest) >= 8; rest = rest[8:] {
		if word := binary.LittleEndian.Uint64(rest); controls(word)|word&highBits == 0 {
			size += 8 + bits.OnesCount64(quotesAndBackslashes(word))
		} else {
			size += escapedSize(rest[:8])
		}
	}
	size += escapedSize(rest)
	if size > 2*len(body)+1024 {
		return inBase64, false
	}
	return size, true
}

// appendEscaped adds what stands between the quotes of a JSON string. That takes at most size bytes.
func appendEscaped(out, text []byte, size int) []byte {
	end := len(out)
	out = slices.Grow(out, size)[:end+size]
	for len(text) > 0 {
		if len(text) >= 8 {
			word := binary.LittleEndian.Uint64(text)
			binary.LittleEndian.PutUint64(out[end:], word)
			special := controls(word) | quotesAndBackslashes(word)
			if special == 0 {
				text, end = text[8:], end+8
				continue
			}
			plain := bits.TrailingZeros64(special) / 8
			text, end = text[plain:], end+plain
		}
		const hex = "0123456789abcdef"
		switch char := text[0]; {
		case escapeLetter[char] != 0:
			out[end], out[end+1] = '\\', escapeLetter[char]
			end += 2
		case char < ' ':
			end += copy(out[end:], []byte{'\\', 'u', '0', '0', hex[char>>4], hex[char&15]})
		default:
			out[end] = char
			end++
		}
		text = text[1:]
	}
	return out[:end]
}

// escapeLetter is what follows the backslash, for the bytes that have a short escape.
var escapeLetter = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

// appendUnquoted adds the text of a JSON string that is known to be valid. A body
// that is JSON itself has an escaped quote every few bytes, which the library is slow to undo.
func appendUnquoted(out, quoted []byte) []byte {
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return append(out, text...)
	}
	end := len(out)
	out = slices.Grow(out, len(text))[:end+len(text)]
	for len(text) > 0 {
		if len(text) >= 8 {
			word := binary.LittleEndian.Uint64(text)
			binary.LittleEndian.PutUint64(out[end:], word)
			plain := bits.TrailingZeros64(zeros(word^('\\'*eachByte))) / 8
			text, end = text[plain:], end+plain
			if plain == 8 {
				continue
			}
		}
		switch {
		case text[0] != '\\':
			out[end], text = text[0], text[1:]
		case escapedByte[text[1]] != 0:
			out[end], text = escapedByte[text[1]], text[2:]
		default: // The library knows the rarer escapes, and takes over from the first of them.
			out, _ = jsontext.AppendUnquote(out[:end], slices.Concat([]byte{'"'}, text, []byte{'"'}))
			return out
		}
		end++
	}
	return out[:end]
}

// escapedByte is the reverse of escapeLetter.
var escapedByte = [256]byte{'"': '"', '\\': '\\', 'n': '\n', 'r': '\r', 't': '\t'}

// The functions below take eight bytes as one word, and set the high bit in each byte that they find.
const eachByte, highBits = 0x0101010101010101, 0x8080808080808080

func controls(word uint64) uint64 { return zeros(word & (0xe0 * eachByte)) }

func quotesAndBackslashes(word uint64) uint64 {
	return zeros(word^('"'*eachByte)) | zeros(word^('\\'*eachByte))
}

func zeros(word uint64) uint64 { return ^((word&^highBits + 0x7f*eachByte) | word) & highBits }
