package console

import (
	"cmp"
	"maps"
	"math"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// The values of the field "to".
const (
	toOrigin         = "origin"
	toOriginExchange = "origin-exchange"
	toQueue          = "queue"
	toExchange       = "exchange"
)

// form is all that was typed for a change, on either of its pages, exactly as it was typed.
type form map[string]string

var formFields = []string{
	"to", "to_queue", "keep_routing_key", "to_exchange", "to_routing_key", "to_vhost", "to_broker", "adopt_origins",
	"permanent", "limit", "patch", "body", "rate", "depth", "canary", "wait", "reason",
}

// with returns a copy that has the fields which were just sent. A checkbox follows a hidden field of its name, so the last value counts.
func (f form) with(sent url.Values) form {
	next := form{}
	maps.Copy(next, f)
	for _, name := range formFields {
		if values := sent[name]; len(values) > 0 {
			next[name] = values[len(values)-1]
		}
	}
	return next
}

// Paced reports whether any of the pacing's fields is filled in.
func (f form) Paced() bool { return f["rate"]+f["depth"]+f["canary"]+f["wait"] != "" }

// count reads an optional whole number; it is 0 if the field is blank.
func (f form) count(name, label string) (int, error) {
	return count(url.Values{label: {f[name]}}, label)
}

var (
	unitInWords = regexp.MustCompile(`(?i)(sec|min|h(?:ou)?r|day)[a-z]*`)
	errNoCanary = protocol.Errorf(protocol.CodeBadRequest, "a trial needs both how many messages to try first and how long to wait")
)

// pacing leaves the ranges to the protocol.
func (f form) pacing() (pacing protocol.Pacing, err error) {
	if typed := strings.TrimSpace(f["rate"]); typed != "" {
		pacing.Rate, err = strconv.ParseFloat(typed, 64)
		if err != nil || !(pacing.Rate > 0) || math.IsInf(pacing.Rate, 0) {
			return pacing, protocol.Errorf(protocol.CodeBadRequest, "“Messages a second” must be a number above zero, not %.40q", typed)
		}
	}
	depth, badDepth := f.count("depth", "“Wait while a destination holds”")
	trial, badTrial := f.count("canary", "“Try this many first”")
	wait := strings.TrimSpace(f["wait"])
	pacing.MaxDestinationDepth = depth
	switch err := cmp.Or(badDepth, badTrial); {
	case err != nil, trial == 0 && wait == "":
		return pacing, err
	case trial == 0:
		return pacing, errNoCanary
	}
	pacing.Canary = &protocol.Canary{Count: trial}
	short := unitInWords.ReplaceAllStringFunc(cmp.Or(wait, "30s"), func(unit string) string { return unit[:1] })
	if pacing.Canary.Wait.UnmarshalText([]byte(short)) != nil || pacing.Canary.Wait == 0 {
		return pacing, protocol.Errorf(protocol.CodeBadRequest, "the time to wait must be such as 30 seconds or 5m, not %.40q", wait)
	}
	return pacing, nil
}

// parameters are those of every method that a change may use.
type parameters struct {
	protocol.Scope
	protocol.Selection
	protocol.Run
	protocol.Pacing
	protocol.Edit
	Via            string `json:"via,omitempty"`
	ToQueue        string `json:"to_queue,omitempty"`
	KeepRoutingKey bool   `json:"keep_routing_key,omitempty"`
	ToExchange     string `json:"to_exchange,omitempty"`
	ToRoutingKey   string `json:"to_routing_key,omitempty"`
	ToVhost        string `json:"to_vhost,omitempty"`
	ToBroker       string `json:"to_broker,omitempty"`
	AdoptOrigins   bool   `json:"adopt_origins,omitempty"`
}

// parameters takes only the fields that belong to the chosen kind of destination. The others keep their text, for a change of mind.
func (c change) parameters() (p parameters, err error) {
	f := c.Form
	p = parameters{
		Scope: c.Asked.scope(), Selection: protocol.Selection{Checksums: c.Checksums}, Run: c.Accepted,
		Edit:    protocol.Edit{Patch: protocol.Patch(protocol.TrimSearch(f["patch"])), Body: c.editedBody()},
		ToVhost: f["to_vhost"], ToBroker: strings.TrimSpace(f["to_broker"]),
	}
	switch to := f["to"]; {
	case !c.Sends(), to == toOrigin:
	case to == toOriginExchange:
		p.Via = "exchange"
	case to == toQueue && f["to_queue"] != "":
		p.ToQueue, p.KeepRoutingKey = f["to_queue"], f["keep_routing_key"] != ""
	case to == toExchange && f["to_exchange"] != "":
		p.ToExchange, p.ToRoutingKey = f["to_exchange"], strings.TrimSpace(f["to_routing_key"])
	default:
		return p, protocol.Errorf(protocol.CodeBadRequest, "name the %s to %s the messages to", cmp.Or(to, toQueue), c.Verb())
	}
	p.AdoptOrigins = f["adopt_origins"] != "" && p.ToVhost+p.ToBroker != ""
	p.Permanent = f["permanent"] != "" && (c.Deletes() || p.Body != nil || p.Patch != "")
	p.Limit, err = f.count("limit", "“At most”")
	return p, err
}

// request builds a method's request through the protocol's own decoder, which refuses a parameter that the method does not take.
func (p parameters) request(method *protocol.Spec) (any, error) {
	encoded, err := protocol.JSON.Marshal(p)
	if err != nil {
		return nil, err
	}
	request := reflect.New(method.Request)
	err = protocol.JSON.Decode(encoded, request.Interface())
	return request.Elem().Interface(), err
}
