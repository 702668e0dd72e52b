package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// messageView is a message laid out for reading.
type messageView struct {
	InStream bool
	protocol.Message
	Change       change // for this message alone
	Shown        display.Body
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
	m := messageView{Message: message, Change: change{location: queue, Checksum: message.ExactChecksum()}, Shown: display.BodyOf(message)}

	// The wire form already has a name for each property and a spelling for each type of header.
	var wire struct{ Properties, Headers, AMQP10 map[string]json.RawMessage }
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
	delete(wire.AMQP10, "sections")
	for _, field := range pairs(wire.AMQP10) {
		field.Name = "amqp10." + field.Name
		m.PropertyList = append(m.PropertyList, field)
	}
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
	if m.Origin != nil && m.Origin.Error != "" {
		return fmt.Sprintf("%.160s", m.Origin.Error)
	}
	return fmt.Sprintf("%.160s", display.BodyGist(m.Message))
}

func pairs(values map[string]json.RawMessage) []pair {
	var list []pair
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var text string
		if value := values[name]; value[0] != '"' || json.Unmarshal(value, &text) != nil {
			text = display.Indent(value)
		}
		list = append(list, pair{name, text})
	}
	return list
}
