package cli

import (
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// managementGet is the answer of the management API's get, which leaves the messages in their queue.
func (u user) managementGet(queue string, truncate int) string {
	request := map[string]any{"count": 10, "ackmode": "ack_requeue_true", "encoding": "auto", "truncate": truncate}
	return string(u.API(http.MethodPost, "queues/"+url.PathEscape(u.Vhost)+"/"+queue+"/get", request))
}

func TestDeadLettersFromTheManagementAPICanBeImportedAndRequeued(t *testing.T) {
	u := newUser(t)
	way := u.DeadLetters(amqp.Publishing{Body: []byte("text")}, amqp.Publishing{Body: []byte("\xff\x00"), Headers: amqp.Table{"raw": "\xfe"}})
	restored, inspected := u.Queue(), u.Queue()

	u.piping(u.managementGet(way.DLQ, 3)).run(exitUsage, "import", restored, "-").says("message 1", "truncated", "nothing was published")
	dump := u.piping(u.managementGet(way.DLQ, 100))
	dump.run(exitOK, "import", restored, "-").says("Imported 2 of 2", "do not keep the types of headers")
	dump.run(exitOK, "import", inspected, "-", "--from-message", "2").says("Imported 1 of 1")
	u.run(exitOK, "requeue", restored, "--all", "--yes")

	u.WantBodies(way.Work, "text", "\xff\x00")
	headers := u.Drain(inspected)[0].Headers
	death := headers["x-death"].([]any)[0].(amqp.Table)
	if _, isTime := death["time"].(time.Time); !isTime || death["count"] != int64(1) || headers["raw"] != "\xfe" {
		t.Errorf("the headers are %#v", headers)
	}
}

func TestAFailedImportOfAnArraySaysAtWhichMessageToGoOn(t *testing.T) {
	u := newUser(t)
	queue := u.QueueWith(amqp.Table{"x-max-length": int32(1)})
	u.Publish("", queue, testenv.Messages("fills it")...)

	u.piping("["+strings.Repeat(line("a")+",", 2)+line("b")+"]").run(exitUnsafe, "import", queue, "-", "--from-message", "3").
		says("nothing from message 3 on", "--from-message 3")
}

func TestABatchThatTheBrokerFindsTooLargeIsSentInPartsAndInOrder(t *testing.T) {
	t.Parallel()
	var all batch
	for i, size := range append(slices.Repeat([]int{10}, 40), 500, 10) {
		all = append(all, archive.Saved{Place: archive.Place{Number: i + 1}, Size: size})
	}
	var published batch
	sender := halver{publish: func(b batch) (protocol.Counts, error) {
		if b.bytes() > 100 {
			return protocol.Counts{}, protocol.Errorf(protocol.CodeTooLarge, "too large")
		}
		published = append(published, b...)
		return protocol.NewCounts(), nil
	}}

	failed, _, err := sender.send(all)

	if !errors.Is(err, protocol.CodeTooLarge) || !reflect.DeepEqual(failed, all[40:41]) || !reflect.DeepEqual(published, all[:40]) {
		t.Errorf("%d were published, and %d failed: %v", len(published), len(failed), err)
	}
}
