package origin

import (
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// deathHeaders are the broker's record of a message's past.
var deathHeaders = []string{
	"x-death", protocol.HeaderOriginalDeath, "x-delivery-count", "x-acquired-count",
	"x-first-death-queue", "x-first-death-reason", "x-first-death-exchange",
	"x-last-death-queue", "x-last-death-reason", "x-last-death-exchange",
}

// Deaths is a message's death history, newest first: x-death, then what an
// earlier copy hid from the broker. It is nil if the message has neither header.
func Deaths(headers amqp.Table) []any {
	return slices.Collect(entries(headers))
}

func entries(headers amqp.Table) iter.Seq[any] {
	return func(yield func(any) bool) {
		for _, name := range [...]string{"x-death", protocol.HeaderOriginalDeath} {
			value, present := headers[name]
			list, isList := value.([]any)
			if present && !isList {
				list = []any{value}
			}
			for _, entry := range list {
				if !yield(entry) {
					return
				}
			}
		}
	}
}

// death is one entry of the history.
type death struct {
	queue, reason, exchange, key string
	routed                       bool
	count                        int
	time                         time.Time
}

func (d death) rejected() bool { return d.reason == "rejected" || d.reason == "delivery_limit" }

// history appends the entries that name a queue, newest first.
func history(deaths []death, headers amqp.Table) []death {
	for entry := range entries(headers) {
		fields, _ := entry.(amqp.Table)
		d := death{queue: name(fields["queue"]), reason: text(fields["reason"]), count: max(count(fields["count"]), 1)}
		if d.queue == "" {
			continue
		}
		d.time, _ = fields["time"].(time.Time)
		if keys, _ := fields["routing-keys"].([]any); len(keys) > 0 { // the rest are CC keys
			d.exchange, d.key, d.routed = route(fields["exchange"], keys[0])
		}
		deaths = append(deaths, d)
	}
	return deaths
}

// lastFailure picks the newest rejection, else the newest death: expiry from a
// retry queue is not where the message failed.
func lastFailure(delivery *amqp.Delivery, source string) Plan {
	deaths := history(make([]death, 0, 4), delivery.Headers)
	if len(deaths) == 0 {
		return Plan{}
	}
	last := deaths[max(slices.IndexFunc(deaths, death.rejected), 0)]
	origin := &protocol.Origin{
		Queue: last.queue, RoutingKey: last.key, Reason: last.reason, Time: protocol.At(last.time), Convention: "x-death",
	}
	// A move back to the queue leaves the entry of the earlier death, which has the true exchange.
	arrival := last
	for _, d := range deaths {
		if d.queue == last.queue && d.reason == last.reason {
			origin.Deaths += min(d.count, math.MaxInt32-origin.Deaths)
		}
		if _, detoured := detour(arrival.exchange, arrival.queue); detoured && d.routed && d.queue == last.queue && d.key == last.key {
			arrival = d
		}
	}
	if last.routed {
		origin.Exchange = arrival.exchange
		if original, ok := delivery.Headers[protocol.HeaderOriginalExchange].(string); ok && broughtByAgent(arrival, delivery, source) {
			origin.Exchange = original
		}
	}
	return Plan{Origin: origin, Routed: last.routed}
}

// broughtByAgent reports whether the message reached the queue where it died as
// an agent's copy. Only then is x-warrener-original-exchange older than the
// death; a first copy made after it puts the dead-letter exchange there.
func broughtByAgent(arrival death, delivery *amqp.Delivery, source string) bool {
	agent, detoured := detour(arrival.exchange, arrival.queue)
	copier, copied := detour(delivery.Exchange, source)
	switch {
	case !detoured:
		return false
	case agent != "":
		return copier == "" || copier == agent // else a user's exchange, named like orders.to.billing
	case has(delivery.Headers, protocol.HeaderRequeueCount):
		return true // Retry has set the header
	}
	return !copied && !has(delivery.Headers, protocol.HeaderMoveCount)
}

// detour reports whether exchange is a way that an agent takes to queue: the
// default exchange, or the fanout of the agent whose name it returns.
func detour(exchange, queue string) (agent protocol.Names, ok bool) {
	for end := len(exchange); end > 0; {
		if end = strings.LastIndex(exchange[:end], ".to."); end > 0 && protocol.Names(exchange[:end]).To(queue) == exchange {
			return protocol.Names(exchange[:end]), true
		}
	}
	return "", exchange == ""
}
