package console

import (
	"cmp"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// The forms of change.To, beside the empty one.
const (
	toQueue          = "queue:"
	toExchange       = "exchange:"
	toOriginExchange = "origin:exchange"
)

// change is what a person means to do to a queue. It lives in the address up to the
// preview. Its steps are the choices (which most methods may skip), the preview and the confirmation.
type change struct {
	location
	Method   *protocol.Spec // nil until Begin gives one
	All      bool
	Where    string
	Search   string
	Checksum string
	Limit    int
	To       string
	Key      string // with an exchange; empty keeps each message's own
	Patch    string
}

// methodFor finds the method that a verb stands for, among those that change a queue and can be previewed.
func methodFor(verb string) (*protocol.Spec, error) {
	methods := protocol.Methods()
	found := slices.IndexFunc(methods, func(m *protocol.Spec) bool {
		return m.Verb == verb && m.Changes && m.Target == protocol.TargetQueue && m.Takes("plan")
	})
	if found < 0 {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "%.40q is not an action on a queue", verb)
	}
	return methods[found], nil
}

func changeOf(query url.Values) (change, error) {
	method, badAction := methodFor(query.Get("action"))
	limit, badLimit := count(query, "limit")
	c := change{
		location: locationOf(query), Method: method,
		All: query.Has("all"), Where: strings.TrimSpace(query.Get("where")), Checksum: query.Get("checksum"), Limit: limit,
		Search: protocol.TrimSearch(query.Get("search")), To: query.Get("to"), Patch: strings.TrimSpace(query.Get("patch")),
	}
	if strings.HasPrefix(c.To, toExchange) {
		c.Key = strings.TrimSpace(query.Get("key"))
	}
	return c, cmp.Or(badAction, badLimit, c.Chosen().Require())
}

// Fixed are the parameters that the page of choices does not change.
func (c change) Fixed() url.Values {
	query := with(c.Values(), "action", c.Method.Verb, "where", c.Where, "search", c.Search, "checksum", c.Checksum)
	if c.All {
		query.Set("all", "true")
	}
	return query
}

// URL is the address of this change at one of its steps.
func (c change) URL(step string) string {
	return link(step, with(c.Fixed(), "limit", countText(c.Limit), "to", c.To, "key", c.Key, "patch", c.Patch))
}

// Begin is the address of a verb's first step.
func (c change) Begin(verb string) (_ string, err error) {
	c.Method, err = methodFor(verb)
	switch {
	case err != nil:
		return "", err
	case c.NeedsDestination():
		return c.URL("/choose"), nil
	}
	return c.URL("/preview"), nil
}

// Choose is the address of a verb's page of choices.
func (c change) Choose(verb string) (_ string, err error) {
	c.Method, err = methodFor(verb)
	if err != nil {
		return "", err
	}
	return c.URL("/choose"), nil
}

// Sends reports whether the messages go somewhere.
func (c change) Sends() bool { return c.Method.Takes("to_queue") }

// NeedsDestination reports whether the person must say where.
func (c change) NeedsDestination() bool { return c.Sends() && !c.Method.FindsDestinations }

// Back is the queue's page.
func (c change) Back() string { return c.Filtered(c.Where, c.Search) }

// Title is the verb as a heading has it.
func (c change) Title() string { return display.Capitalise(c.Method.Verb) }

// Chosen is the selection without its limit.
func (c change) Chosen() protocol.Selection {
	selection := protocol.Selection{All: c.All, Where: c.Where, Search: c.Search}
	if c.Checksum != "" {
		selection.Checksums = []string{c.Checksum}
	}
	return selection
}

// Selection picks the messages to act on.
func (c change) Selection() protocol.Selection {
	selection := c.Chosen()
	selection.Limit = c.Limit
	return selection
}

// Destination puts To into words.
func (c change) Destination() string {
	kind, name, _ := strings.Cut(c.To, ":")
	switch {
	case c.To == "" && c.Method.FindsDestinations:
		return "the queue where each message failed"
	case c.To == "":
		return ""
	case c.To == toOriginExchange:
		return "each message's original exchange"
	case c.Key != "":
		return kind + " " + name + ", with the routing key " + c.Key
	}
	return kind + " " + name
}

// request builds the method's request through the protocol's own decoder, which refuses a choice that the method does not take.
func (c change) request(run protocol.Run, pacing protocol.Pacing) (any, error) {
	parameters := struct {
		protocol.Scope
		protocol.Selection
		protocol.Run
		protocol.Pacing
		ToQueue      string `json:"to_queue,omitempty"`
		ToExchange   string `json:"to_exchange,omitempty"`
		ToRoutingKey string `json:"to_routing_key,omitempty"`
		Via          string `json:"via,omitempty"`
		Patch        string `json:"patch,omitempty"`
	}{Scope: c.scope(), Selection: c.Selection(), Run: run, Pacing: pacing, ToRoutingKey: c.Key, Patch: c.Patch}
	switch kind, name, _ := strings.Cut(c.To, ":"); {
	case c.To == toOriginExchange:
		parameters.Via = name
	case kind+":" == toQueue && name != "":
		parameters.ToQueue = name
	case kind+":" == toExchange && name != "":
		parameters.ToExchange = name
	case c.To != "" || c.NeedsDestination():
		return nil, protocol.Errorf(protocol.CodeBadRequest, "choose a destination for this %s", c.Method.Verb)
	}
	encoded, err := protocol.JSON.Marshal(parameters)
	if err != nil {
		return nil, err
	}
	request := reflect.New(c.Method.Request)
	err = protocol.JSON.Decode(encoded, request.Interface())
	return request.Elem().Interface(), err
}

// pacingOf reads the confirmation's optional fields. The protocol checks their ranges.
func pacingOf(form url.Values) (pacing protocol.Pacing, err error) {
	if typed := strings.TrimSpace(form.Get("rate")); typed != "" {
		pacing.Rate, err = strconv.ParseFloat(typed, 64)
		if err != nil || !(pacing.Rate > 0) || math.IsInf(pacing.Rate, 0) {
			return pacing, protocol.Errorf(protocol.CodeBadRequest, "rate must be a number above zero, not %.40q", typed)
		}
	}
	pacing.MaxDestinationDepth, err = count(form, "depth")
	if err != nil {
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
