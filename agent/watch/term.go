package watch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/protocol"
)

const (
	// maxReadings is how many queues are read at a time.
	maxReadings = 4
	// restFactor makes work wait that many times as long as it last took, whatever every says.
	restFactor = 5
	// recentJobs is more jobs than are likely to end within a tick.
	recentJobs = 64
)

// term is one replica's time as the one that watches. Its goroutine owns it, and each queue that is not being visited.
type term struct {
	*Watcher
	entries entries
	queues  map[Queue]*tracked
	vhosts  map[string]*vhost
	kinds   *kinds // nil until there is a watch entry
	// nextListing is when to list the queues again.
	nextListing    time.Time
	listingTrouble trouble
	endedJobs      map[string]bool

	readings *semaphore.Weighted
	// holding keeps all visits within one operation's hold budget, which leaves the other to people.
	holding *semaphore.Weighted
	visited chan *visit
	helpers sync.WaitGroup
}

// tracked is a queue that some entry covers.
type tracked struct {
	Queue
	interest
	signs   signs
	changes changes
	// found is when it was first listed, and counted when it was last asked for its depth.
	found, counted time.Time
	// stale says that it must be read; gone, that it is to be forgotten once its visit is over.
	stale, visiting, gone bool
	// rested is the earliest time for its next reading.
	rested  time.Time
	trouble trouble
}

// trouble is the last error of something that is tried again and again.
type trouble string

// isNews takes in the next outcome, and reports whether it is an error that is worth logging.
func (t *trouble) isNews(err error) bool {
	was := *t
	*t = trouble(fmt.Sprint(err))
	return err != nil && *t != was
}

func newTerm(w *Watcher) *term {
	return &term{
		Watcher: w, queues: map[Queue]*tracked{}, vhosts: map[string]*vhost{}, visited: make(chan *visit),
		readings: semaphore.NewWeighted(maxReadings), holding: semaphore.NewWeighted(int64(w.HoldMessages)),
	}
}

func (t *term) run(ctx context.Context) {
	defer t.helpers.Wait()
	t.helpers.Go(func() { t.Follower.Lead(ctx) })
	var saving sync.Once
	for ticks := time.Tick(tick); ctx.Err() == nil; {
		// The Follower has no entries until it is ready.
		if now := t.Watcher.entries(t.File()); now.file != t.entries.file || len(now.all) != len(t.entries.all) {
			t.entries, t.nextListing = now, time.Time{}
		}
		if time.Now().After(t.nextListing) {
			t.list(ctx)
		}
		if known := t.kinds; known != nil {
			saving.Do(func() { t.helpers.Go(func() { t.keepSaved(ctx, known) }) })
		}
		t.heedJobs(ctx)
		t.startVisits(ctx)
		for ticked := false; !ticked; {
			select {
			case v := <-t.visited:
				t.conclude(v)
			case <-ticks:
				ticked = true
			}
		}
	}
}

// heedJobs marks the queues from which a job has taken messages. They may have failed again at once, which keeps the depth.
func (t *term) heedJobs(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tick)
	defer cancel()
	recent, err := t.Jobs.History.List(ctx, jobs.Query{Limit: recentJobs, Wanted: func(protocol.Job) bool { return true }})
	if err != nil {
		return
	}
	ended := map[string]bool{}
	for _, job := range recent {
		ended[job.Job] = job.State != protocol.JobRunning
		queue := t.queues[Queue{job.Vhost, job.Target}]
		if queue != nil && t.endedJobs != nil && ended[job.Job] && !t.endedJobs[job.Job] && job.Result != nil && job.Result.Removed > 0 {
			queue.stale = true
		}
	}
	t.endedJobs = ended
}

func (t *term) startVisits(ctx context.Context) {
	now := time.Now()
	for _, queue := range t.queues {
		if queue.visiting || now.Before(queue.rested) || !queue.stale && !t.isDue(queue, now) {
			continue
		}
		v := t.newVisit(queue)
		queue.stale, queue.visiting = false, true
		t.helpers.Go(func() {
			v.run(ctx)
			select {
			case t.visited <- v:
			case <-ctx.Done():
			}
		})
	}
}

// isDue leaves a queue that could not be read to the back-off of its changes.
func (t *term) isDue(queue *tracked, now time.Time) bool {
	if !queue.followed || queue.changes.last.err != nil {
		return false
	}
	due := t.Follower.Due(queue.Queue)
	return !due.IsZero() && !due.After(now)
}

// conclude takes in what a visit found.
func (t *term) conclude(v *visit) {
	queue := t.queues[v.queue]
	queue.visiting = false
	if queue.gone || len(queue.patterns) == 0 {
		t.update(func() { delete(t.reports, queue.Queue) })
	}
	if queue.gone {
		t.forget(queue)
		return
	}
	queue.stale = queue.stale || v.again
	// Listings come at about that interval too, so a full one would skip every other.
	queue.rested = v.ended.Add(max(queue.every-2*tick-v.ended.Sub(v.began), restFactor*v.ended.Sub(v.began)))
	if v.gaveWay {
		return
	}
	queue.changes.record(v.signs, v.outcome)
	if queue.trouble.isNews(v.err) {
		t.Log.Warn("cannot read a queue that is watched or has rules", "vhost", queue.Vhost, "queue", queue.Name,
			"error", v.err, "hint", protocol.AsError(v.err).Hint)
	}
}

func (t *term) forget(queue *tracked) {
	queue.gone = true
	t.update(func() { delete(t.reports, queue.Queue) })
	if queue.visiting {
		return
	}
	delete(t.queues, queue.Queue)
	t.Follower.Forget(queue.Queue)
}
