package origin

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"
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
	symfonyDelayQueue = regexp.MustCompile(`^delay_(.+)_\d+_retry$`)
	phpString         = regexp.MustCompile(`^s:(\d{1,9}):\\"`)
)

type symfonyStampFields struct {
	RetryCount           int
	RedeliveredAt        string
	ExceptionMessage     string
	OriginalReceiverName string
}

func (symfony) name() string { return "symfony" }

func (symfony) recognises(e evidence) bool {
	return has(e.Headers, symfonyFailed) || has(e.Headers, symfonyRedelivery) ||
		bytes.HasPrefix(e.Body, phpEnvelope) || bytes.HasPrefix(e.Body, phpEnvelopeBase64)
}

func (symfony) failure(e evidence) *failure {
	f := &failure{}
	var transport string
	if has(e.Headers, symfonyFailed) {
		for _, stamp := range symfonyStamps(e.Headers[symfonyFailed]) {
			transport = stamp.OriginalReceiverName
		}
		for _, stamp := range symfonyStamps(e.Headers[symfonyError]) {
			f.error = stamp.ExceptionMessage
		}
		for _, stamp := range symfonyStamps(e.Headers[symfonyRedelivery]) {
			f.count, f.time = max(f.count, count(stamp.RetryCount)+1), moment(stamp.RedeliveredAt, time.RFC3339)
		}
	} else if envelope := failedPHPEnvelope(e.Body); envelope != nil {
		f.error = phpProperty(envelope, `ErrorDetailsStamp\0exceptionMessage`)
		transport = phpProperty(envelope, `SentToFailureTransportStamp\0originalReceiverName`)
	} else {
		return nil
	}
	f.queue = symfonyRetriedQueue(e)
	if f.queue == "" {
		f.queue = symfonyNamedQueue(e, name(transport))
	}
	return f
}

// symfonyRetriedQueue reads the queue out of the name of the delay queue where the message last waited for a retry,
// delay_<exchange>_<queue>_<milliseconds>_retry. That queue deletes itself, so its route cannot be looked up.
func symfonyRetriedQueue(e evidence) string {
	deaths := history(nil, e.Headers)
	if len(deaths) == 0 {
		return ""
	}
	match := symfonyDelayQueue.FindStringSubmatch(deaths[0].queue)
	if match == nil {
		return ""
	}
	both := match[1]
	if half := len(both) / 2; both == both[:half]+"_"+both[:half] { // the default: one name for the exchange and its queue
		return both[:half]
	}
	// Either name may contain underscores, so there may be several ways to split them.
	var queues []string
	for _, queue, more := strings.Cut(both, "_"); more; _, queue, more = strings.Cut(queue, "_") {
		if e.hasQueue(queue) {
			queues = append(queues, queue)
		}
	}
	if len(queues) != 1 {
		return ""
	}
	return queues[0]
}

// symfonyNamedQueue chooses between two hints. Older versions send a failure on with its queue's name as the key, and newer
// ones with the failure transport's own key. The stamp names a transport, which is often called as its queue is.
func symfonyNamedQueue(e evidence, transport string) string {
	byKey := name(e.arrival.key)
	if byKey == e.arrival.queue || e.rekeyed() || e.lacksQueue(byKey) {
		byKey = ""
	}
	switch {
	case transport == byKey || transport == e.arrival.queue || !e.hasQueue(transport):
		return byKey
	case byKey == "" || IsErrorQueue(byKey):
		return transport
	}
	return ""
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

// phpProperty reads the last string with that name, whose length was counted before slashes were added.
func phpProperty(envelope []byte, property string) string {
	property += `\";`
	at := bytes.LastIndex(envelope, []byte(property))
	if at < 0 {
		return ""
	}
	rest := envelope[at+len(property):]
	start := phpString.FindSubmatch(rest)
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
