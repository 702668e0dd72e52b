package message

import (
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// SetAside readies the copy for a queue that dead-letters it back after the given time.
// What dead-lettering would overwrite goes into protocol.HeaderAside.
func (c *Copy) SetAside(queue string, stay time.Duration) {
	hidden := amqp.Table{}
	for _, name := range origin.DeadLetterHeaders {
		if value, found := c.Headers[name]; found {
			hidden[name] = value
			delete(c.Headers, name)
		}
	}
	c.Headers[protocol.HeaderAside] = amqp.Table{"queue": queue, "expiration": c.Expiration, "headers": hidden}
	c.Expiration = strconv.FormatInt(stay.Milliseconds(), 10)
}

// WasAsideIn reports whether the message is in that queue, or has just been dead-lettered from it.
func (m *Message) WasAsideIn(queue string) bool { return m.aside == queue }

// undoSetAside leaves alone a message that has failed somewhere since, because its newer history counts.
func (m *Message) undoSetAside() {
	record, found := m.Headers[protocol.HeaderAside].(amqp.Table)
	if !found {
		return
	}
	queue, _ := record["queue"].(string)
	if diedIn, _ := m.NewestDeath()["queue"].(string); queue == "" || queue != m.Queue && queue != diedIn {
		return
	}
	// Any publisher can write such a record, so no other header comes out of it: a BCC would send a copy to further queues.
	hidden, _ := record["headers"].(amqp.Table)
	for _, name := range origin.DeadLetterHeaders {
		delete(m.Headers, name)
		if value, found := hidden[name]; found {
			m.Headers[name] = value
		}
	}
	delete(m.Headers, protocol.HeaderAside)
	m.aside = queue
	m.Expiration, _ = record["expiration"].(string)
}

// NewestDeath is the first entry of x-death, or nil.
func (m *Message) NewestDeath() amqp.Table {
	deaths, _ := m.Headers["x-death"].([]any)
	if len(deaths) == 0 {
		return nil
	}
	newest, _ := deaths[0].(amqp.Table)
	return newest
}
