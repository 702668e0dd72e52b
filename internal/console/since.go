package console

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

const (
	// surveyTime is the longest that a page waits for news of its queue, since it can do without.
	surveyTime = 10 * time.Second
	// checkEvery is how often a page that is in sight asks for that news.
	checkEvery = 15 * time.Second
)

var errBusy = protocol.Errorf(protocol.CodeQueueBusy, "someone else is reading or changing this queue, and only one can at a time").
	WithHint("try again when they have finished")

// survey is what can be learnt of a queue without reading it. A part that could not be learnt is nil.
type survey struct {
	queue *protocol.Queue
	jobs  []protocol.Job // the latest in its vhost, newest first
}

func (q *openQueue) survey(ctx context.Context) (found survey) {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	var meanwhile sync.WaitGroup
	meanwhile.Go(func() { found.jobs = latestJobs(ctx, q.client, q.location) })
	listing := protocol.ListingRequest{Scope: q.scope(), Name: q.Queue}
	listed, _ := client.Call(ctx, q.client, protocol.QueuesList, "", protocol.QueuesRequest{ListingRequest: listing})
	if i := slices.IndexFunc(listed.Queues, func(queue protocol.Queue) bool { return queue.Name == q.Queue }); i >= 0 {
		found.queue = &listed.Queues[i]
	}
	meanwhile.Wait()
	return found
}

func latestJobs(ctx context.Context, connected *client.Client, queue location) []protocol.Job {
	listed, _ := client.Call(ctx, connected, protocol.JobsList, "", protocol.JobsRequest{Scope: queue.scope()})
	return listed.Jobs
}

// runningOn is the job that has the queue, if any has.
func runningOn(queue location, jobs []protocol.Job) *protocol.Job {
	for _, job := range jobs {
		if job.State == protocol.JobRunning && job.Target == queue.Queue && display.MethodOf(job).Target == protocol.TargetQueue {
			return &job
		}
	}
	return nil
}

// unlessBusy reads a queue, but does not wait for a job that is using it, and returns that job instead.
func unlessBusy(queue location, jobs []protocol.Job, read func() error) (busy *protocol.Job, err error) {
	busy = runningOn(queue, jobs)
	if busy != nil && !strings.HasPrefix(busy.Caller, protocol.RuleCaller("")) { // a rule gives way to a person
		return busy, errBusy
	}
	err = read()
	if !errors.Is(err, protocol.CodeQueueBusy) {
		return nil, err
	}
	return busy, errBusy
}

// since is what has happened to a queue since its reading.
type since struct {
	// Checked is when Depth was learnt. It is zero if the broker would not tell.
	Checked time.Time
	Depth   int
	// Consumers were attached at the reading, and Held is how many messages they had.
	Consumers, Held int
	// Forgotten is how many messages this console's jobs have taken out of the queue, and so out of the reading.
	Forgotten int
	Running   *protocol.Job
	// ChangedBy is the latest job whose work the reading does not show.
	ChangedBy *protocol.Job

	depthThen int
	outdated  bool                // the user's own job has changed the queue, so the next page reads it again
	counted   map[string]bool     // the jobs that have ended and are accounted for
	confirmed map[string][]string // the checksums of each job of this console that is not
}

// asStart makes a survey from just before a reading the point from which changes are counted.
func (s survey) asStart(counts protocol.Counts) since {
	start := since{depthThen: counts.Total, counted: map[string]bool{}, confirmed: map[string][]string{}}
	if s.queue != nil {
		start.Checked, start.Consumers = time.Now(), s.queue.Consumers
		if s.queue.Consumers > 0 && !counts.Stream {
			start.Held = max(0, s.queue.Messages-counts.Total)
		}
		start.depthThen += start.Held
	}
	start.Depth = start.depthThen
	for _, job := range s.jobs {
		start.counted[job.Job] = job.State != protocol.JobRunning
	}
	return start
}

// Growth is how many more messages the queue has than the reading accounts for. It is negative for fewer.
func (s since) Growth() int { return s.Depth - (s.depthThen - s.Forgotten) }

// Stale reports whether Depth is old enough for a page to say so.
func (s since) Stale() bool { return time.Since(s.Checked) > 2*checkEvery }

// NextCheck is the milliseconds until a page's script should ask for the depth.
func (s since) NextCheck() int64 {
	return max(checkEvery-time.Since(s.Checked), time.Second).Milliseconds()
}

// Shrinkage is the opposite of Growth.
func (s since) Shrinkage() int { return -s.Growth() }

// expect notes a job that was confirmed for messages of the queue's reading.
func (q *openQueue) expect(job string, checksums []string) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.saved != nil && !q.saved.counted[job] {
		q.saved.confirmed[job] = checksums
	}
}

// catchUp asks for the queue's depth and jobs, if that is wanted or a job of this console may have ended.
func (q *openQueue) catchUp(ctx context.Context, wanted bool) {
	q.mutex.Lock()
	last := q.saved
	wanted = last != nil && q.attempt == nil && (wanted || len(last.confirmed) > 0)
	q.mutex.Unlock()
	if !wanted {
		return
	}
	found := q.survey(ctx)
	q.mutex.Lock()
	defer q.mutex.Unlock()
	last.Running = runningOn(q.location, found.jobs)
	if found.queue != nil {
		last.noteDepth(found.queue.Messages)
	}
	for _, job := range slices.Backward(found.jobs) {
		if job.State != protocol.JobRunning && !last.counted[job.Job] {
			last.counted[job.Job] = true
			q.account(last, job)
		}
	}
}

// noteDepth ignores a stream's count that is below the reading's, since the broker's count of a stream lags by seconds.
func (s *saved) noteDepth(depth int) {
	if !s.Counts.Stream || depth >= s.depthThen {
		s.Checked, s.Depth = time.Now(), depth
	}
}

// account takes the messages that a job removed out of the reading, where it is certain which they are.
func (q *openQueue) account(last *saved, job protocol.Job) {
	checksums, own := last.confirmed[job.Job]
	delete(last.confirmed, job.Job)
	counts := *cmp.Or(job.Result, &protocol.Counts{})
	added := display.SentTo(counts, q.Queue)
	unsure := job.State == protocol.JobInterrupted || counts.InDoubt > 0
	if !added && (job.Target != q.Queue || counts.Removed == 0 && !unsure) {
		return
	}
	if own && !added && !unsure && counts.Removed == len(checksums) && last.Forget(q.ctx, checksums) {
		last.Forgotten += counts.Removed
		return
	}
	last.ChangedBy, last.outdated = &job, last.outdated || job.Caller == q.client.User()
}
