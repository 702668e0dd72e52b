package origin

import (
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// The reasons for which a framework's message cannot be reset safely.
const (
	SkipExpired            = "expired"
	SkipUnreadableEnvelope = "unreadable_envelope"
	SkipAmbiguousBody      = "ambiguous_body"
	SkipDamagedBody        = "damaged_body"
	SkipPHPSerializer      = "php_serializer"
)

// Plan says where a message goes for another attempt.
type Plan struct {
	// Origin is nil if nothing in the message says where it failed. A requeue has no use for the
	// error, so unlike Find it does not search the usual headers for one.
	Origin *protocol.Origin
	// Routed means that the origin's exchange and routing key are recorded facts.
	Routed bool
	// Skip is why the message cannot go back safely. The copy is valid all the same.
	Skip string
	// Deadline is the header behind SkipExpired, or DeadlineInBody. An edit of it lifts the skip.
	Deadline string

	placed bool // the message records where it failed, and not only an error
}

// DeadlineInBody stands for the body in Plan.Deadline.
const DeadlineInBody = "(body)"

// refusal is zero if a reset succeeded.
type refusal struct{ skip, deadline string }

// Retry resets out for another attempt, even if the message has no origin.
// out is a copy of the delivery, whose header map is its own and has no header for which IsHistory is true.
func (f *Finder) Retry(delivery *amqp.Delivery, source string, out *amqp.Publishing) Plan {
	e := f.examine(delivery, source)
	framework := e.framework()
	plan := e.locate(framework, "").withReset(framework, delivery, out)
	for _, team := range e.teams {
		team.reset(out.Headers)
	}
	markHops(out.Headers)
	if plan.placed {
		// Also when empty, or a rotation after the next death would fill it in.
		out.Headers[protocol.HeaderOriginalExchange] = plan.Origin.Exchange
	}
	return plan
}

// withReset has the framework, if there is one, reset out, and adds any reason to skip the message.
func (plan Plan) withReset(framework convention, delivery *amqp.Delivery, out *amqp.Publishing) Plan {
	if framework != nil {
		refused := framework.reset(delivery, out)
		plan.Skip, plan.Deadline = refused.skip, refused.deadline
	}
	if plan.Origin != nil && plan.Origin.Elsewhere != "" {
		plan.Skip, plan.Deadline = protocol.SkippedForeignOrigin, ""
	}
	return plan
}

// Home is the queue that a plan leads to for a message with these headers, or else the reason to skip the message.
// It is empty with no reason only if the Finder has no Topology to follow a route in.
func (f *Finder) Home(plan Plan, headers amqp.Table) (queue, skip string) {
	switch {
	case !plan.placed:
		return "", protocol.SkippedNoOrigin
	case plan.Origin.Queue != "":
		return plan.Origin.Queue, ""
	case !plan.Routed:
		return "", protocol.SkippedAmbiguousOrigin
	case f == nil || f.Topology == nil:
		return "", ""
	}
	queues, certain := f.Topology.Route(plan.Origin.Exchange, plan.Origin.RoutingKey, headers)
	switch {
	case len(queues) > 1 || !certain:
		return "", protocol.SkippedAmbiguousOrigin
	case len(queues) == 0:
		return "", protocol.SkippedOriginMissing
	}
	return queues[0], ""
}

// Obstacle is the reason for which a requeue would skip the message, as far as
// that depends on the message and the vhost's queues, and not on the caller.
func (f *Finder) Obstacle(delivery *amqp.Delivery, found Finding) string {
	var scratch *amqp.Publishing
	if found.framework != nil {
		scratch = &amqp.Publishing{Headers: maps.Clone(delivery.Headers), Body: delivery.Body}
		if scratch.Headers == nil {
			scratch.Headers = amqp.Table{}
		}
	}
	plan := Plan{Origin: found.Origin, Routed: found.routed, placed: found.placed}.withReset(found.framework, delivery, scratch)
	if plan.Skip != "" {
		return plan.Skip
	}
	queue, skip := f.Home(plan, delivery.Headers)
	if skip == "" && f != nil && (evidence{topology: f.Topology}).lacksQueue(queue) {
		return protocol.SkippedOriginMissing
	}
	return skip
}
