package journal

import (
	"context"
	"errors"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
)

const (
	// MaxBytes is the stream's size limit, which has room for some 300,000 jobs.
	MaxBytes = 512 << 20
	// The broker drops whole segments only, and searches one from its start.
	segmentBytes = 8 << 20

	followPrefetch = 2000
	// The library may drop good entries that came just before an unreadable one,
	// so an offset is passed over only after it has failed this often.
	unreadableTries = 3
)

var streamArguments = amqp.Table{
	amqp.QueueTypeArg: amqp.QueueTypeStream, amqp.StreamMaxAgeArg: "7D",
	amqp.StreamMaxLenBytesArg: int64(MaxBytes), amqp.StreamMaxSegmentSizeBytesArg: int64(segmentBytes),
}

var errNewStream = errors.New("the stream was deleted and declared again, so earlier jobs are forgotten")

// session is one connection's worth of reading and writing.
type session struct {
	conn    *broker.Conn
	channel *amqp.Channel
}

// follower is what Run carries from one session to the next.
type follower struct {
	*Journal
	markOpened func()
	failures   int // sessions in a row that could not read the next entry
}

// Run declares the stream and reads it until ctx ends.
func (j *Journal) Run(ctx context.Context) {
	defer j.lookups.Close()
	defer j.planWrites.Close()
	f := &follower{Journal: j, markOpened: sync.OnceFunc(func() { close(j.opened) })}
	link.Keep(ctx, j.log, "journal", f.follow)
}

func (f *follower) follow(ctx context.Context, up func()) error {
	conn, err := f.dialer.Dial(ctx, "", "journal")
	if err != nil {
		return err
	}
	var greeting sync.WaitGroup
	defer greeting.Wait()
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer conn.AbortAfter(ctx, time.Second)()

	channel, err := conn.Channel()
	if err == nil {
		err = f.declare(channel)
	}
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		return broker.Explain(err)
	}
	f.markOpened()
	from := f.position()
	if from > 0 {
		check, err := f.awaitHello(conn, from)
		if err != nil {
			return err
		}
		greeting.Go(func() { check(ctx, cancel) })
	}
	entries, err := openCursor(channel, f.stream, from, followPrefetch)
	if err != nil {
		return err
	}
	up()
	f.mutex.Lock()
	close(f.newSession)
	f.session, f.newSession = &session{conn, channel}, make(chan struct{})
	f.mutex.Unlock()
	// Reading its own hello tells a replica that it has caught up.
	greeting.Go(func() {
		if _, err := f.Append(ctx, (&jobs.Entry{Kind: jobs.KindHello}).Stamp(f.instance)); err == nil {
			f.index.MarkCaughtUp()
		}
	})

	for err == nil {
		var d *amqp.Delivery
		d, err = entries.next(ctx)
		if err == nil {
			err = f.take(d)
		}
	}
	if errors.Is(err, errNewStream) {
		f.mutex.Lock()
		f.index.Reset()
		f.next = 0
		f.mutex.Unlock()
	}
	if !conn.Unreadable() {
		return err
	}
	f.failures++
	if f.failures >= unreadableTries {
		f.log.Warn("skipped a message in the journal that cannot be read", "offset", f.position())
		f.mutex.Lock()
		f.advance(f.next)
		f.mutex.Unlock()
	}
	return nil
}

// awaitHello watches the stream's end for this session's hello. If that lands before from, the offsets have
// started again. The session's own cursor may never learn so: RabbitMQ 3.10 keeps it waiting for that offset.
func (f *follower) awaitHello(conn *broker.Conn, from int64) (check func(context.Context, context.CancelCauseFunc), err error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, broker.Explain(err)
	}
	newest, err := openCursor(channel, f.stream, "next", lookupPrefetch)
	return func(ctx context.Context, end context.CancelCauseFunc) {
		defer channel.Close()
		for {
			d, err := newest.next(ctx)
			if err != nil || offsetOf(d) >= from {
				return
			}
			if e := parse(d, f.dialer.User()); e != nil && e.Kind == jobs.KindHello && e.Instance == f.instance {
				end(errNewStream)
				return
			}
		}
	}, err
}

func (f *follower) take(d *amqp.Delivery) error {
	e, offset := parse(d, f.dialer.User()), offsetOf(d)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if offset < f.next {
		return errNewStream
	}
	f.advance(offset)
	if e == nil {
		return nil
	}
	result := f.index.Apply(e, offset)
	if writer := f.writers[d.MessageId]; writer != nil {
		writer <- result
		delete(f.writers, d.MessageId)
	}
	return nil
}

// advance moves past offset. The mutex is held.
func (f *follower) advance(offset int64) {
	f.next, f.failures = offset+1, 0
	if f.advanced != nil {
		close(f.advanced)
		f.advanced = nil
	}
}
