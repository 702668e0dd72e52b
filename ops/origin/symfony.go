package origin

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// symfony records failures in stamps: headers with its JSON serialiser, part of the body with its default one.
type symfony struct{}

const (
	symfonyStamp      = `X-Message-Stamp-Symfony\Component\Messenger\Stamp\`
	symfonyRedelivery = symfonyStamp + "RedeliveryStamp"
	symfonyError      = symfonyStamp + "ErrorDetailsStamp"
	// symfonyFailed keeps a second failure from the failure transport: the message would be lost.
	symfonyFailed = symfonyStamp + "SentToFailureTransportStamp"
)

var (
	// The serialiser adds slashes, and base64 if the result is not UTF-8.
	phpEnvelope       = []byte(`O:36:\"Symfony\\Component\\Messenger\\Envelope\"`)
	phpEnvelopeBase64 = base64.StdEncoding.AppendEncode(nil, phpEnvelope[:len(phpEnvelope)/3*3])
	phpFailed         = []byte(`\"Symfony\\Component\\Messenger\\Stamp\\SentToFailureTransportStamp\"`)
	phpError          = regexp.MustCompile(`^s:(\d{1,9}):\\"`)
)

type symfonyStampFields struct {
	RetryCount       int
	RedeliveredAt    string
	ExceptionMessage string
}

func (symfony) name() string { return "symfony" }

func (symfony) recognises(delivery *amqp.Delivery, _ string) bool {
	return has(delivery.Headers, symfonyFailed) || has(delivery.Headers, symfonyRedelivery) ||
		bytes.HasPrefix(delivery.Body, phpEnvelope) || bytes.HasPrefix(delivery.Body, phpEnvelopeBase64)
}

func (symfony) failure(delivery *amqp.Delivery, source string) *failure {
	f := &failure{}
	if has(delivery.Headers, symfonyFailed) {
		for _, stamp := range symfonyStamps(delivery.Headers[symfonyError]) {
			f.error = stamp.ExceptionMessage
		}
		for _, stamp := range symfonyStamps(delivery.Headers[symfonyRedelivery]) {
			f.count, f.time = max(f.count, count(stamp.RetryCount)+1), moment(stamp.RedeliveredAt, time.RFC3339)
		}
	} else if envelope := failedPHPEnvelope(delivery.Body); envelope != nil {
		f.error = phpErrorText(envelope)
	} else {
		return nil
	}
	// The stamp names a transport, not a queue, but the sender uses the queue's name as the routing key.
	if delivery.RoutingKey != source && !rekeyed(delivery, source) {
		f.queue = name(delivery.RoutingKey)
	}
	return f
}

func (symfony) reset(delivery *amqp.Delivery, out *amqp.Publishing) refusal {
	remove(out.Headers, symfonyFailed, symfonyRedelivery, symfonyError, symfonyStamp+"DelayStamp")
	if failedPHPEnvelope(delivery.Body) != nil {
		return refusal{skip: SkipPHPSerializer}
	}
	return refusal{}
}

// symfonyStamps are oldest first.
func symfonyStamps(header any) []symfonyStampFields {
	stamps, _ := decodeEnvelope[[]symfonyStampFields]([]byte(text(header)))
	return stamps
}

// failedPHPEnvelope is the serialised envelope in body, if it was sent to a failure transport.
func failedPHPEnvelope(body []byte) []byte {
	if bytes.HasPrefix(body, phpEnvelopeBase64) {
		// What was decoded before an error or the limit will do: the stamps come first.
		body, _ = base64.StdEncoding.AppendDecode(nil, body[:min(len(body), maxEnvelope)])
	}
	if bytes.HasPrefix(body, phpEnvelope) && bytes.Contains(body, phpFailed) {
		return body
	}
	return nil
}

// phpErrorText reads the last ErrorDetailsStamp's message, whose length was counted before slashes were added.
func phpErrorText(envelope []byte) string {
	const property = `ErrorDetailsStamp\0exceptionMessage\";`
	at := bytes.LastIndex(envelope, []byte(property))
	if at < 0 {
		return ""
	}
	rest := envelope[at+len(property):]
	start := phpError.FindSubmatch(rest)
	if start == nil {
		return ""
	}
	length, _ := strconv.Atoi(string(start[1]))
	var message []byte
	for i := len(start[0]); i < len(rest) && len(message) < min(length, maxError); i++ {
		if rest[i] == '\\' && i+1 < len(rest) {
			i++
		}
		message = append(message, rest[i])
	}
	return string(message)
}
