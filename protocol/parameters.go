package protocol

import (
	"strings"
	"time"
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
	return s.First != "" || s.Checksums != nil || s.Where != "" || s.Limit != 0
}

// Require refuses an empty selection, as every method that changes a queue does.
func (s Selection) Require() error {
	if s.All || s.Narrows() {
		return nil
	}
	return Errorf(CodeBadRequest, "the command selects no messages").
		WithHint("give `first`, `checksums`, `where` or `limit`; or `all`, to act on every message")
}

func (s Selection) validate() error {
	switch {
	case s.First != "" && s.Checksums != nil:
		return Errorf(CodeBadRequest, "`first` and `checksums` exclude each other")
	case s.Checksums != nil && len(s.Checksums) == 0:
		return Errorf(CodeBadRequest, "checksums must not be empty")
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
	Progress bool   `json:"progress,omitempty" help:"Send 102 replies with the counts so far."`
	Wait     *bool  `json:"wait,omitempty" help:"False answers 202 with the job's id at once."`
}

func (r Run) run() Run { return r }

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

// Edit changes messages on their way.
type Edit struct {
	SetHeaders    Headers  `json:"set_headers,omitempty" help:"Headers to add or replace."`
	RemoveHeaders []string `json:"remove_headers,omitempty" help:"Headers to remove."`
	Body          *string  `json:"body,omitempty" help:"A new body, when exactly one checksum is selected."`
	BodyEncoding  string   `json:"body_encoding,omitempty" help:"How body is given: text (the default) or base64."`
}

// NewBody returns the bytes of Body, or nil if it is not set.
func (e Edit) NewBody() ([]byte, error) {
	if e.Body == nil {
		return nil, nil
	}
	return decodeBody(*e.Body, e.BodyEncoding)
}

func (e Edit) validate(selection Selection) error {
	if e.Body != nil && selection.First == "" && len(selection.Checksums) != 1 {
		return Errorf(CodeBadRequest, "a new body needs exactly one selected checksum").
			WithHint("give `first`, or `checksums` with one entry")
	}
	for name := range e.SetHeaders {
		if name == "CC" || name == "BCC" || name == "x-death" || strings.HasPrefix(name, "x-warrener-") {
			return Errorf(CodeBadRequest, "set_headers cannot set %q: it steers the broker or the agent", name)
		}
	}
	if _, err := e.SetHeaders.Table(); err != nil {
		return err
	}
	_, err := e.NewBody()
	return err
}
