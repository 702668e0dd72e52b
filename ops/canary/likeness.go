package canary

import (
	"bytes"
	"crypto/sha256"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/message"
)

// trait is something that a message keeps when a framework publishes it anew, without the job's header.
type trait struct{ kind, value string }

func traitsOf(messageID, correlationID string, headers amqp.Table, body []byte) []trait {
	taskID, _ := headers["id"].(string) // Celery's
	var traits []trait
	for _, id := range []trait{{"message_id", messageID}, {"correlation_id", correlationID}, {"id", taskID}} {
		if id.value != "" {
			traits = append(traits, id)
		}
	}
	// An empty body says too little about a message that has an id.
	if len(body) > 0 || len(traits) == 0 {
		sum := sha256.Sum256(body)
		traits = append(traits, trait{"body", string(sum[:])})
	}
	return traits
}

// resembles reports whether m could be a trial copy that was published anew.
func (w *Watch) resembles(m *message.Message) bool {
	if m.Job() != "" {
		return false // Another job made it, or it was rotated.
	}
	for _, t := range traitsOf(m.MessageId, m.CorrelationId, m.Headers, m.Body) {
		if w.traits[t] {
			return true
		}
	}
	return false
}

// mentions finds a job's id also where a framework has wrapped the failed message in a header or a body.
func mentions(m *message.Message, job string) bool {
	for _, value := range m.Headers {
		if text, ok := value.(string); ok && strings.Contains(text, job) {
			return true
		}
	}
	return bytes.Contains(m.Body, []byte(job))
}
