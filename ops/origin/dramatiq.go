package origin

import (
	"bytes"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/tidwall/gjson"
)

// dramatiq sets no headers. Its JSON body counts the retries, and the last failure is rejected into <queue>.XQ.
type dramatiq struct{}

func (dramatiq) name() string { return "dramatiq" }

// recognises allows for a body whose keys an edit has sorted.
func (dramatiq) recognises(e evidence) bool {
	const queueKey, actorKey = `"queue_name":`, `"actor_name":`
	starts := bytes.HasPrefix(e.Body, []byte("{"+queueKey)) || bytes.HasPrefix(e.Body, []byte("{"+actorKey))
	return starts && bytes.Contains(e.Body, []byte(queueKey)) && bytes.Contains(e.Body, []byte(actorKey))
}

// failure is the last line of the traceback. That is the attempt before the last, since a rejection changes no body.
func (dramatiq) failure(e evidence) *failure {
	traceback := strings.TrimSpace(gjson.GetBytes(e.Body, "options.traceback").Str)
	return &failure{errorOnly: true, error: traceback[strings.LastIndexByte(traceback, '\n')+1:]}
}

// reset changes the one number, and no other byte of the body.
func (dramatiq) reset(delivery *amqp.Delivery, out *amqp.Publishing) refusal {
	if retries := gjson.GetBytes(delivery.Body, "options.retries"); retries.Type == gjson.Number && retries.Index > 0 {
		out.Body = slices.Concat(delivery.Body[:retries.Index], []byte("0"), delivery.Body[retries.Index+len(retries.Raw):])
	}
	return refusal{}
}
