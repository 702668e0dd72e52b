package console

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// The actions, which are also the CLI's verbs.
const (
	actionRequeue = "requeue"
	actionMove    = "move"
	actionDelete  = "delete"
)

// The forms of plan.To, beside the empty one.
const (
	toQueue          = "queue:"
	toExchange       = "exchange:"
	toOriginExchange = "origin:exchange"
)

// plan is a change to a queue. It lives in the address, from the first link to the confirmation.
type plan struct {
	location
	Action   string
	All      bool
	Where    string
	Checksum string
	Limit    int
	To       string
	Key      string // with an exchange; empty keeps each message's own
}

func planOf(query url.Values) (plan, error) {
	limit, err := count(query, "limit")
	p := plan{
		location: locationOf(query), Action: query.Get("action"),
		All: query.Has("all"), Where: strings.TrimSpace(query.Get("where")), Checksum: query.Get("checksum"), Limit: limit,
		To: query.Get("to"), Key: strings.TrimSpace(query.Get("key")),
	}
	if p.Action != actionRequeue && p.Action != actionMove && p.Action != actionDelete {
		return p, protocol.Errorf(protocol.CodeBadRequest, "action must be requeue, move or delete, not %.40q", p.Action)
	}
	return p, cmp.Or(err, p.Chosen().Require())
}

// Fixed are the parameters that the page of choices does not change.
func (p plan) Fixed() url.Values {
	query := with(p.Values(), "action", p.Action, "where", p.Where, "checksum", p.Checksum)
	if p.All {
		query.Set("all", "true")
	}
	return query
}

// URL is the address of this plan at one of its steps.
func (p plan) URL(step string) string {
	return link(step, with(p.Fixed(), "limit", countText(p.Limit), "to", p.To, "key", p.Key))
}

// Begin is the address of an action's first step. Only a move cannot be previewed without a choice.
func (p plan) Begin(action string) string {
	if p.Action = action; action == actionMove {
		return p.URL("/choose")
	}
	return p.URL("/preview")
}

// Back is the queue's page.
func (p plan) Back() string { return p.Filtered(p.Where) }

// Title is the action as a heading has it.
func (p plan) Title() string { return capitalise(p.Action) }

// Chosen is the selection without its limit.
func (p plan) Chosen() protocol.Selection {
	selection := protocol.Selection{All: p.All, Where: p.Where}
	if p.Checksum != "" {
		selection.Checksums = []string{p.Checksum}
	}
	return selection
}

// Selection picks the messages to act on.
func (p plan) Selection() protocol.Selection {
	selection := p.Chosen()
	selection.Limit = p.Limit
	return selection
}

// Destination puts To into words.
func (p plan) Destination() string {
	kind, name, _ := strings.Cut(p.To, ":")
	switch {
	case p.To == "" && p.Action == actionRequeue:
		return "the queue where each message failed"
	case p.To == "" || p.Action == actionDelete:
		return ""
	case p.To == toOriginExchange:
		return "each message's original exchange"
	case p.Key != "":
		return kind + " " + name + ", with the routing key " + p.Key
	}
	return kind + " " + name
}

// command returns the method and the request that carry the plan out.
func (p plan) command(run protocol.Run, pacing protocol.Pacing) (*protocol.Spec, any, error) {
	queue, isQueue := strings.CutPrefix(p.To, toQueue)
	exchange, isExchange := strings.CutPrefix(p.To, toExchange)
	move := protocol.MoveRequest{Scope: p.scope(), Selection: p.Selection(), Run: run, Pacing: pacing}
	requeue := protocol.RequeueRequest{Scope: p.scope(), Selection: p.Selection(), Run: run, Pacing: pacing}
	if p.Key != "" {
		move.ToRoutingKey = &p.Key
	}
	switch {
	case p.Action == actionDelete:
		return protocol.MessagesDelete.Spec, protocol.ScanRequest{Scope: p.scope(), Selection: p.Selection(), Run: run}, nil
	case p.Action == actionMove && isQueue:
		move.ToQueue = queue
		return protocol.MessagesMove.Spec, move, nil
	case p.Action == actionMove && isExchange:
		move.ToExchange = &exchange
		return protocol.MessagesMove.Spec, move, nil
	case p.Action == actionRequeue && p.To == toOriginExchange:
		requeue.Via = "exchange"
		return protocol.MessagesRequeue.Spec, requeue, nil
	case p.Action == actionRequeue && (isQueue || p.To == ""):
		requeue.ToQueue = queue
		return protocol.MessagesRequeue.Spec, requeue, nil
	}
	return nil, nil, protocol.Errorf(protocol.CodeBadRequest, "choose a destination for this %s", p.Action)
}

// pacingOf reads the confirmation's optional fields. The protocol checks their ranges.
func pacingOf(form url.Values) (pacing protocol.Pacing, err error) {
	if typed := strings.TrimSpace(form.Get("rate")); typed != "" {
		if pacing.Rate, err = strconv.ParseFloat(typed, 64); err != nil || pacing.Rate <= 0 {
			return pacing, protocol.Errorf(protocol.CodeBadRequest, "rate must be a number above zero, not %.40q", typed)
		}
	}
	if pacing.MaxDestinationDepth, err = count(form, "depth"); err != nil {
		return pacing, err
	}
	trial, err := count(form, "canary")
	if trial == 0 {
		return pacing, err
	}
	pacing.Canary = &protocol.Canary{Count: trial}
	if err := pacing.Canary.Wait.UnmarshalText([]byte(form.Get("wait"))); err != nil {
		return pacing, protocol.Errorf(protocol.CodeBadRequest, "the time to wait is %v", err)
	}
	return pacing, nil
}
