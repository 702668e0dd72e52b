// Package journal records jobs in a RabbitMQ stream, the only state that replicas share.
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

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// silence is how long a writer waits on a stream that delivers nothing before it reconnects.
const silence = 5 * time.Second

// Journal is one replica's view of the stream.
type Journal struct {
	dialer   *broker.Dialer
	stream   string
	user     string
	instance string
	log      *slog.Logger
	lookups  *link.Link // publishes nothing, so an alarm leaves old jobs readable
	tips     tipReader
	opened   chan struct{} // closed once the stream exists
	replayed chan struct{} // closed once all that it held at the start has been read

	mutex      sync.Mutex
	index      *index
	next       int64 // the offset to read next
	advanced   chan struct{}
	session    *session
	newSession chan struct{}
	writers    map[string]chan verdict // by the message_id that each waits to read back
}

// New returns a Journal, which works while Run does.
func New(dialer *broker.Dialer, names protocol.Names, instance string, log *slog.Logger) *Journal {
	return &Journal{
		dialer: dialer, stream: names.Journal(), user: dialer.URI().Username, instance: instance, log: log,
		lookups: link.New(dialer, "journal look-ups", nil), opened: make(chan struct{}), replayed: make(chan struct{}),
		tips: tipReader{turn: make(chan struct{}, 1)}, index: newIndex(), newSession: make(chan struct{}), writers: map[string]chan verdict{},
	}
}

// Opened is closed once the stream has been declared.
func (j *Journal) Opened() <-chan struct{} { return j.opened }

// CaughtUp reports whether all that the stream held at the start has been read.
func (j *Journal) CaughtUp() bool {
	select {
	case <-j.replayed:
		return true
	default:
		return false
	}
}

// Earlier is the job that a repeated command stands for.
type Earlier struct {
	ID         string
	Parameters Digest
}

// Start records a running job, unless an earlier one has its key.
// After an error the job must not run, though it may yet appear in the journal.
func (j *Journal) Start(ctx context.Context, job protocol.Job, identity Identity) (*Earlier, error) {
	if identity.Key != (Digest{}) {
		if err := await(ctx, j.replayed); err != nil {
			return nil, err
		}
		if j.Find(identity) != nil {
			_ = j.Sync(ctx) // another replica may just have freed the key
		}
		if earlier := j.Find(identity); earlier != nil {
			return earlier, nil
		}
	}
	result, err := j.append(ctx, entry{Kind: kindStart, ID: job.Job, Job: new(Abridge(job)), Identity: identity})
	if result.earlier == nil {
		return nil, err
	}
	return &Earlier{result.earlier.id, result.earlier.Parameters}, nil
}

// Progress records a running job's counts.
func (j *Journal) Progress(ctx context.Context, id string, counts protocol.Counts) error {
	_, err := j.append(ctx, entry{Kind: kindProgress, ID: id, Counts: abridgeCounts(&counts)})
	return err
}

// Cancel records that a user asked for a job to stop.
func (j *Journal) Cancel(ctx context.Context, id, by string) error {
	_, err := j.append(ctx, entry{Kind: kindCancel, ID: id, By: by})
	return err
}

// End records a job's outcome, and reports whether that was its first end.
// With released, the job did nothing and its key may be used again.
func (j *Journal) End(ctx context.Context, job protocol.Job, released bool) (first bool, err error) {
	e := entry{Kind: kindEnd, ID: job.Job, Job: new(Abridge(job)), Released: released}
	j.mutex.Lock()
	if r := j.index.byID[job.Job]; r != nil {
		e.Identity = r.Identity
	}
	j.mutex.Unlock()
	result, err := j.append(ctx, e)
	return result.counted, err
}

// append writes e until it has been read back, through any number of reconnects. While
// old entries are still being read, the broker's confirm is enough for one that is in no race.
func (j *Journal) append(ctx context.Context, e entry) (verdict, error) {
	e.Version, e.At, e.Instance = version, *protocol.At(time.Now()), j.instance
	body, err := protocol.JSON.Marshal(e)
	if err != nil {
		return verdict{}, err
	}
	message := amqp.Publishing{
		Type: entryType, UserId: j.user, MessageId: rand.Text(), ContentType: string(protocol.JSON),
		DeliveryMode: amqp.Persistent, Body: body,
	}
	readBack := make(chan verdict, 1)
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
			if confirmed = nil; err == nil && e.uncontested() && !j.CaughtUp() { // a failure ends the session
				confirmed = confirm.Done()
			}
		}
		select {
		case <-confirmed:
			if confirmed = nil; confirm.Acked() {
				return verdict{counted: true}, nil
			}
		case result := <-readBack:
			return result, nil
		case <-ctx.Done():
			return verdict{}, context.Cause(ctx)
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

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
