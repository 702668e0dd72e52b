package origin

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// The Shovel and federation list a message's hops in these headers, newest first.
const (
	shovelHops     = "x-shovelled"
	federationHops = "x-received-from"
	// shovelMark is all that a Shovel of the protocols AMQP 1.0 and local writes.
	shovelMark = "x-opt-shovelled-by"
)

// hop is a message's way into this vhost from another. Zero fields were not recorded.
type hop struct {
	from            string
	fromQueue       string
	queue, exchange string // where it was delivered
	key             string // with exchange, where the Shovel set one
}

// elsewhere names the vhost or broker where the message failed, or is empty if it failed here.
//
// No header orders hops and failures, and most messages that make a hop are ordinary work that fails later.
// So a failure counts as local only where the newest hop of each kind is shown to have come before it.
func (e evidence) elsewhere(found failure, deaths []death) string {
	if has(e.Headers, shovelMark) {
		return cmp.Or(name(e.Headers[shovelMark]), unnamedPlace)
	}
	shovelled, federated := tables(e.Headers[shovelHops]), tables(e.Headers[federationHops])
	if len(shovelled)+len(federated) == count(e.Headers[protocol.HeaderRequeuedHops]) {
		return "" // It has made no hop, or none since a requeue wiped its failures.
	}
	if i := slices.IndexFunc(shovelled, leavesVhost); i >= 0 {
		if h := shovelHop(shovelled[i]); !e.failedAfter(h, found, deaths) {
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
	switch {
	case h.queue == "" && h.exchange == "": // the Shovel kept the message's own route, which may be a dead letter's
		return h.fromQueue != "" && h.fromQueue == found.queue
	case h.queue != "" && h.queue == found.queue:
		return true
	case e.arrivedBy(h), IsErrorQueue(h.fromQueue), IsErrorQueue(h.exchange):
		return false
	case h.exchange != "" && h.exchange == found.exchange:
		return true
	case h.exchange != "" && slices.Contains(e.reached(h.exchange, cmp.Or(h.key, found.key)), found.queue):
		return true
	case len(deaths) > 0 && deaths[0].queue == found.queue:
		exchange, key, known := e.routeAfter(deaths[0])
		return known && e.arrival.cameBy(exchange, key)
	}
	return false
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
		from: place(entry["src-uri"]), fromQueue: text(entry["src-queue"]), queue: text(entry["dest-queue"]),
		exchange: text(entry["dest-exchange"]), key: text(entry["dest-exchange-key"]),
	}
	switch {
	case h.queue != "":
	case !has(entry, "dest-exchange"):
		h.exchange = text(entry["src-exchange"])
	case h.exchange == "":
		h.queue = h.key
	}
	return h
}

// federationHop relies on a federated queue or exchange having its upstream's name, as it does by default.
func federationHop(entry amqp.Table) hop {
	return hop{from: place(entry["uri"]), queue: text(entry["queue"]), exchange: text(entry["exchange"])}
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
// The lists themselves must stay: federation breaks loops by them.
func markHops(headers amqp.Table) {
	if hops := len(tables(headers[shovelHops])) + len(tables(headers[federationHops])); hops > 0 {
		headers[protocol.HeaderRequeuedHops] = int32(hops)
	}
}
