package protocol

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// JobState is how far a job has come.
type JobState string

// The states of a job. All but JobRunning are final.
const (
	JobRunning     JobState = "running"
	JobDone        JobState = "done"
	JobFailed      JobState = "failed"
	JobCancelled   JobState = "cancelled"
	JobInterrupted JobState = "interrupted"
)

// JobStates lists every state.
var JobStates = []JobState{JobRunning, JobDone, JobFailed, JobCancelled, JobInterrupted}

// Job is a command that changes a queue. It is also the body of an event.
type Job struct {
	Job            string    `json:"job" help:"The id."`
	State          JobState  `json:"state"`
	Caller         string    `json:"caller"`
	Reason         string    `json:"reason,omitempty" help:"Why, in the caller's words."`
	Method         string    `json:"method"`
	Vhost          string    `json:"vhost"`
	Target         string    `json:"target"`
	Queue          string    `json:"queue,omitempty" help:"If the target is another job: the queue that that job took messages from."`
	Selection      Selection `json:"selection" help:"As given, but with at most 20 checksums and 4096 bytes of where."`
	ChecksumCount  int       `json:"checksum_count,omitempty" help:"How many checksums the command gave."`
	ToQueue        string    `json:"to_queue,omitempty"`
	ToExchange     *string   `json:"to_exchange,omitempty"`
	ToRoutingKey   *string   `json:"to_routing_key,omitempty"`
	KeepRoutingKey bool      `json:"keep_routing_key,omitempty"`
	ToVhost        string    `json:"to_vhost,omitempty"`
	ToBroker       string    `json:"to_broker,omitempty"`
	Edited         []string  `json:"edited,omitempty" help:"What the command edited: headers, body or both. The edit itself is not recorded."`
	Pacing         *Pacing   `json:"pacing,omitempty" help:"Its rate, depth and canary, if it has any."`
	Instance       string    `json:"instance" help:"The replica that ran it."`
	Started        Time      `json:"started"`
	Ended          *Time     `json:"ended,omitempty"`
	LastSeen       *Time     `json:"last_seen,omitempty" help:"When its counts were last recorded. If it has ended too, its process died, then or later."`
	CancelledBy    *string   `json:"cancelled_by,omitempty" help:"Who asked for it to stop."`
	Result         *Counts   `json:"result,omitempty" help:"The counts; while it runs, those so far."`
	Error          *Error    `json:"error,omitempty"`
}

// RuleCaller is the caller of a rule's jobs. No user can send a command under such a name.
func RuleCaller(rule string) string { return "rule:" + rule }

// JobOf returns what a job's record says of its request: the reason, the selection, the destination and what is edited.
func JobOf(request any) (job Job) {
	run, _ := RunOf(request)
	job.Reason = TrimSearch(run.Reason)
	job.Selection, _ = SelectionOf(request)
	job.Edited = EditOf(request).Parts()
	if paced, ok := request.(interface{ pacing() Pacing }); ok && paced.pacing() != (Pacing{}) {
		job.Pacing = new(paced.pacing())
	}
	if sending, ok := request.(interface{ nameDestination(*Job) }); ok {
		sending.nameDestination(&job)
	}
	return job
}

func (r MoveRequest) nameDestination(job *Job) {
	job.ToQueue, job.ToExchange, job.ToRoutingKey = r.ToQueue, r.ToExchange, r.ToRoutingKey
	job.KeepRoutingKey, job.ToVhost, job.ToBroker = r.KeepRoutingKey, r.ToVhost, r.ToBroker
}
func (r RequeueRequest) nameDestination(job *Job) { job.ToQueue = r.ToQueue }
func (r PublishRequest) nameDestination(job *Job) { job.ToQueue = r.ToQueue }

// Source is the queue whose messages the job is about, or empty if it publishes new ones.
func (j Job) Source() string {
	if spec, err := Lookup(j.Method); err == nil && spec.Target == TargetExchange {
		return ""
	}
	return cmp.Or(j.Queue, j.Target)
}

// WithoutQuotes returns the job without the texts that can quote a message, such as a filter that names a header's value.
func (j Job) WithoutQuotes() Job {
	texts := []*string{&j.Selection.Where, &j.Selection.Search}
	if j.Result != nil {
		j.Result = new(*j.Result)
		j.Result.Edits, texts = nil, append(texts, &j.Result.Hint)
	}
	for _, text := range texts {
		if *text != "" {
			*text = "(see jobs.get)"
		}
	}
	return j
}

// Accepted is the body of a 202 reply.
type Accepted struct {
	Job string `json:"job"`
}

// Limits of jobs.list.
const (
	DefaultJobsLimit = 50
	MaxJobsLimit     = 1000
)

// JobsRequest is what jobs.list takes. Without a vhost it lists the jobs of all.
type JobsRequest struct {
	Scope
	State  JobState `json:"state,omitempty" help:"Only jobs in this state: running, done, failed, cancelled or interrupted."`
	Caller string   `json:"caller,omitempty" nonzero:"" help:"Only the jobs of this user, or of rule:NAME."`
	Queue  string   `json:"queue,omitempty" nonzero:"" help:"Only jobs that took messages from this queue or sent some to it."`
	Since  Moment   `json:"since,omitempty" nonzero:"" help:"Only jobs that started then or later, such as 2h, yesterday, 14:30 or 2027-01-02 03:00."`
	Until  Moment   `json:"until,omitempty" nonzero:"" help:"Only jobs that started then or earlier. A date includes its whole day."`
	Limit  int      `json:"limit,omitempty" nonzero:"" help:"At most this many (default 50, at most 1000)."`
}

// WantedState is State in its proper spelling, or empty for any.
func (r JobsRequest) WantedState() JobState {
	return JobState(strings.ToLower(strings.TrimSpace(string(r.State))))
}

// Period is when the wanted jobs started. An end that is left open is zero.
func (r JobsRequest) Period(now time.Time) (since, until time.Time, err error) {
	const aTime = `a time such as "2h", "3 days ago", "yesterday", "14:30", "2027-01-02" or "2027-01-02T03:00:00Z"`
	since, _, sinceOK := r.Since.Span(now)
	_, until, untilOK := r.Until.Span(now)
	switch {
	case !sinceOK:
		err = mustBe("since", aTime)
	case !untilOK:
		err = mustBe("until", aTime)
	case r.Until != "" && until.Before(since):
		err = Errorf(CodeBadRequest, "`since` is later than `until`")
	}
	return since, until, err
}

// At returns the request with exact times, which mean the same in every time zone.
func (r JobsRequest) At(now time.Time) (JobsRequest, error) {
	since, until, err := r.Period(now)
	if r.Since != "" {
		r.Since = Moment(since.Format(time.RFC3339Nano))
	}
	if r.Until != "" {
		r.Until = Moment(until.Format(time.RFC3339Nano))
	}
	return r, err
}

func (r JobsRequest) validate() error {
	switch state := r.WantedState(); {
	case state != "" && !slices.Contains(JobStates, state):
		return mustBe("state", "running, done, failed, cancelled or interrupted")
	case r.Limit < 0 || r.Limit > MaxJobsLimit:
		return Errorf(CodeBadRequest, "limit must be from 1 to %d", MaxJobsLimit)
	}
	return cmp.Or(r.Scope.validate(), CheckName("queue", r.Queue))
}

// JobsResult is what jobs.list gives.
type JobsResult struct {
	Jobs []Job `json:"jobs"`
}
