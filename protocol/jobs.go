package protocol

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

// Job is a command that changes a queue. It is also the body of an event.
type Job struct {
	Job       string    `json:"job" help:"The id."`
	State     JobState  `json:"state"`
	Caller    string    `json:"caller"`
	Method    string    `json:"method"`
	Vhost     string    `json:"vhost"`
	Target    string    `json:"target"`
	Selection Selection `json:"selection"`
	Started   Time      `json:"started"`
	Ended     *Time     `json:"ended,omitempty"`
	Result    *Counts   `json:"result,omitempty" help:"The counts; while it runs, those so far."`
	Error     *Error    `json:"error,omitempty"`
}

// Accepted is the body of a 202 reply.
type Accepted struct {
	Job string `json:"job"`
}

// JobsRequest is what jobs.list takes.
type JobsRequest struct {
	Scope
	State JobState `json:"state,omitempty" help:"Only jobs in this state."`
	Limit int      `json:"limit,omitempty" nonzero:"" help:"At most this many."`
}

// JobsResult is what jobs.list gives.
type JobsResult struct {
	Jobs []Job `json:"jobs"`
}
