package protocol

import (
	"cmp"
	"strings"
)

// ScanRequest is what messages.export takes.
type ScanRequest struct {
	Scope
	Selection
	Run
}

func (r ScanRequest) validate() error {
	return cmp.Or(r.Scope.validate(), r.Selection.validate(), r.Run.validate())
}

// Defaults of messages.list and messages.summary.
const (
	DefaultListLimit = 10
	DefaultMaxBody   = 64 << 10
	DefaultMaxGroups = 100
	MaxGroups        = 1000
)

// ListRequest is what messages.list takes.
type ListRequest struct {
	Scope
	Selection
	Run
	MaxBody int `json:"max_body,omitempty" nonzero:"" help:"Cut bodies after this many bytes (default 65536)."`
}

func (r ListRequest) validate() error { return ScanRequest{r.Scope, r.Selection, r.Run}.validate() }

// ListResult is what messages.list gives.
type ListResult struct {
	Messages []Message `json:"messages"`
	Counts
}

// Page is the body of a 206 reply to messages.export.
type Page struct {
	Messages []Message `json:"messages"`
}

// SummaryRequest is what messages.summary takes.
type SummaryRequest struct {
	Scope
	Selection
	Run
	GroupBy   []string `json:"group_by,omitempty" nonzero:"" sep:"none" help:"CEL expressions to group by (default: origin queue, reason and error)."`
	MaxGroups int      `json:"max_groups,omitempty" nonzero:"" help:"Give at most this many groups and count the rest as other (default 100, at most 1000)."`
}

func (r SummaryRequest) validate() error {
	if r.MaxGroups < 0 || r.MaxGroups > MaxGroups {
		return Errorf(CodeBadRequest, "max_groups must be from 1 to %d", MaxGroups)
	}
	return ScanRequest{r.Scope, r.Selection, r.Run}.validate()
}

// SummaryResult is what messages.summary gives.
type SummaryResult struct {
	Summary
	Counts
}

// MoveRequest is what messages.move and messages.copy take.
type MoveRequest struct {
	Scope
	Selection
	Run
	ToQueue        string  `json:"to_queue,omitempty" nonzero:"" help:"The destination queue."`
	ToExchange     *string `json:"to_exchange,omitempty" help:"The destination exchange."`
	ToRoutingKey   *string `json:"to_routing_key,omitempty" help:"The key to use with to_exchange (default: each message's own)."`
	KeepRoutingKey bool    `json:"keep_routing_key,omitempty" help:"Give each message its own routing key in to_queue, in place of the queue's name."`
	ToVhost        string  `json:"to_vhost,omitempty" nonzero:"" help:"The destination's virtual host (default: the source's, or with to_broker the one in that broker's URL)."`
	ToBroker       string  `json:"to_broker,omitempty" nonzero:"" help:"The destination's broker, by its name in the configuration file. It needs the operator role."`
	AdoptOrigins   bool    `json:"adopt_origins,omitempty" help:"The destination's vhost takes over from the one where the messages failed: a requeue there sends them to its queues of the same names."`
	Edit
	Pacing
}

func (r MoveRequest) validate() error {
	switch {
	case (r.ToQueue == "") == (r.ToExchange == nil):
		return Errorf(CodeBadRequest, "give one destination: `to_queue` or `to_exchange`")
	case r.ToRoutingKey != nil && r.ToExchange == nil:
		return Errorf(CodeBadRequest, "`to_routing_key` goes with `to_exchange`, not with `to_queue`")
	case r.ToRoutingKey != nil && r.KeepRoutingKey:
		return Errorf(CodeBadRequest, "`to_routing_key` and `keep_routing_key` exclude each other")
	case r.ToRoutingKey != nil && len(*r.ToRoutingKey) > MaxName:
		return CheckName("to_routing_key", *r.ToRoutingKey)
	}
	return cmp.Or(r.Scope.validate(), r.Require(), r.Selection.validate(), r.Run.validate(), r.Edit.validate(r.Selection), r.Pacing.validate(),
		CheckName("to_queue", r.ToQueue), CheckName("to_exchange", *cmp.Or(r.ToExchange, new(""))),
		CheckName("to_vhost", r.ToVhost), CheckName("to_broker", r.ToBroker))
}

// RequeueRequest is what messages.requeue takes.
type RequeueRequest struct {
	Scope
	Selection
	Run
	Via     string `json:"via,omitempty" help:"queue (the default) reaches only the queue where a message failed; exchange uses its original exchange."`
	ToQueue string `json:"to_queue,omitempty" nonzero:"" help:"Use this queue as every message's origin."`
	Edit
	Pacing
}

// ViaExchange reports whether messages go through their original exchange.
func (r RequeueRequest) ViaExchange() bool { return r.via() == "exchange" }

func (r RequeueRequest) via() string {
	return cmp.Or(strings.ToLower(strings.TrimSpace(r.Via)), "queue")
}

func (r RequeueRequest) validate() error {
	switch {
	case !r.ViaExchange() && r.via() != "queue":
		return mustBe("via", `"queue" or "exchange"`)
	case r.ViaExchange() && r.ToQueue != "":
		return Errorf(CodeBadRequest, "`to_queue` and `via` \"exchange\" exclude each other")
	}
	return cmp.Or(r.Scope.validate(), r.Require(), r.Selection.validate(), r.Run.validate(), r.Edit.validate(r.Selection), r.Pacing.validate(),
		CheckName("to_queue", r.ToQueue))
}

// PublishRequest is what messages.publish takes.
type PublishRequest struct {
	Scope
	Messages []Message `json:"messages" help:"Messages as list and export give them. Each goes out with its own routing_key."`
	ToQueue  string    `json:"to_queue,omitempty" nonzero:"" help:"Reach only this queue, whatever the routing keys. The target stays empty."`
	DryRun   bool      `json:"dry_run,omitempty" help:"Check the messages, name their destinations and publish nothing."`
	Plan     string    `json:"plan,omitempty" nonzero:"" help:"The plan from a dry run of the same command, with which it runs only once."`
	Wait     *bool     `json:"wait,omitempty" help:"False answers 202 with the job's id at once."`
	Reason   string    `json:"reason,omitempty" help:"Why you do this, for the job's record and the audit log. It selects nothing."`
}

func (r PublishRequest) run() Run {
	return Run{DryRun: r.DryRun, Plan: r.Plan, Wait: r.Wait, Reason: r.Reason}
}

func (r PublishRequest) validate() error {
	if len(r.Messages) == 0 {
		return Errorf(CodeBadRequest, "messages must hold at least one message")
	}
	for i, message := range r.Messages {
		if message.Truncated {
			return Errorf(CodeBadRequest, "messages[%d] has a truncated body", i).
				WithHint("`messages.export` gives whole messages")
		}
	}
	return cmp.Or(r.Scope.validate(), r.run().validate(), CheckName("to_queue", r.ToQueue))
}

// Counts is what an operation did. Scanned is always Removed + Kept + InDoubt.
type Counts struct {
	Job          string         `json:"job,omitempty" help:"The job's id, if the command was one."`
	DryRun       bool           `json:"dry_run,omitempty" help:"Nothing was changed; destinations says what would have been."`
	Plan         string         `json:"plan,omitempty" help:"From a dry run: send it in place of dry_run to act on exactly these messages. It lasts 15 minutes."`
	Fits         *int           `json:"fits,omitempty" help:"From a dry run whose destination has a length limit: how many of the messages it has room for."`
	UndoUntil    *Time          `json:"undo_until,omitempty" help:"The deleted messages, or the originals of edited ones, are in the trash: jobs.undo brings them back until this time."`
	Trash        string         `json:"trash,omitempty" help:"The queue that holds them meanwhile."`
	Permanent    bool           `json:"permanent,omitempty" help:"The deleted messages, or the originals of edited ones, are gone for good."`
	Stream       bool           `json:"stream,omitempty" help:"The queue is a stream. Nothing leaves one, so a requeue replays its messages and keeps them."`
	Total        int            `json:"total" help:"Messages in the queue at the start."`
	Scanned      int            `json:"scanned" help:"Messages looked at: removed + kept + in_doubt."`
	Matched      int            `json:"matched" help:"Messages that the selection picked, skipped ones included."`
	Removed      int            `json:"removed" help:"Messages that left the queue."`
	Kept         int            `json:"kept" help:"Messages still in the queue."`
	InDoubt      int            `json:"in_doubt" help:"Messages in flight at a fault. None is lost; each may exist twice."`
	Missing      int            `json:"missing,omitempty" help:"Messages of the plan that were no longer in the queue."`
	Remaining    *int           `json:"remaining,omitempty" help:"Messages ready in the queue at the end."`
	Saved        int            `json:"saved,omitempty" help:"Kept messages that their queue could not take back. They are in saved_to."`
	SavedTo      string         `json:"saved_to,omitempty" help:"The durable queue that has the saved messages."`
	Rotated      int            `json:"rotated" help:"Kept messages that were republished to their queue."`
	Published    int            `json:"published" help:"Copies that the broker confirmed at a destination."`
	FilterErrors int            `json:"filter_errors" help:"Messages on which the filter failed. They did not match."`
	Hint         string         `json:"hint,omitempty" help:"What the messages showed to be wrong with the filter or the edit."`
	Edits        []EditSample   `json:"edits,omitempty" help:"From a dry run that edits bodies: the first few, before and after."`
	Skipped      map[string]int `json:"skipped" help:"Matches left in the queue, by reason."`
	Destinations map[string]int `json:"destinations" help:"Copies by the queue that they reached."`
	ToVhost      string         `json:"to_vhost,omitempty" help:"The virtual host of the destinations, if they are not in the source's."`
	ToBroker     string         `json:"to_broker,omitempty" help:"The broker of the destinations, if the command named one."`
	Waiting      string         `json:"waiting,omitempty" help:"While a job runs: canary during the trial's wait, or destination while that is too deep or full."`
	WaitingUntil *Time          `json:"waiting_until,omitempty" help:"When the canary's wait ends."`
	Complete     bool           `json:"complete" help:"False if the selection may have matches that were not looked at."`
	Stopped      string         `json:"stopped,omitempty" help:"Why it is not complete: hold_budget, hold_time, reply_size, plan_size, idle, overtaken, delayed_retry or an error's code."`
}

// NewCounts returns zero counts whose maps are encoded as objects, not as null.
func NewCounts() Counts { return Counts{Skipped: map[string]int{}, Destinations: map[string]int{}} }

// Begun reports whether the operation got as far as its queue, so that an error reply carries its result.
func (c Counts) Begun() bool { return c.Skipped != nil }

// Reach counts one copy for each of the queues.
func (c *Counts) Reach(queues []string) {
	for _, queue := range queues {
		c.Destinations[queue]++
	}
}

// Tally returns the counts of any result that has them.
func (c *Counts) Tally() *Counts { return c }

// The values of Counts.Waiting.
const (
	WaitingCanary      = "canary"
	WaitingDestination = "destination"
)

// Reasons in Counts.Stopped, beside error codes.
const (
	StoppedHoldBudget   = "hold_budget"
	StoppedHoldTime     = "hold_time"
	StoppedReplySize    = "reply_size"
	StoppedPlanSize     = "plan_size"
	StoppedIdle         = "idle"
	StoppedOvertaken    = "overtaken"
	StoppedDelayedRetry = "delayed_retry"
)

// Reasons in Counts.Skipped, beside those of the frameworks.
const (
	SkippedNoOrigin        = "no_origin"
	SkippedOriginMissing   = "origin_missing"
	SkippedUnreachable     = "origin_unreachable"
	SkippedAmbiguousOrigin = "ambiguous_origin"
	SkippedForeignOrigin   = "foreign_origin"
	SkippedForbidden       = "forbidden"
	SkippedUnpublishable   = "unpublishable"
	SkippedUntrashable     = "untrashable"
	SkippedUnpatchable     = "unpatchable"
	SkippedUnencodable     = "unencodable"
	SkippedPartial         = "partial_view"
	SkippedTooLarge        = "too_large"
)
