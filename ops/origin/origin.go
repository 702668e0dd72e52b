// Package origin reads where a message failed, and resets it for another attempt.
//
// Everything it reads was written by some publisher: a header of any type or
// content gives a wrong or missing origin at worst, never a panic.
package origin

import (
	"cmp"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// Finder finds the origins of one vhost's messages. Lists, filters, summaries and
// requeues all ask one, and so they agree. A nil Finder goes by the message alone.
type Finder struct {
	// Teams are the conventions of the configuration file.
	Teams []Team
	// Topology may be nil. It is asked only about messages that do not say plainly where they failed.
	Topology Topology
}

// convention is one framework's way of recording a failure.
type convention interface {
	name() string
	// recognises runs on every message, so it decodes nothing.
	recognises(e evidence) bool
	// failure is the framework's record, or nil if it leaves that to the broker.
	failure(e evidence) *failure
	// reset removes from out what would make another attempt fail or give up at once.
	reset(delivery *amqp.Delivery, out *amqp.Publishing) refusal
}

// conventions are tried in order. Those that wrap a message come first.
var conventions = [...]convention{
	easyNetQ{}, sneakers{}, massTransit{}, nServiceBus{}, rebus{}, wolverine{}, spring{}, watermill{}, symfony{},
	celery{}, rascal{}, laravel{}, swarrot{}, brighter{}, dramatiq{},
}

// failure is one record of where a message failed. Zero fields were not recorded.
type failure struct {
	queue, exchange, key string
	routed               bool
	reason, error        string
	time                 time.Time
	count                int
	wraps                bool // the message is an envelope around the one that failed
	errorOnly            bool // the framework leaves all but the error to the broker
	waited               bool // the place is where a wait queue sent the message
}

// exists reports whether the record says more than an error's text.
func (f failure) exists() bool { return f.reason != "" || f.queue != "" }

// unplaced is the record without its queue and route, so that a requeue skips the message as ambiguous.
func (f failure) unplaced() failure { return failure{reason: f.reason, time: f.time, count: f.count} }

// Finding is where a message failed, with what Obstacle needs so as not to work that out again.
type Finding struct {
	// Origin is nil if nothing in the message says where it failed.
	Origin *protocol.Origin

	framework      convention
	routed, placed bool
}

// Find looks for where a message read from source failed.
func (f *Finder) Find(delivery *amqp.Delivery, source string) Finding {
	e := f.examine(delivery, source)
	framework := e.framework()
	plan := e.locate(framework, usualError(delivery.Headers))
	return Finding{Origin: plan.Origin, framework: framework, routed: plan.Routed, placed: plan.placed}
}

func (e evidence) framework() convention {
	for _, framework := range conventions {
		if framework.recognises(e) {
			return framework
		}
	}
	return nil
}

// locate weighs every record in the message, from the least specific to the most.
// otherError is the error's text if none of them has one.
func (e evidence) locate(framework convention, otherError string) Plan {
	deaths := history(make([]death, 0, usualDeaths), e.Headers)
	dead := e.pastWaitQueue(deaths, lastFailure(deaths, e.Delivery, e.source))
	found, convention := dead, "x-death"
	if framework != nil {
		convention = framework.name()
		found = reconcile(framework.failure(e), dead, deaths)
	}
	if team := e.team(); team != nil {
		convention = team.Name
		found = team.overrule(found, e.Headers, dead, deaths)
	}
	found.error = cmp.Or(found.error, otherError)
	origin := protocol.Origin{Deaths: max(found.count, 1), Convention: convention}
	placed := found.exists()
	switch {
	case placed:
		origin.Elsewhere = cmp.Or(e.movedFromElsewhere(found, deaths), e.elsewhere(found, deaths))
	case e.parked && e.arrival.queue != e.source:
		found, placed = e.beforeMove(found.error), true
		origin.Deaths, origin.Convention, origin.Elsewhere = 0, "warrener", e.movedFromElsewhere(found, deaths)
	case found.error == "":
		return Plan{}
	default:
		found.reason = "failed"
		if convention == "x-death" {
			origin.Convention = "headers"
		}
	}
	origin.Queue, origin.Exchange, origin.RoutingKey = found.queue, found.exchange, found.key
	origin.Reason, origin.Error, origin.Time = found.reason, errorText(found.error), protocol.At(found.time)
	return Plan{Origin: new(origin), Routed: found.routed, placed: placed}
}

// reconcile prefers the framework's record, since deaths beside it mostly come
// from delay queues. The broker's wins when it shows a later failure elsewhere.
func reconcile(record *failure, dead failure, deaths []death) failure {
	if record == nil {
		return dead
	}
	recorded := *record
	if recorded.errorOnly {
		dead.error = recorded.error
		return dead
	}
	recorded.reason = cmp.Or(recorded.reason, "failed")
	if recorded.queue == "" && recorded.routed && recorded.exchange == "" {
		recorded.queue = name(recorded.key)
	}
	if recorded.queue == "" && !recorded.routed && dead.waited {
		recorded.queue = dead.queue
	}
	switch {
	case !dead.exists() || recorded.wraps:
	case recorded.queue == dead.queue:
		if !recorded.routed {
			recorded.exchange, recorded.key, recorded.routed = dead.exchange, dead.key, dead.routed
		}
	case deaths[0].rejected() && !IsErrorQueue(dead.queue) && !recorded.time.After(dead.time):
		if recorded.queue == "" {
			dead.error = recorded.error
		} else if recorded.time.IsZero() { // two queues, and no telling which came last
			return failure{reason: recorded.reason, error: recorded.error}
		}
		return dead
	}
	return recorded
}

// maxError bounds the error text, which summaries keep for each group.
const maxError = 2000

// errorText is what comes before a .NET or Java stack trace.
func errorText(text string) string {
	text, _, _ = strings.Cut(text[:min(len(text), maxError)], "\n   at ")
	text, _, _ = strings.Cut(text, "\n\tat ")
	return strings.Clone(strings.TrimSpace(strings.ToValidUTF8(text, "")))
}
