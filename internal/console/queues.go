package console

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

const queuesOnAPage = 100

var queuesTemplate = parse("queues.html", "warnings.html")

type queuesPage struct {
	Search string
	Queues []queueRow
	protocol.Paging
}

// Turn is the address of the page that many further on.
func (p queuesPage) Turn(pages int) string {
	return link("/", with(nil, "search", p.Search, "page", strconv.Itoa(p.Page+pages)))
}

type queueRow struct {
	protocol.Queue
	Warnings []warning
}

// Waiting reports whether the queue holds dead letters.
func (q queueRow) Waiting() bool { return q.ReceivesDeadLetters && q.Messages > 0 }

// DeadLettersTo says where the queue's own dead letters go.
func (q queueRow) DeadLettersTo() string { return display.DeadLetterTarget(q.Queue) }

// URL is the queue's page.
func (q queueRow) URL() string { return location{q.Vhost, q.Name}.URL() }

// showQueues searches and pages by itself, since a listing searches only names, and counts the queues that the page leaves out.
func (c *console) showQueues(ctx context.Context, query url.Values) (view, error) {
	wanted, err := count(query, "page")
	if err != nil {
		return view{}, err
	}
	page := queuesPage{Search: protocol.TrimSearch(query.Get("search"))}
	words := strings.Fields(strings.ToLower(page.Search))
	var found []queueRow
	for next, last := 1, 1; next <= last; next++ {
		listing := protocol.ListingRequest{Page: next, PageSize: protocol.MaxPageSize}
		rows, paging, err := c.queues(ctx, protocol.QueuesRequest{ListingRequest: listing, DeadLettersFirst: true})
		if err != nil {
			return view{}, err
		}
		found, last = append(found, slices.DeleteFunc(rows, func(row queueRow) bool { return !row.hasAll(words) })...), paging.Pages
	}
	page.Total, page.Pages = len(found), max((len(found)+queuesOnAPage-1)/queuesOnAPage, 1)
	page.Page = min(max(wanted, 1), page.Pages)
	page.Queues = found[(page.Page-1)*queuesOnAPage : min(page.Page*queuesOnAPage, len(found))]
	var vhosts []string
	for _, row := range page.Queues {
		vhosts = append(vhosts, row.Vhost)
	}
	warnings := c.warnings.in(ctx, vhosts...)
	for i, row := range page.Queues {
		page.Queues[i].Warnings = warnings[location{row.Vhost, row.Name}]
	}
	return view{template: queuesTemplate, data: page}, nil
}

// hasAll reports whether each word, in lower case, is in the queue's name or in its vhost's.
func (q queueRow) hasAll(words []string) bool {
	names := strings.ToLower(q.Vhost + " " + q.Name)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(names, word) })
}

// queues leaves out the agent's own, which it would refuse to read or fill, and the trash, which has its own page.
func (c *console) queues(ctx context.Context, request protocol.QueuesRequest) ([]queueRow, protocol.Paging, error) {
	result, err := client.Call(ctx, c.client, protocol.QueuesList, "", request)
	var rows []queueRow
	for _, queue := range result.Queues {
		if names := c.client.Names(); !names.IsTrash(queue.Name) && (queue.Vhost != c.client.Vhost() || !names.OwnsQueue(queue.Name)) {
			rows = append(rows, queueRow{Queue: queue})
		}
	}
	return rows, result.Paging, err
}
