package console

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// How many messages a queue's page shows: at first, and at most.
const (
	firstShown = 20
	mostShown  = 200
)

var queueTemplate = parse("queue.html")

type queuePage struct {
	location
	Where    string
	Search   string
	Read     time.Time
	Summary  *protocol.SummaryResult
	Groups   []groupRow
	Messages []messageView
	Failure  *protocol.Error
	Fault    *filterFault
	// Reads has the counts of each read of the queue, failed ones too, since any may have rotated or saved messages.
	Reads    []protocol.Counts
	accepted protocol.Run
	show     int
}

// Narrowed reports whether the page shows only what a filter or a search selects.
func (p queuePage) Narrowed() bool { return p.Where != "" || p.Search != "" }

// Matching is a change to the messages that match where and search, or to all if both are empty.
func (p queuePage) Matching(where, search string) change {
	return change{location: p.location, Where: where, Search: search, All: where == "" && search == ""}
}

// Force offers to read the queue at the cost for which that was refused.
func (p queuePage) Force() *offer { return offerToForce(p.Again(), p.accepted, p.Failure) }

// ReadOn offers to count the whole queue, if the summary stopped where rotation would go on.
func (p queuePage) ReadOn() *offer { return offerToReadOn(p.Again(), p.accepted, p.Summary.Counts) }

// Stream reports whether the queue is one, whose messages can be replayed but not moved or deleted.
func (p queuePage) Stream() bool { return p.Summary != nil && p.Summary.Stream }

// StreamNote explains a replay.
func (p queuePage) StreamNote() string {
	if p.Stream() {
		return display.ReplayNote
	}
	return ""
}

// Requeue is what the buttons that send messages back are called.
func (p queuePage) Requeue() string {
	return display.Capitalise(display.Verb(protocol.MessagesRequeue.Spec, p.Summary.Counts))
}

// Again is this page's own address.
func (p queuePage) Again() string { return p.showing(p.show) }

// More is the address of this page with more messages, if there are more.
func (p queuePage) More() string {
	if len(p.Messages) != p.show || p.show >= min(p.Summary.Matched, mostShown) {
		return ""
	}
	return p.showing(mostShown) + "#messages"
}

func (p queuePage) showing(n int) string {
	return link("/queue", with(p.Values(), "where", p.Where, "search", p.Search, "show", countText(n)))
}

func (c *console) showQueue(ctx context.Context, query url.Values) (view, error) {
	show, err := count(query, "show")
	if err != nil {
		return view{}, err
	}
	page := queuePage{
		location: locationOf(query), Where: strings.TrimSpace(query.Get("where")), Search: protocol.TrimSearch(query.Get("search")),
		Read: time.Now(), accepted: acceptedCosts(query), show: min(cmp.Or(show, firstShown), mostShown),
	}
	page.Failure = failureOf(c.read(ctx, &page))
	if page.Failure != nil && page.Failure.Code == protocol.CodeBadFilter {
		page.Fault = locateFault(page.Where, page.Failure.Message)
	}
	return view{template: queueTemplate, data: page, failure: page.Failure}, nil
}

// read costs the queue two reads at most, and does not try again after a failed one.
func (c *console) read(ctx context.Context, page *queuePage) error {
	selection := protocol.Selection{Where: page.Where, Search: page.Search}
	summary, err := client.Call(ctx, c.client, protocol.MessagesSummary, page.Queue,
		protocol.SummaryRequest{Scope: page.scope(), Selection: selection, Run: page.accepted})
	page.Reads = append(page.Reads, summary.Counts)
	if err != nil {
		return err
	}
	page.Summary = &summary
	for _, group := range summary.Groups {
		page.Groups = append(page.Groups, newGroupRow(group))
	}
	// With this limit the list ends at the last match, and need not read the queue to its end again.
	selection.Limit = min(page.show, summary.Matched)
	if selection.Limit == 0 {
		return nil
	}
	list, err := client.Call(ctx, c.client, protocol.MessagesList, page.Queue,
		protocol.ListRequest{Scope: page.scope(), Selection: selection, Run: page.accepted})
	list.FilterErrors = 0 // the summary has counted them
	page.Reads = append(page.Reads, list.Counts)
	if err != nil {
		return err
	}
	for _, message := range list.Messages {
		shown, err := newMessageView(page.location, message)
		if err != nil {
			return err
		}
		shown.InStream = summary.Stream
		page.Messages = append(page.Messages, shown)
	}
	return nil
}

// groupRow is a group of the default summary, whose key is origin queue, reason and error.
type groupRow struct {
	protocol.Group
	Cause string
	Place string // the reason and the origin queue
}

// HasOrigin reports whether a requeue is worth offering. Where the origin is in doubt, the person names the queue.
func (g groupRow) HasOrigin() bool {
	return g.CanRequeue() || g.SkipReason != protocol.SkippedNoOrigin
}

// CanRequeue reports whether a requeue needs no further choices.
func (g groupRow) CanRequeue() bool { return display.CanRequeue(g.Group) }

// Obstacle says what a requeue would skip.
func (g groupRow) Obstacle() string { return display.Capitalise(display.Obstacle(g.Group)) }

func newGroupRow(group protocol.Group) groupRow {
	var key [3]string
	for i, value := range group.Key[:min(len(group.Key), len(key))] {
		if value != nil {
			key[i] = *value
		}
	}
	queue, reason, failure := key[0], key[1], key[2]
	row := groupRow{Group: group, Cause: cmp.Or(failure, brokerReasons[reason], "No error recorded"), Place: reason}
	if reason == protocol.ReasonMoved {
		row.Place = "moved from " + queue
	} else if queue != "" {
		row.Place = cmp.Or(reason, "failed") + " in " + queue
	} else if route := display.Route(group); route != "" {
		row.Place = cmp.Or(reason, "failed") + ", sent to " + route
	}
	return row
}

// brokerReasons stand in for the error text that RabbitMQ does not record.
var brokerReasons = map[string]string{
	"rejected":       "A consumer rejected it",
	"expired":        "Its time to live ran out",
	"maxlen":         "The queue was at its length limit",
	"delivery_limit": "It was delivered too often",
}

// filterFault is the filter's faulty line, split around the character at fault.
type filterFault struct{ Before, At, After string }

var faultPosition = regexp.MustCompile(`line (\d+), column (\d+)`)

func locateFault(where, complaint string) *filterFault {
	position := faultPosition.FindStringSubmatch(complaint)
	if position == nil {
		return nil
	}
	line, _ := strconv.Atoi(position[1])
	column, _ := strconv.Atoi(position[2])
	lines := strings.Split(where, "\n")
	runes := []rune(lines[min(max(line, 1), len(lines))-1] + " ") // the space stands for the filter's end
	at := min(max(column, 1), len(runes)) - 1
	return &filterFault{string(runes[:at]), string(runes[at]), string(runes[at+1:])}
}
