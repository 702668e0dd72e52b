package origin

import (
	"math"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// usualDeaths is the length of history that is read without allocating.
const usualDeaths = 4

// DeadLetterHeaders are those that the broker overwrites when it dead-letters a message.
var DeadLetterHeaders = [...]string{
	"x-death", "x-first-death-queue", "x-first-death-reason", "x-first-death-exchange",
	"x-last-death-queue", "x-last-death-reason", "x-last-death-exchange",
}

// IsHistory reports whether a header records a message's past, and so must not go along on another attempt.
func IsHistory(header string) bool {
	return slices.Contains(DeadLetterHeaders[:], header) || header == protocol.HeaderOriginalDeath || header == protocol.HeaderMoved ||
		header == "x-delivery-count" || header == "x-acquired-count"
}

// Deaths is a message's death history, newest first: x-death, then what an
// earlier copy hid from the broker. It is nil if the message has neither header.
func Deaths(headers amqp.Table) []any { return appendEntries(nil, headers) }

func appendEntries(entries []any, headers amqp.Table) []any {
	for _, name := range [...]string{"x-death", protocol.HeaderOriginalDeath} {
		value, present := headers[name]
		if list, ok := value.([]any); ok {
			entries = append(entries, list...)
		} else if present {
			entries = append(entries, value)
		}
	}
	return entries
}

// appendTables appends the entries of a death history that are tables.
func appendTables(found []amqp.Table, headers amqp.Table) []amqp.Table {
	for _, entry := range appendEntries(make([]any, 0, usualDeaths), headers) {
		if table, ok := entry.(amqp.Table); ok {
			found = append(found, table)
		} else {
			found = append(found, tables(entry)...)
		}
	}
	return found
}

// death is one entry of the history.
type death struct {
	queue, reason, exchange, key string
	routed                       bool
	ownTTL                       bool // the message had an expiration
	count                        int
	time                         time.Time
}

func (d death) rejected() bool { return d.reason == "rejected" || d.reason == "delivery_limit" }

// history appends the entries that name a queue where a message can fail, newest first.
func history(deaths []death, headers amqp.Table) []death {
	for _, entry := range appendTables(make([]amqp.Table, 0, usualDeaths), headers) {
		d := death{queue: name(entry["queue"]), reason: text(entry["reason"]), count: max(count(entry["count"]), 1)}
		if d.queue == "" || isCeleryDelayQueue(d.queue) {
			continue
		}
		d.time = moment(entry["time"], time.RFC3339)
		d.ownTTL = d.reason == "expired" && has(entry, "original-expiration")
		if keys, _ := entry["routing-keys"].([]any); len(keys) > 0 { // the rest are CC keys
			d.exchange, d.key, d.routed = route(entry["exchange"], keys[0])
		}
		deaths = append(deaths, d)
	}
	if len(deaths) > 0 {
		return deaths
	}
	// A stream before RabbitMQ 3.13 drops x-death, as it does every array, and keeps these.
	for _, header := range [...][2]string{{"x-last-death-queue", "x-last-death-reason"}, {"x-first-death-queue", "x-first-death-reason"}} {
		if queue := name(headers[header[0]]); queue != "" && !isCeleryDelayQueue(queue) {
			deaths = append(deaths, death{queue: queue, reason: text(headers[header[1]]), count: 1})
		}
	}
	return slices.Compact(deaths)
}

// lastFailure picks the newest rejection, else the newest death: expiry from a
// retry queue is not where the message failed.
func lastFailure(deaths []death, delivery *amqp.Delivery, source string) failure {
	if len(deaths) == 0 {
		return failure{}
	}
	last := deaths[max(slices.IndexFunc(deaths, death.rejected), 0)]
	found := failure{queue: last.queue, key: last.key, routed: last.routed, reason: last.reason, time: last.time}
	exchange := last.exchange
	for _, d := range deaths {
		if d.queue != last.queue {
			continue
		}
		if d.reason == last.reason {
			found.count += min(d.count, math.MaxInt32-found.count)
		}
		// After a move back to the queue, the earlier death there has the true exchange.
		if _, detoured := detour(exchange, d.queue); detoured && d.routed && d.key == last.key {
			exchange = d.exchange
		}
	}
	// If a move brought it here after a death elsewhere, the remembered exchange goes with another key.
	first := deaths[len(deaths)-1]
	movedHere := exchange == "" && moved(delivery) && first.rejected() && first.key != last.key
	if last.routed && !movedHere {
		found.exchange = trueExchange(exchange, last.queue, delivery, source)
	}
	return found
}
