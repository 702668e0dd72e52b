package origin

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// The Shovel and federation list a message's hops in these headers, newest first.
const (
	shovelHops     = "x-shovelled"
	federationHops = "x-received-from"
)

// A Shovel of the protocols AMQP 1.0 and local writes only a mark, in the place of any earlier one.
const shovelMark = "x-opt-shovelled-by"

// A Shovel can be set to write the time of its hop: in seconds beside shovelHops, in milliseconds beside shovelMark.
const (
	shovelSeconds      = "x-shovelled-timestamp"
	shovelMilliseconds = "x-opt-shovelled-timestamp"
)

func hasHopped(headers amqp.Table) bool {
	return has(headers, shovelHops) || has(headers, shovelMark) || has(headers, federationHops)
}

// hop is a message's way into this vhost from another. Zero fields were not recorded.
type hop struct {
	from            string
	fromQueue       string
	queue, exchange string // where it was delivered
	key             string // with exchange, where the Shovel set one
	time            time.Time
}

// elsewhere names the vhost or broker where the message failed, or is empty if it failed here.
//
// No header orders hops and failures, and most messages that make a hop are ordinary work that fails later.
// So a failure counts as local only where the newest hop of each kind is shown to have come before it.
func (e evidence) elsewhere(found failure, deaths []death) string {
	if has(e.Headers, shovelMark) {
		var h hop
		if milliseconds, stamped := WholeNumber(e.Headers[shovelMilliseconds]); stamped {
			h.time = time.UnixMilli(milliseconds)
		}
		if !e.failedAfter(h, found, deaths) {
			return cmp.Or(name(e.Headers[shovelMark]), unnamedPlace)
		}
	}
	shovelled, federated := tables(e.Headers[shovelHops]), tables(e.Headers[federationHops])
	if len(shovelled)+len(federated) == count(e.Headers[protocol.HeaderRequeuedHops]) {
		return "" // It has made no hop, or none since a requeue wiped its failures.
	}
	if i := slices.IndexFunc(shovelled, leavesVhost); i >= 0 {
		h := shovelHop(shovelled[i])
		if seconds, stamped := WholeNumber(e.Headers[shovelSeconds]); stamped && len(shovelled) == 1 { // else it may be an older hop's
			h.time = time.Unix(seconds, 0)
		}
		if !e.failedAfter(h, found, deaths) {
			return h.from
		}
	}
	if len(federated) > 0 {
		if h := federationHop(federated[0]); !e.failedAfter(h, found, deaths) {
			return h.from
		}
	}
	return ""
}

func (e evidence) failedAfter(h hop, found failure, deaths []death) bool {
	deadLetteredHere := func() bool { return len(deaths) > 0 && deaths[0].queue == found.queue && e.cameStraightFrom(deaths[0]) }
	switch {
	case h.queue == "" && h.exchange == "" && h.fromQueue != "": // the Shovel kept the message's own route
		return h.fromQueue == found.queue
	case h.queue == "" && h.exchange == "":
		// The Shovel may have used the very route of a dead letter, and two brokers' clocks may differ. So it takes both signs.
		return !h.time.IsZero() && found.time.Unix() > h.time.Unix() && deadLetteredHere()
	case h.queue != "" && h.queue == found.queue:
		return true
	case e.arrivedBy(h), IsErrorQueue(h.fromQueue), IsErrorQueue(h.exchange):
		return false
	case h.exchange != "" && h.exchange == found.exchange:
		return true
	case h.exchange != "" && slices.Contains(e.reached(h.exchange, cmp.Or(h.key, found.key)), found.queue):
		return true
	}
	return deadLetteredHere()
}

// arrivedBy reports whether the hop itself may have put the message where it was found.
func (e evidence) arrivedBy(h hop) bool {
	if h.queue != "" {
		return h.queue == e.arrival.queue || e.arrival.cameBy("", h.queue)
	}
	return h.exchange == e.arrival.exchange && (h.key == "" || h.key == e.arrival.key)
}

func shovelHop(entry amqp.Table) hop {
	h := hop{
		from: place(entry["src-uri"]), fromQueue: name(entry["src-queue"]), queue: name(entry["dest-queue"]),
		exchange: name(entry["dest-exchange"]), key: name(entry["dest-exchange-key"]),
	}
	switch {
	case h.queue != "":
	case !has(entry, "dest-exchange"):
		h.exchange = name(entry["src-exchange"])
	case h.exchange == "":
		h.queue = h.key
	}
	return h
}

// federationHop relies on a federated queue or exchange having its upstream's name, as it does by default.
func federationHop(entry amqp.Table) hop {
	return hop{from: place(entry["uri"]), queue: name(entry["queue"]), exchange: name(entry["exchange"])}
}

func leavesVhost(entry amqp.Table) bool {
	from := place(entry["src-uri"])
	return from == unnamedPlace || from != place(entry["dest-uri"])
}

const unnamedPlace = "another vhost"

// place is an AMQP URI with only its host and vhost.
func place(value any) string {
	uri, err := url.Parse(text(value))
	if err != nil || uri.Scheme == "" {
		return unnamedPlace
	}
	vhost := cmp.Or(strings.TrimPrefix(uri.Path, "/"), "/")
	return cmp.Or(name(uri.Scheme+"://"+uri.Host+"/"+url.PathEscape(vhost)), unnamedPlace)
}

// markHops records on a requeued copy how many hops it has made, since any later failure comes after those.
// The lists themselves must stay: federation breaks loops by them. A mark cannot be counted, so it goes, and so do the times.
func markHops(headers amqp.Table) {
	remove(headers, shovelMark, shovelSeconds, shovelMilliseconds)
	if hops := len(tables(headers[shovelHops])) + len(tables(headers[federationHops])); hops > 0 {
		headers[protocol.HeaderRequeuedHops] = int32(hops)
	}
}
