package console

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/reading"
	"github.com/warrener/warrener/protocol"
)

// queuesKept bounds the disk space that readings take.
const queuesKept = 8

// sources are what it takes to read a queue.
type sources struct {
	client   *client.Client
	setup    reading.Setup
	warnings *warnings
}

// readings are those of the queues that were opened last, one for each.
type readings struct {
	sources

	mutex  sync.Mutex
	latest []*openQueue // least recently used first
}

// openQueue is what the console holds of one queue.
type openQueue struct {
	location
	sources
	ctx    context.Context // ends when the console lets go of the queue
	cancel context.CancelFunc
	work   sync.WaitGroup

	mutex   sync.Mutex
	saved   *saved   // the latest reading that succeeded
	attempt *attempt // a reading that is under way, or whose failure nobody has seen yet
}

// saved is one reading of a queue, and what is known to have happened since.
type saved struct {
	*reading.Reading
	ID       string
	Taken    time.Time
	Counts   protocol.Counts
	Accepted protocol.Run
	Warnings []warning
	since
}

// Read is how many messages the reading had at first.
func (s *saved) Read() int { return s.Len() + s.Forgotten }

// attempt is a reading that has not succeeded, or not yet.
type attempt struct {
	Accepted protocol.Run
	Counts   protocol.Counts
	Failure  *protocol.Error
	Busy     *protocol.Job // the job that had the queue, if that is the failure
	ended    chan struct{}
}

// open returns the queue's entry, which is empty at first.
func (r *readings) open(queue location) *openQueue {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var opened *openQueue
	if i := slices.IndexFunc(r.latest, func(q *openQueue) bool { return q.location == queue }); i >= 0 {
		opened = r.latest[i]
		r.latest = slices.Delete(r.latest, i, i+1)
	} else {
		opened = &openQueue{location: queue, sources: r.sources}
		opened.ctx, opened.cancel = context.WithCancel(context.Background())
	}
	r.latest = append(r.latest, opened)
	if len(r.latest) > queuesKept {
		go r.latest[0].close()
		r.latest = slices.Delete(r.latest, 0, 1)
	}
	return opened
}

// find is open for a page that takes no reading, and so must not push another queue's out. It may return an entry that stays empty.
func (r *readings) find(queue location) *openQueue {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, opened := range r.latest {
		if opened.location == queue {
			return opened
		}
	}
	return &openQueue{location: queue}
}

func (r *readings) close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, queue := range r.latest {
		queue.close()
	}
	r.latest = nil
}

func (q *openQueue) close() {
	q.mutex.Lock()
	q.cancel()
	q.mutex.Unlock()
	q.work.Wait()
	if last, _ := q.state(); last != nil {
		_ = last.Close() // its file has no name, so nothing can stay behind
	}
}

// state returns copies, either of which may be nil.
func (q *openQueue) state() (last *saved, latest *attempt) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.saved != nil {
		last = new(*q.saved)
	}
	if q.attempt != nil {
		latest = new(*q.attempt)
	}
	return last, latest
}

// read starts a reading in the background, unless one is under way.
func (q *openQueue) read(accepted protocol.Run) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.ctx.Err() != nil || q.attempt != nil && q.attempt.Failure == nil {
		return
	}
	started := &attempt{Accepted: accepted, ended: make(chan struct{})}
	q.attempt = started
	if q.saved != nil {
		q.saved.outdated = false // a reading that fails is not tried again at each click
	}
	q.work.Go(func() {
		defer close(started.ended)
		taken, busy, err := q.take(accepted, func(counts protocol.Counts) {
			q.mutex.Lock()
			defer q.mutex.Unlock()
			started.Counts = counts
		})
		q.mutex.Lock()
		earlier := q.saved
		started.Failure, started.Busy = failureOf(err), busy
		if err == nil {
			q.saved, q.attempt = taken, nil
		}
		q.mutex.Unlock()
		if err == nil && earlier != nil {
			_ = earlier.Close()
		}
	})
}

// take reads the queue once.
func (q *openQueue) take(accepted protocol.Run, report func(protocol.Counts)) (_ *saved, busy *protocol.Job, err error) {
	before := q.survey(q.ctx)
	taken := &saved{ID: rand.Text()[:10], Taken: time.Now(), Accepted: accepted}
	taken.Reading, err = reading.New(q.setup)
	if err != nil {
		return nil, nil, err
	}
	warned := make(chan []warning, 1)
	go func() { warned <- q.warnings.of(q.ctx, q.location) }()
	busy, err = unlessBusy(q.location, before.jobs, func() (err error) {
		taken.Counts, err = client.Call(q.ctx, q.client, protocol.MessagesExport, q.Queue,
			protocol.ScanRequest{Scope: q.scope(), Run: accepted}, client.OnPage(taken.Add), client.OnProgress(report))
		return err
	})
	report(taken.Counts)
	if err != nil {
		_ = taken.Close()
		return nil, busy, err
	}
	taken.since, taken.Warnings = before.asStart(taken.Counts), <-warned
	return taken, nil, nil
}

// await gives a reading that is under way some time to end, and returns the state.
// It returns a failure only once, so that opening the queue again tries again.
func (q *openQueue) await(ctx context.Context, patience time.Duration) (*saved, *attempt) {
	if _, latest := q.state(); latest != nil {
		select {
		case <-latest.ended:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
	last, latest := q.state()
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if latest != nil && latest.Failure != nil && q.attempt != nil && q.attempt.ended == latest.ended {
		q.attempt = nil
	}
	return last, latest
}

// savedOf returns the queue's reading, for a page that takes none itself.
func (r *readings) savedOf(queue location) (*saved, error) {
	last, _ := r.find(queue).state()
	if last == nil {
		return nil, protocol.Errorf(protocol.CodeMessageNotFound, "the console no longer has its reading of %s", queue.Queue).
			WithHint("open the queue again")
	}
	return last, nil
}
