package console

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/warrener/warrener/protocol"
)

const (
	// binaryShown is how much of a binary body is dumped.
	binaryShown = 1 << 10
	// maxIndentation bounds the levels of indentation for each byte of a body.
	maxIndentation = 4
)

// messageView is a message laid out for reading.
type messageView struct {
	protocol.Message
	Plan         plan // for this message alone
	Shown        string
	Binary       bool
	Cut          int // how many bytes are shown, if not all
	Deaths       []death
	PropertyList []pair
	HeaderList   []pair
}

type pair struct{ Name, Value string }

// death is an entry of x-death.
type death struct {
	Queue, Reason, Exchange string
	Count                   int64
	Time                    time.Time
	Keys                    []string `json:"routing-keys"`
}

func newMessageView(queue location, message protocol.Message) (messageView, error) {
	m := messageView{Message: message, Plan: plan{location: queue, Checksum: message.Checksum}}
	m.showBody()

	// The wire form already has a name for each property and a spelling for each type of header.
	var wire struct{ Properties, Headers map[string]json.RawMessage }
	message.Body = nil
	encoded, err := message.MarshalJSON()
	if err := cmp.Or(err, json.Unmarshal(encoded, &wire)); err != nil {
		return m, fmt.Errorf("cannot show message %s: %w", message.Checksum, err)
	}
	for _, name := range []string{"x-death", protocol.HeaderOriginalDeath} {
		var deaths []death
		if json.Unmarshal(wire.Headers[name], &deaths) == nil && len(deaths) > 0 { // a malformed one stays among the headers
			m.Deaths = append(m.Deaths, deaths...)
			delete(wire.Headers, name)
		}
	}
	m.PropertyList = slices.Concat(
		[]pair{{"exchange", m.Exchange}, {"routing_key", m.RoutingKey}},
		pairs(wire.Properties), []pair{{"checksum", m.Checksum}})
	m.HeaderList = pairs(wire.Headers)
	return m, nil
}

// When is the time of the failure, or else of the message.
func (m messageView) When() *protocol.Time {
	if m.Origin != nil && m.Origin.Time != nil {
		return m.Origin.Time
	}
	return m.Properties.Timestamp
}

// Gist tells the message from its neighbours in one line.
func (m messageView) Gist() string {
	switch {
	case m.Origin != nil && m.Origin.Error != "":
		return fmt.Sprintf("%.160s", m.Origin.Error)
	case m.Binary:
		return "binary"
	}
	return fmt.Sprintf("%.160s", m.Body)
}

func (m *messageView) showBody() {
	body := m.Body
	if m.Binary = !utf8.Valid(body); m.Binary {
		body = body[:min(len(body), binaryShown)]
		m.Shown = hex.Dump(body)
	} else {
		m.Shown = pretty(body)
	}
	if len(body) < m.Size {
		m.Cut = len(body)
	}
}

func pairs(values map[string]json.RawMessage) []pair {
	var list []pair
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var text string
		if value := values[name]; value[0] != '"' || json.Unmarshal(value, &text) != nil {
			text = pretty(value)
		}
		list = append(list, pair{name, text})
	}
	return list
}

// pretty indents JSON without decoding it, so numbers and the order of keys
// stay as they were. Anything else comes back as it is.
func pretty(text []byte) string {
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
