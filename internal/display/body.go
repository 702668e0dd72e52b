package display

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/warrener/warrener/protocol"
)

const (
	// dumpBytes and gistBytes are how much of a binary body is shown in full, and on one line.
	dumpBytes = 1 << 10
	gistBytes = 16
	// maxIndentation bounds the levels of indentation for each byte of a body.
	maxIndentation = 4
)

// Body is a message's body laid out for reading. Its text is not yet escaped.
type Body struct {
	// Text is indented if it is JSON, and a hex dump if the body is Binary.
	Text   string
	Binary bool
	// Part says how much of the body Text shows. It is empty if that is all.
	Part string
	// Encoding says what Text was decoded from, or why it could not be. It is empty for a body that is stored as it is shown.
	Encoding string
}

// BodyOf lays out as much of a body as the message holds.
func BodyOf(m protocol.Message) Body {
	if decoded := m.Decoded; decoded != nil {
		body := Body{Text: Indent([]byte(decoded.Text)), Encoding: "decoded from " + strings.Join(decoded.Via, ", ")}
		if decoded.Truncated {
			body.Part = "the first " + Size(len(decoded.Text))
		}
		return body
	}
	shown := m.Body
	body := Body{Binary: !utf8.Valid(shown), Encoding: m.DecodeError}
	if body.Binary {
		shown = shown[:min(len(shown), dumpBytes)]
		body.Text = hex.Dump(shown)
	} else {
		body.Text = Indent(shown)
	}
	if len(shown) < m.Size {
		body.Part = fmt.Sprintf("the first %s of %s", Size(len(shown)), Size(m.Size))
	}
	return body
}

// BodyGist is the body for a single line, which the caller cuts to its width.
func BodyGist(m protocol.Message) string {
	if m.Decoded != nil {
		m.Body, m.Size = []byte(m.Decoded.Text), len(m.Decoded.Text)
	}
	var compact bytes.Buffer
	switch {
	case m.Size == 0:
		return "(empty)"
	case !utf8.Valid(m.Body):
		return fmt.Sprintf("(binary, %s) % x …", Size(m.Size), m.Body[:min(len(m.Body), gistBytes)])
	case json.Compact(&compact, m.Body) == nil:
		return compact.String()
	}
	return string(m.Body)
}

// Indent indents JSON without decoding it, so numbers and the order of keys
// stay as they were. Anything else comes back as it is.
func Indent(text []byte) string {
	var indented bytes.Buffer
	if !worthIndenting(text) || json.Indent(&indented, text, "", "  ") != nil {
		return string(text)
	}
	return strings.TrimSpace(indented.String())
}

// worthIndenting refuses JSON so deeply nested that a few kilobytes would grow to many megabytes.
func worthIndenting(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for depth, budget := 0, maxIndentation*len(text); budget >= 0; budget -= depth {
		switch token, err := decoder.Token(); {
		case err != nil:
			return true
		case token == json.Delim('{'), token == json.Delim('['):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		}
	}
	return false
}
