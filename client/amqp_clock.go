package client

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// stamp says when a command is sent and when its call will give up, so that an agent refuses it if it
// is held up on the way. Both are by the agents' clock, which a ping has told before any change is sent.
func (t *amqpTransport) stamp(command *amqp.Publishing, patience time.Duration) {
	command.Timestamp, command.Headers = time.Now(), amqp.Table{}
	if skew := t.skew.Load(); skew != nil {
		command.Timestamp = command.Timestamp.Add(*skew)
		command.Headers[protocol.HeaderValidUntil] = command.Timestamp.Add(patience)
	}
}

// learnClock keeps the largest skew seen, since a reply that was slow to arrive or to be read makes it look smaller.
func (t *amqpTransport) learnClock(replied time.Time) {
	skew := time.Until(replied.Add(time.Second)) // a timestamp is rounded down to a second
	if known := t.skew.Load(); !replied.IsZero() && (known == nil || skew > *known) {
		t.skew.Store(&skew)
	}
}
