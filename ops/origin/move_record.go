package origin

import (
	"net/url"
	"strings"
	"time"

	"github.com/warrener/warrener/protocol"
)

const (
	// maxMovedTo bounds the destinations that a record names. A message in any other is taken to have travelled on.
	maxMovedTo = 16
	// maxEarlierMoves bounds the older records in a header, which only undoing a move needs.
	maxEarlierMoves = 4
	// savedInfix is what protocol.Names.Saved puts between the agent's name and the queue's.
	savedInfix = ".saved."
)

// moveRecord is the header x-warrener-moved. All of it is in one header, since each header slows a move down.
// Its form is that of a URL's query, followed after a space by the header as it was before.
type moveRecord struct {
	job string
	// at and found are those of the first move, while the message has only been moved on since. at is in Unix time.
	at    int64
	found arrival
	home  home
	to    string // as joinQueues gives it
	// lastExchange and lastKey are how the message had come to the queue that this move took it from.
	lastExchange, lastKey string
	// mode is the delivery mode that the message had, in digits, if the move changed it.
	mode    string
	earlier string
}

func (r moveRecord) String() string {
	var out strings.Builder
	add := func(name, value string, wanted bool) {
		if wanted {
			out.WriteString("&" + name + "=" + url.QueryEscape(value))
		}
	}
	out.WriteString("at=" + time.Unix(r.at, 0).UTC().Format(time.RFC3339))
	add("from", r.found.queue, true)
	add("exchange", r.found.exchange, r.found.exchange != "")
	add("key", r.found.key, true)
	add("vhost", r.home.vhost, r.home.vhost != "")
	add("broker", r.home.broker, r.home.broker != "")
	out.WriteString("&to=" + r.to)
	add("job", r.job, true)
	add("last-exchange", r.lastExchange, r.lastExchange != r.found.exchange)
	add("last-key", r.lastKey, r.lastKey != r.found.key)
	add("mode", r.mode, r.mode != "")
	if r.earlier != "" {
		out.WriteString(" " + r.earlier)
	}
	return out.String()
}

// parseMove gives the zero record for a header that names no queue and route to which a message could go.
func parseMove(header string) (r moveRecord) {
	if header == "" {
		return r
	}
	header, r.earlier, _ = strings.Cut(header, " ")
	for field := range strings.SplitSeq(header, "&") {
		key, escaped, _ := strings.Cut(field, "=")
		value, err := url.QueryUnescape(escaped)
		if err != nil || key != "to" && len(value) > protocol.MaxName {
			return moveRecord{}
		}
		switch key {
		case "at":
			at, _ := time.Parse(time.RFC3339, value)
			r.at = max(at.Unix(), 0)
		case "from":
			r.found.queue = value
		case "exchange":
			r.found.exchange, r.lastExchange = value, value
		case "key":
			r.found.key, r.lastKey = value, value
		case "vhost":
			r.home.vhost = value
		case "broker":
			r.home.broker = value
		case "to":
			r.to = escaped
		case "job":
			r.job = value
		case "last-exchange":
			r.lastExchange = value
		case "last-key":
			r.lastKey = value
		case "mode":
			r.mode = value
		}
	}
	if r.found.queue == "" || !isName(r.found.queue) || !isName(r.found.exchange) {
		return moveRecord{}
	}
	return r
}

// recentMoves cuts a header down to the records that the next move keeps.
func recentMoves(header string) string {
	if strings.Count(header, " ") < maxEarlierMoves {
		return header
	}
	return strings.Join(strings.SplitN(header, " ", maxEarlierMoves+1)[:maxEarlierMoves], " ")
}

func joinQueues(queues []string) (joined string) {
	for i, queue := range queues[:min(len(queues), maxMovedTo)] {
		if i > 0 {
			joined += ","
		}
		joined += url.QueryEscape(queue)
	}
	return joined
}

// leadsTo reports whether the move put the message in queue. The record counts only while the message
// lies there: one that was moved to a work queue and has failed again carries a record that is out of date.
func (r moveRecord) leadsTo(queue string) bool {
	if r.to == "" {
		return false
	}
	escaped := url.QueryEscape(queue)
	_, savedFrom, saved := strings.Cut(escaped, savedInfix) // Saving a message is no journey of its own.
	for to := range strings.SplitSeq(r.to, ",") {
		if to == escaped || saved && to == savedFrom {
			return true
		}
	}
	return false
}
