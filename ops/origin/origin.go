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

// The values of Plan.Skip.
const (
	SkipExpired            = "expired"
	SkipUnreadableEnvelope = "unreadable_envelope"
	SkipAmbiguousBody      = "ambiguous_body"
	SkipDamagedBody        = "damaged_body"
	SkipPHPSerializer      = "php_serializer"
)

// Plan says where a message goes for another attempt.
type Plan struct {
	// Origin is nil if nothing in the message says that it failed.
	Origin *protocol.Origin
	// Routed means that the origin's exchange and routing key are recorded facts.
	// An origin without a queue is ambiguous, unless it is routed to exactly one.
	Routed bool
	// Skip is why the message cannot be reset safely. The copy is valid all the same.
	Skip string
	// Deadline is the header behind SkipExpired. Setting or removing it lifts the skip.
	Deadline string
}

// convention is one framework's way of recording a failure.
type convention interface {
	name() string
	// recognises runs on every message, so it decodes nothing.
	recognises(delivery *amqp.Delivery, source string) bool
	// failure is the framework's record, or nil if it leaves that to the broker.
	failure(delivery *amqp.Delivery, source string) *failure
	// reset removes from out what would make another attempt fail or give up at once.
	reset(delivery *amqp.Delivery, out *amqp.Publishing) refusal
}

// conventions are tried in order. Those that wrap a message come first.
var conventions = [...]convention{
	easyNetQ{}, sneakers{}, massTransit{}, nServiceBus{}, rebus{}, wolverine{}, spring{}, watermill{}, symfony{}, celery{},
}

// failure is one record of where a message failed. Zero fields were not recorded.
type failure struct {
	queue, exchange, key string
	routed               bool
	reason, error        string
	time                 time.Time
	count                int
	wraps                bool // the message is an envelope around the one that failed
}

// refusal is zero if a reset succeeded.
type refusal struct{ skip, deadline string }

// Find returns where a message read from source failed, or nil.
func Find(delivery *amqp.Delivery, source string) *protocol.Origin {
	return locate(recognise(delivery, source), delivery, source).Origin
}

// Retry resets out, a copy of the delivery with a header map of its own, for
// another attempt. It does so even if the message has no origin.
func Retry(delivery *amqp.Delivery, source string, out *amqp.Publishing) Plan {
	framework := recognise(delivery, source)
	plan := locate(framework, delivery, source)
	remove(out.Headers, deathHeaders...)
	if framework != nil {
		refused := framework.reset(delivery, out)
		plan.Skip, plan.Deadline = refused.skip, refused.deadline
	}
	if plan.Origin != nil {
		// Also when empty, or a rotation after the next death would fill it in.
		out.Headers[protocol.HeaderOriginalExchange] = plan.Origin.Exchange
	}
	return plan
}

func recognise(delivery *amqp.Delivery, source string) convention {
	for _, framework := range conventions {
		if framework.recognises(delivery, source) {
			return framework
		}
	}
	return nil
}

func locate(framework convention, delivery *amqp.Delivery, source string) Plan {
	deaths := history(make([]death, 0, usualDeaths), delivery.Headers)
	var recorded *failure
	convention := "x-death"
	if framework != nil {
		recorded, convention = framework.failure(delivery, source), framework.name()
	}
	found := lastFailure(deaths, delivery, source)
	if recorded != nil {
		found = reconcile(*recorded, found, deaths)
	} else if len(deaths) == 0 {
		return Plan{}
	}
	return Plan{Routed: found.routed, Origin: &protocol.Origin{
		Queue: found.queue, Exchange: found.exchange, RoutingKey: found.key, Reason: found.reason,
		Error: errorText(found.error), Time: protocol.At(found.time), Deaths: max(found.count, 1), Convention: convention,
	}}
}

// reconcile prefers the framework's record, since deaths beside it mostly come
// from delay queues. The broker's wins when it shows a later failure elsewhere.
func reconcile(recorded, dead failure, deaths []death) failure {
	recorded.reason = cmp.Or(recorded.reason, "failed")
	if recorded.queue == "" && recorded.routed && recorded.exchange == "" {
		recorded.queue = name(recorded.key)
	}
	switch {
	case len(deaths) == 0 || recorded.wraps:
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

// errorText is what comes before a .NET stack trace.
func errorText(text string) string {
	text, _, _ = strings.Cut(text[:min(len(text), maxError)], "\n   at ")
	return strings.Clone(strings.TrimSpace(strings.ToValidUTF8(text, "")))
}
