package protocol

// The states of a Rule.
const (
	RuleActive  = "active"
	RulePaused  = "paused"
	RuleFailing = "failing"
)

// What a rule does to a message.
const (
	ActionRequeue = "requeue"
	ActionMove    = "move"
	ActionDelete  = "delete"
)

// Reasons for which a rule leaves a message alone, beside those of a requeue.
const (
	// SkippedCameBack is for a message that has returned from where the rule would move it.
	SkippedCameBack = "came_back"
	// SkippedRetriesUsed is for a message to which its rule has nothing more to do.
	SkippedRetriesUsed = "retries_used"
	// SkippedUncounted is for a message that may be another, which has had its retries.
	SkippedUncounted = "uncounted"
	// SkippedTooMany is for a message that has to wait until the rule keeps track of fewer.
	SkippedTooMany = "too_many"
)

// RulesResult is what rules.list gives.
type RulesResult struct {
	Rules []Rule `json:"rules" help:"In the order of the configuration file."`
}

// Rule is an entry of the configuration file and how it is doing. It is also the body of an event.
type Rule struct {
	Name   string     `json:"name"`
	State  string     `json:"state" help:"active, paused or failing."`
	Queues string     `json:"queues" help:"The pattern for the names of its queues."`
	Vhosts string     `json:"vhosts,omitempty"`
	Where  string     `json:"where,omitempty"`
	Every  Duration   `json:"every"`
	Retry  []Duration `json:"retry,omitempty"`
	Rate   float64    `json:"rate,omitempty"`
	After  Duration   `json:"after,omitempty"`
	MoveTo string     `json:"move_to,omitempty"`
	Delete bool       `json:"delete,omitempty"`

	Paused       bool   `json:"paused"`
	PausedBy     string `json:"paused_by,omitempty" help:"The user who paused it, or rule:NAME if it paused itself."`
	PausedSince  *Time  `json:"paused_since,omitempty"`
	PausedReason string `json:"paused_reason,omitempty"`

	LastRun *Time          `json:"last_run,omitempty" help:"When one of its queues was last read for it."`
	LastJob string         `json:"last_job,omitempty" help:"Its newest job."`
	NextRun *Time          `json:"next_run,omitempty" help:"When a message is next due. Without one it runs when a queue changes."`
	Waiting int            `json:"waiting" help:"Messages that it will act on later."`
	Skipped map[string]int `json:"skipped,omitempty" help:"Messages that it covers and cannot act on, by reason."`
	Error   string         `json:"error,omitempty" help:"Why it is failing."`
}

// RulePauseRequest is what rules.pause takes.
type RulePauseRequest struct {
	Scope
	Reason string `json:"reason,omitempty" help:"Why, for whoever finds the rule paused."`
}

func (r RulePauseRequest) validate() error {
	if err := r.Scope.validate(); err != nil {
		return err
	}
	return Run{Reason: r.Reason}.validate()
}

// RuleRunRequest is what rules.run takes. Without a vhost it runs the rule in all of its own.
type RuleRunRequest struct {
	Scope
	DryRun bool `json:"dry_run,omitempty" help:"Count what the rule would do now and change nothing."`
}

// RuleRun is what rules.run gives.
type RuleRun struct {
	Rule   string `json:"rule"`
	DryRun bool   `json:"dry_run,omitempty" help:"Nothing was changed; the counts say what would have been."`
	RuleCounts
	Queues []RuleQueueRun `json:"queues"`
}

// RuleCounts is what a run of a rule made of the messages that the rule covers.
type RuleCounts struct {
	Matched  int            `json:"matched" help:"Messages that the rule covers."`
	Requeued int            `json:"requeued"`
	Moved    int            `json:"moved"`
	Deleted  int            `json:"deleted"`
	Waiting  int            `json:"waiting" help:"Messages that it will act on later."`
	Skipped  map[string]int `json:"skipped,omitempty" help:"Messages that it cannot act on, by reason."`
	Jobs     []string       `json:"jobs,omitempty"`
}

// Count is the field that counts an action.
func (c *RuleCounts) Count(action string) *int {
	return map[string]*int{ActionRequeue: &c.Requeued, ActionMove: &c.Moved, ActionDelete: &c.Deleted}[action]
}

// RuleQueueRun is the part of a run that fell to one queue.
type RuleQueueRun struct {
	Vhost string `json:"vhost"`
	Queue string `json:"queue"`
	RuleCounts
	NextDue  *Time  `json:"next_due,omitempty" help:"When the first of the waiting messages is due."`
	Complete bool   `json:"complete" help:"False if the run did not read the whole queue."`
	Hint     string `json:"hint,omitempty" help:"What the messages showed to be wrong with the rule's filter."`
	Error    *Error `json:"error,omitempty"`
}
