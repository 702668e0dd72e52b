package origin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
)

// sneakers, with its Maxretry handler, keeps the body and routing key and puts
// all else into one JSON header. Before 2019 that JSON was the body.
type sneakers struct{}

const sneakersRecord = "retry_info"

type sneakersError struct {
	Error        string `json:"error"`
	ErrorMessage string `json:"error_message"`
	Attempts     int    `json:"num_attempts"`
	FailedAt     string `json:"failed_at"`
	Payload      []byte `json:"payload"`
	Properties   struct {
		ContentType     string          `json:"content_type"`
		ContentEncoding string          `json:"content_encoding"`
		CorrelationID   string          `json:"correlation_id"`
		ReplyTo         string          `json:"reply_to"`
		MessageID       string          `json:"message_id"`
		Type            string          `json:"type"`
		AppID           string          `json:"app_id"`
		DeliveryMode    uint8           `json:"delivery_mode"`
		Priority        *uint8          `json:"priority"`
		Timestamp       string          `json:"timestamp"`
		Headers         json.RawMessage `json:"headers"`
	} `json:"properties"`
}

func (sneakers) name() string { return "sneakers" }

func (sneakers) recognises(e evidence) bool {
	if record, ok := e.Headers[sneakersRecord]; ok {
		return strings.Contains(text(record), `"num_attempts"`)
	}
	return bytes.HasPrefix(e.Body, []byte(`{"error":`)) && e.queueBefore("-error") != "" &&
		bytes.Contains(e.Body, []byte(`,"num_attempts":`)) && bytes.Contains(e.Body, []byte(`,"payload":"`))
}

// decode gives the newest record, with the original body as its payload.
func (sneakers) decode(delivery *amqp.Delivery) (record sneakersError, headers amqp.Table, ok bool) {
	header, inHeader := delivery.Headers[sneakersRecord]
	if !inHeader {
		record, ok = decodeEnvelope[sneakersError](delivery.Body)
		return record, nil, ok && record.Payload != nil
	}
	encoded := []byte(text(header))
	if trips, _ := decodeEnvelope[[]json.RawMessage](encoded); len(trips) > 0 {
		encoded = trips[0]
	}
	record, ok = decodeEnvelope[sneakersError](encoded)
	headers, readable := wrappedHeaders(record.Properties.Headers)
	record.Payload = delivery.Body
	return record, headers, ok && readable
}

func (s sneakers) failure(e evidence) *failure {
	record, headers, ok := s.decode(e.Delivery)
	if !ok {
		return nil
	}
	// Each retry but the last was a rejection, which names the queue whatever the error queue is called.
	f := lastFailure(history(nil, headers), wrapped(headers), "")
	if record.Attempts < 2 || f.reason != "rejected" {
		f = failure{queue: e.queueBefore("-error")}
		if f.queue != "" && !e.rekeyed() {
			f.exchange, f.key, f.routed = route(f.queue+"-retry-requeue", e.arrival.key)
		}
	}
	f.reason, f.error, f.count, f.wraps = "", cmp.Or(record.ErrorMessage, record.Error), record.Attempts, true
	f.time = moment(record.FailedAt, time.RFC3339)
	return &f
}

func (s sneakers) reset(delivery *amqp.Delivery, out *amqp.Publishing) refusal {
	record, headers, ok := s.decode(delivery)
	if !ok {
		return refusal{skip: SkipUnreadableEnvelope}
	}
	p := record.Properties
	unwrap(out, wrappedProperties{
		ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, CorrelationID: p.CorrelationID, ReplyTo: p.ReplyTo,
		MessageID: p.MessageID, Type: p.Type, AppID: p.AppID, DeliveryMode: p.DeliveryMode, Priority: *cmp.Or(p.Priority, new(uint8)),
	}, headers, moment(p.Timestamp, rubyTime, rubyUTCTime, time.RFC3339), record.Payload)
	delete(out.Headers, sneakersRecord)
	if p.Priority != nil && *p.Priority == 0 {
		broker.ZeroPriority.AddTo(out.Headers)
	}
	return refusal{}
}
