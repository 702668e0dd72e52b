package origin

import (
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// LatestFailure is a time by which a message with that origin and those headers had failed for the last time.
// It is zero if they do not settle that. On every version of RabbitMQ an entry of x-death has the time of the
// first of the deaths that it counts, and a consumer that parks a message itself adds no entry.
func LatestFailure(found *protocol.Origin, headers amqp.Table) time.Time {
	if found == nil || found.Time == nil {
		return time.Time{}
	}
	at, deaths := found.Time.Time, history(nil, headers)
	recordedSince := !slices.ContainsFunc(deaths, func(d death) bool { return !at.After(d.time) })
	if !recordedSince && (deaths[0].count > 1 || deaths[0].reason != found.Reason || !deaths[0].time.Equal(at)) {
		return time.Time{}
	}
	return roundedUp(at)
}

// Arrival is a time by which the message was in source, or zero unless a move or dead-lettering brought it straight there.
func (f *Finder) Arrival(delivery *amqp.Delivery, source string) time.Time {
	if hasHopped(delivery.Headers) {
		return time.Time{}
	}
	if record := lastMove(delivery.Headers); record.leadsTo(source) {
		if record.earlier != "" || record.at == 0 { // It has the time of the first move.
			return time.Time{}
		}
		return roundedUp(time.Unix(record.at, 0))
	}
	deaths := history(nil, delivery.Headers)
	if len(deaths) == 0 || deaths[0].count > 1 || deaths[0].time.IsZero() || !has(delivery.Headers, "x-death") {
		return time.Time{}
	}
	if !f.examine(delivery, source).cameStraightFrom(deaths[0]) {
		return time.Time{}
	}
	return roundedUp(deaths[0].time)
}

// roundedUp allows for a time that was cut to whole seconds.
func roundedUp(at time.Time) time.Time {
	if at.Nanosecond() == 0 {
		return at.Add(time.Second)
	}
	return at
}
