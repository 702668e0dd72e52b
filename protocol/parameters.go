package protocol

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Scope is the parameter that every method but the HTTP ones takes.
type Scope struct {
	Vhost string `json:"vhost,omitempty" help:"The virtual host, if not the agent's."`
}

func (s Scope) scope() Scope { return s }

func (s Scope) validate() error { return CheckName("vhost", s.Vhost) }

// VhostOf returns the vhost that a request names, or "" for the agent's.
func VhostOf(request any) string {
	if scoped, ok := request.(interface{ scope() Scope }); ok {
		return scoped.scope().Vhost
	}
	return ""
}

// Selection picks messages. A message must pass every field that is set.
type Selection struct {
	First     string   `json:"first,omitempty" nonzero:"" help:"Only the head message, and only if it has this checksum."`
	Checksums []string `json:"checksums,omitempty" nonzero:"" help:"One message for each checksum, wherever it is. The first 16 or more digits of one will do."`
	Where     string   `json:"where,omitempty" nonzero:"" help:"Only messages that match this CEL filter."`
	Search    string   `json:"search,omitempty" nonzero:"" help:"Only messages with this text, in any letter case, in their body, headers, properties or routing key."`
	Limit     int      `json:"limit,omitempty" nonzero:"" help:"Act on at most this many matches. Skipped ones do not count."`
	All       bool     `json:"all,omitempty" help:"Every message."`
}

func (s Selection) selection() Selection { return s }

// SelectionOf returns a request's selection, if its method takes one.
func SelectionOf(request any) (Selection, bool) {
	selecting, ok := request.(interface{ selection() Selection })
	if !ok {
		return Selection{}, false
	}
	return selecting.selection(), true
}

// Narrows reports whether the selection can leave any message out.
func (s Selection) Narrows() bool {
	return s.First != "" || s.Checksums != nil || s.Filters() || s.Limit != 0
}

// Filters reports whether the selection goes by what messages hold.
func (s Selection) Filters() bool { return s.Where != "" || s.Search != "" }

// MaxSearch is the most bytes in a search.
const MaxSearch = 1024

// TrimSearch removes what pasting adds around a text: spaces, line ends and a byte order mark.
func TrimSearch(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}

// Require refuses an empty selection, as every method that changes a queue does.
func (s Selection) Require() error {
	if s.All || s.Narrows() {
		return nil
	}
	return Errorf(CodeBadRequest, "the command selects no messages").
		WithHint("give `first`, `checksums`, `where`, `search` or `limit`; or `all`, to act on every message")
}

func (s Selection) validate() error {
	switch {
	case s.First != "" && s.Checksums != nil:
		return Errorf(CodeBadRequest, "`first` and `checksums` exclude each other")
	case s.Checksums != nil && len(s.Checksums) == 0:
		return Errorf(CodeBadRequest, "checksums must not be empty")
	case s.Search != "" && TrimSearch(s.Search) == "":
		return Errorf(CodeBadRequest, "`search` must not be blank").WithHint("give it a value, or leave it out")
	case len(s.Search) > MaxSearch || !utf8.ValidString(s.Search):
		return Errorf(CodeBadRequest, "`search` must be UTF-8 text of at most %d bytes", MaxSearch)
	case s.Limit < 0:
		return mustBe("limit", "at least 1")
	}
	_, err := s.Prefixes()
	return err
}

// Run says how an operation is carried out.
type Run struct {
	DryRun   bool   `json:"dry_run,omitempty" help:"Count what would happen and change nothing."`
	Plan     string `json:"plan,omitempty" nonzero:"" help:"The plan from a dry run of the same command: act only on the messages that it named."`
	Rotate   bool   `json:"rotate,omitempty" help:"Go past the hold budget by republishing kept messages to their queue."`
	Force    bool   `json:"force,omitempty" help:"Read a queue although that is not free. The refusal names the cost."`
	Protocol string `json:"protocol,omitempty" nonzero:"" help:"amqp-1.0 if any of the queue's messages may be one, or amqp-0-9-1 if none is (default auto)."`
	Progress bool   `json:"progress,omitempty" help:"Send 102 replies with the counts so far."`
	Wait     *bool  `json:"wait,omitempty" help:"False answers 202 with the job's id at once."`
	Reason   string `json:"reason,omitempty" help:"Why you do this, for the job's record and the audit log. It selects nothing."`
}

// MaxReason is the most bytes in a reason.
const MaxReason = 1024

func (r Run) run() Run { return r }

func (r Run) validate() error {
	if len(r.Reason) > MaxReason || !utf8.ValidString(r.Reason) {
		return Errorf(CodeBadRequest, "`reason` must be UTF-8 text of at most %d bytes", MaxReason)
	}
	_, err := ParseProtocol(r.Protocol)
	return err
}

// RunOf returns a request's Run, if its method takes one.
func RunOf(request any) (Run, bool) {
	running, ok := request.(interface{ run() Run })
	if !ok {
		return Run{}, false
	}
	return running.run(), true
}

// Pacing slows a job down.
type Pacing struct {
	Rate                float64 `json:"rate,omitempty" nonzero:"" help:"Send at most this many messages a second."`
	MaxDestinationDepth int     `json:"max_destination_depth,omitempty" nonzero:"" help:"Wait while a destination holds this many messages."`
	Canary              *Canary `json:"canary,omitempty" help:"Send a few first, and stop if any comes back."`
}

func (p Pacing) pacing() Pacing { return p }

// Canary is a trial with the first few messages.
type Canary struct {
	Count int      `json:"count" help:"How many to send first."`
	Wait  Duration `json:"wait" help:"How long they get to fail again."`
}

// MinRate is the slowest pace, about one message in a quarter of an hour.
const MinRate = 0.001

func (p Pacing) validate() error {
	switch {
	case p.Rate != 0 && p.Rate < MinRate:
		return Errorf(CodeBadRequest, "rate must be at least %v", MinRate)
	case p.MaxDestinationDepth < 0:
		return mustBe("max_destination_depth", "at least 1")
	case p.Canary != nil && (p.Canary.Count < 1 || time.Duration(p.Canary.Wait) <= 0):
		return Errorf(CodeBadRequest, "a canary needs `canary.count` and `canary.wait`, each above zero").
			WithHint("for example a count of 10 and a wait of 30s")
	}
	return nil
}
