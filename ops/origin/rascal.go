package origin

import (
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
)

// rascal keeps its record in one table, which reaches the broker when a recovery strategy republishes or forwards.
type rascal struct{}

const rascalRecord = "rascal"

func (rascal) name() string { return "rascal" }

func (rascal) recognises(e evidence) bool { return subtable(e.Headers, rascalRecord) != nil }

func (rascal) failure(e evidence) *failure {
	record := subtable(e.Headers, rascalRecord)
	queue := name(record["originalQueue"])
	f := lastFailure(history(nil, e.Headers), e.Delivery, e.source)
	rejected := death{reason: f.reason}.rejected()
	switch {
	case queue == "" || rejected && f.queue != queue: // the record is from an earlier stop
		return nil
	case !rejected:
		f = failure{queue: queue}
	}
	f.error = text(subtable(record, "error")["message"])
	recovery := subtable(subtable(record, "recovery"), queue)
	f.count = max(f.count, count(recovery["republished"])+1, count(recovery["forwarded"]))
	// A republished message has come by the default exchange, so only the record knows its first route.
	if exchange, key, ok := route(record["originalExchange"], record["originalRoutingKey"]); ok {
		f.exchange, f.key, f.routed = trueExchange(exchange, queue, e.Delivery, e.source), key, true
	}
	return &f
}

// reset gives the message its attempts back in the queue where it failed, and keeps the rest of the record.
func (rascal) reset(_ *amqp.Delivery, out *amqp.Publishing) refusal {
	LiftImmediateNack(out.Headers)
	queue := text(subtable(out.Headers, rascalRecord)["originalQueue"])
	delete(ownRecovery(out.Headers), queue)
	return refusal{}
}

// LiftImmediateNack withdraws, in the headers of a copy, rascal's order to reject the message unhandled.
// rascal withdraws it by itself only when it sees the rejection in x-death, which a copy may not carry.
func LiftImmediateNack(headers amqp.Table) {
	if !has(headers, rascalRecord) {
		return
	}
	recovery := ownRecovery(headers)
	for queue := range recovery {
		if state := maps.Clone(subtable(recovery, queue)); state != nil {
			remove(state, "immediateNack", "xDeath")
			recovery[queue] = state
		}
	}
}

// ownRecovery gives headers a recovery table that the delivery does not share, and returns it. It may be nil.
func ownRecovery(headers amqp.Table) amqp.Table {
	record := maps.Clone(subtable(headers, rascalRecord))
	recovery := maps.Clone(subtable(record, "recovery"))
	if recovery != nil {
		record["recovery"], headers[rascalRecord] = recovery, record
	}
	return recovery
}
