package origin

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// Mover writes the records of one job's moves. It is for one goroutine.
type Mover struct {
	Job string
	// Crossing is zero for moves within a vhost.
	Crossing Crossing
	// Adopts says that the destination's queues stand for those of the same names in which the messages failed.
	Adopts bool
	// Persists says that every copy is persistent, whatever its original said.
	Persists bool

	// Most messages get the same header as the one before, and share it.
	last       moveRecord
	lastHeader any
}

// Crossing is the way of a move to another vhost. The brokers are clusters' names, and empty within one broker.
type Crossing struct{ FromVhost, ToVhost, FromBroker, ToBroker string }

// Record writes into out, the headers of a copy that is going to those queues, where the delivery was found.
// A message that is moved on from its parking place keeps the origin that the first move recorded.
func (m *Mover) Record(delivery *amqp.Delivery, source string, to []string, out amqp.Table) {
	before := text(delivery.Headers[protocol.HeaderMoved])
	previous, now := parseMove(before), arrivalIn(delivery, source)
	record := moveRecord{job: m.Job, at: time.Now().Unix(), found: now, to: joinQueues(to), earlier: recentMoves(before)}
	record.lastExchange, record.lastKey = now.exchange, now.key
	if m.Persists && delivery.DeliveryMode != amqp.Persistent {
		record.mode = strconv.Itoa(int(delivery.DeliveryMode))
	}
	if previous.leadsTo(source) {
		record.at, record.found, record.home = previous.at, previous.found, previous.home
	} else if previous.home != (home{}) {
		if failed := new(Finder).Find(delivery, source).Origin; failed != nil && failed.Elsewhere != "" {
			record.home = previous.home
		}
	}
	record.home = record.home.after(m.Crossing)
	if m.Adopts {
		record.home = home{}
	}
	if record != m.last {
		m.last, m.lastHeader = record, record.String()
	}
	out[protocol.HeaderMoved] = m.lastHeader
}

// MovedBy is the job that last moved the message with these headers, or empty.
func MovedBy(headers amqp.Table) string { return lastMove(headers).job }

// MovedFrom is the queue in which a move first found the message with these headers, or empty.
func MovedFrom(headers amqp.Table) string { return lastMove(headers).found.queue }

// Unmove takes the record of the last move out of a copy, gives the copy the delivery mode that it had before,
// and tells how the message had come to the queue that it was moved from.
func Unmove(out *amqp.Publishing) (exchange, key string) {
	record := lastMove(out.Headers)
	delete(out.Headers, protocol.HeaderMoved)
	if record.earlier != "" {
		out.Headers[protocol.HeaderMoved] = record.earlier
	}
	if mode, err := strconv.ParseUint(record.mode, 10, 8); err == nil {
		out.DeliveryMode = uint8(mode)
	}
	return record.lastExchange, record.lastKey
}

func lastMove(headers amqp.Table) moveRecord { return parseMove(text(headers[protocol.HeaderMoved])) }

// home is where a message's origin lies, if not in the vhost where the message is. broker is empty if it is the same one.
type home struct{ vhost, broker string }

// after is the home of a message that has made the crossing.
func (h home) after(c Crossing) home {
	if c == (Crossing{}) {
		return h
	}
	h.vhost = cmp.Or(h.vhost, c.FromVhost)
	switch h.broker {
	case "":
		h.broker = c.FromBroker
	case c.ToBroker:
		h.broker = ""
	}
	if h == (home{vhost: c.ToVhost}) {
		return home{}
	}
	return h
}

func (h home) String() string {
	if h.broker == "" {
		return "vhost " + h.vhost
	}
	return "vhost " + h.vhost + " on " + h.broker
}

// arrivalIn is how the delivery came to source, as far as the delivery itself tells.
func arrivalIn(delivery *amqp.Delivery, source string) arrival {
	found := arrival{queue: source, exchange: delivery.Exchange, key: delivery.RoutingKey}
	if _, detoured := detour(delivery.Exchange, source); detoured {
		found.exchange = PublishedTo(delivery)
	}
	return found
}

// beforeMove is the home of a parked message that records no failure: the queue that it was taken from.
func (e evidence) beforeMove(errorText string) failure {
	found := failure{
		queue: e.arrival.queue, exchange: e.arrival.exchange, key: e.arrival.key, routed: true, reason: protocol.ReasonMoved, error: errorText,
	}
	if at := lastMove(e.Headers).at; at > 0 {
		found.time = time.Unix(at, 0).UTC()
	}
	return found
}

// movedFromElsewhere names the vhost that the failure belongs to, if a move has brought the message from there.
//
// A message that has left the queue where the move put it has failed here, unless it only
// expired or was pushed out, and the failure that counts for it is still the older one.
func (e evidence) movedFromElsewhere(found failure, deaths []death) string {
	record := lastMove(e.Headers)
	if record.home == (home{}) {
		return ""
	}
	left := slices.IndexFunc(deaths, func(d death) bool { return record.leadsTo(d.queue) })
	since := deaths[:left+1]
	drifted := left >= 0 && found.time.Unix() <= record.at && !slices.ContainsFunc(since, func(d death) bool { return d.queue == found.queue })
	if e.parked || drifted {
		return record.home.String()
	}
	return ""
}
