// Package journal keeps jobs and plans in RabbitMQ streams, so that replicas share them and a restart loses none.
//
// Every replica reads the whole stream into a small index. A writer reads its own
// entry back, so the stream's order settles every race: of two jobs with one key,
// one starts; of two ends of one job, one counts.
package journal

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// silence is how long a writer waits on a stream that delivers nothing before it reconnects.
	silence = 5 * time.Second
	// entryType tells entries from other messages that carry the agent's user_id.
	entryType = "warrener.journal"
)

// Index is what a stream's entries add up to, as a jobs.Index is.
type Index interface {
	Apply(e *jobs.Entry, position int64) jobs.Verdict
	Reset()
	MarkCaughtUp()
	CaughtUp() bool
	AwaitCaughtUp(context.Context) error
}

// Journal is one replica's view of the stream. It is a jobs.Store.
type Journal struct {
	dialer     *broker.Dialer
	stream     string
	arguments  amqp.Table
	plans      string
	control    string
	instance   string
	log        *slog.Logger
	lookups    *link.Link // publishes nothing, so an alarm leaves old jobs readable
	planWrites *link.Link
	smallPlans *lru.Cache[jobs.Digest, []byte]
	tips       tipReader
	opened     chan struct{} // closed once the stream exists
	index      Index

	mutex      sync.Mutex
	next       int64 // the offset to read next
	advanced   chan struct{}
	session    *session
	newSession chan struct{}
	writers    map[string]chan jobs.Verdict // by the message_id that each waits to read back
}

// New returns a Journal that feeds index. It works while Run does.
func New(dialer *broker.Dialer, names protocol.Names, instance string, index Index, log *slog.Logger) *Journal {
	smallPlans, _ := lru.New[jobs.Digest, []byte](smallPlansKept) // Only a size below 1 fails.
	return &Journal{
		dialer: dialer, stream: names.Journal(), arguments: streamArguments,
		plans: names.Plans(), smallPlans: smallPlans, control: names.Control(), instance: instance, log: log,
		lookups: link.New(dialer, "journal look-ups", nil), planWrites: link.New(dialer, "plans", nil), opened: make(chan struct{}),
		tips: tipReader{turn: make(chan struct{}, 1)}, index: index, newSession: make(chan struct{}), writers: map[string]chan jobs.Verdict{},
	}
}

// NewLasting is New for entries that are not about jobs, in a stream that drops them only for its size.
func NewLasting(dialer *broker.Dialer, names protocol.Names, stream string, maxBytes int64, instance string, index Index, log *slog.Logger) *Journal {
	j := New(dialer, names, instance, index, log)
	j.stream, j.arguments = stream, amqp.Table{
		amqp.QueueTypeArg: amqp.QueueTypeStream, amqp.StreamMaxLenBytesArg: maxBytes, amqp.StreamMaxSegmentSizeBytesArg: int64(segmentBytes),
	}
	return j
}

// Opened is closed once the stream has been declared.
func (j *Journal) Opened() <-chan struct{} { return j.opened }

// Append writes e until it has been read back, through any number of reconnects. While
// old entries are still being read, the broker's confirm is enough for one that is in no race.
func (j *Journal) Append(ctx context.Context, e *jobs.Entry) (jobs.Verdict, error) {
	body, err := protocol.JSON.Marshal(e)
	if err != nil {
		return jobs.Verdict{}, err
	}
	message := amqp.Publishing{
		Type: entryType, UserId: j.dialer.User(), MessageId: rand.Text(), ContentType: string(protocol.JSON),
		DeliveryMode: amqp.Persistent, Body: body,
	}
	readBack := make(chan jobs.Verdict, 1)
	j.mutex.Lock()
	j.writers[message.MessageId] = readBack
	j.mutex.Unlock()
	defer func() {
		j.mutex.Lock()
		defer j.mutex.Unlock()
		delete(j.writers, message.MessageId)
	}()

	var written *session
	var confirm *amqp.DeferredConfirmation
	var confirmed <-chan struct{}
	for {
		j.mutex.Lock()
		current, newSession, position := j.session, j.newSession, j.next
		j.mutex.Unlock()
		if current != written && ctx.Err() == nil {
			written = current
			confirm, err = current.channel.PublishWithDeferredConfirm("", j.stream, false, false, message)
			confirmed = nil
			if err == nil && uncontested(e) && !j.index.CaughtUp() { // a failure ends the session
				confirmed = confirm.Done()
			}
		}
		select {
		case <-confirmed:
			confirmed = nil
			if confirm.Acked() {
				return jobs.Verdict{Counted: true}, nil
			}
		case result := <-readBack:
			return result, nil
		case <-ctx.Done():
			return jobs.Verdict{}, context.Cause(ctx)
		case <-newSession:
		case <-time.After(silence):
			if current != nil && j.position() == position && !current.conn.Blocked() {
				current.conn.Abort()
			}
		}
	}
}

func (j *Journal) position() int64 {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.next
}

// uncontested reports whether e is by the owner of a job that has no key to race for.
func uncontested(e *jobs.Entry) bool {
	return e.Kind == jobs.KindProgress || e.Job != nil && e.Job.Instance == e.Instance && len(e.Keys()) == 0
}

// parse returns nil for a message that is no entry by user, and for one that this release cannot read.
func parse(d *amqp.Delivery, user string) *jobs.Entry {
	if !writtenBy(d, user, entryType) {
		return nil
	}
	return jobs.ParseEntry(d.Body)
}

// writtenBy reports whether user put a message of this type straight into the stream.
func writtenBy(d *amqp.Delivery, user, messageType string) bool {
	return d.UserId == user && d.Type == messageType && d.Exchange == "" && !link.DeadLettered(d.Headers)
}
