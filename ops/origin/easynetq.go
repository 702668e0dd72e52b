package origin

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// easyNetQ publishes a new message, whose JSON body holds the one that failed.
type easyNetQ struct{}

type easyNetQError struct {
	Queue, Exception, DateTime string
	Exchange, RoutingKey       *string
	Message                    *string
	BasicProperties            struct {
		wrappedProperties
		Timestamp int64
	}
}

func (easyNetQ) name() string { return "easynetq" }

func (easyNetQ) recognises(e evidence) bool {
	assembly, ok := strings.CutPrefix(e.Type, "EasyNetQ.SystemMessages.Error")
	return ok && (assembly == "" || assembly[0] == ',' || assembly[0] == ':')
}

func (easyNetQ) failure(e evidence) *failure {
	envelope, ok := decodeEnvelope[easyNetQError](e.Body)
	if !ok {
		return nil
	}
	f := &failure{
		queue: name(envelope.Queue), error: envelope.Exception, wraps: true,
		time: moment(envelope.DateTime, time.RFC3339, zonelessTime),
	}
	if envelope.Exchange != nil && envelope.RoutingKey != nil {
		f.exchange, f.key, f.routed = route(*envelope.Exchange, *envelope.RoutingKey)
	}
	if f.routed {
		headers, _ := easyNetQHeaders(envelope.BasicProperties.Headers)
		f.seeThroughRequeue(wrapped(headers), "")
	}
	return f
}

func (easyNetQ) reset(delivery *amqp.Delivery, out *amqp.Publishing) refusal {
	envelope, ok := decodeEnvelope[easyNetQError](delivery.Body)
	properties := envelope.BasicProperties
	headers, readable := easyNetQHeaders(properties.Headers)
	if !ok || !readable || envelope.Message == nil {
		return refusal{skip: SkipUnreadableEnvelope}
	}
	body, skip := easyNetQBody(*envelope.Message, properties.Type != "")
	if skip != "" {
		return refusal{skip: skip}
	}
	var timestamp time.Time
	if properties.Timestamp != 0 {
		timestamp = time.Unix(properties.Timestamp, 0)
	}
	unwrap(out, properties.wrappedProperties, headers, timestamp, body)
	return refusal{}
}

// easyNetQBody undoes either error serialiser, UTF-8 or base64, though the
// envelope does not say which it was. A typed message is a JSON object by default.
func easyNetQBody(message string, typed bool) (body []byte, skip string) {
	if decoded, err := base64.StdEncoding.DecodeString(message); err == nil && len(decoded) > 0 {
		if typed && decoded[0] == '{' && json.Valid(decoded) {
			return decoded, ""
		}
		return nil, SkipAmbiguousBody
	}
	body = []byte(message)
	if strings.ContainsRune(message, utf8.RuneError) && !json.Valid(body) {
		return nil, SkipDamagedBody // binary, which the UTF-8 serialiser replaced
	}
	return body, ""
}
