package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

const (
	queuesOnAPage = 100
	// listingPageSize is how many entries one command fetches.
	listingPageSize = 1000
)

var queuesTemplate = parse("queues.html")

type queuesPage struct {
	Search      string
	Queues      []queueRow
	Page, Pages int
}

// Turn is the address of the page that many further on.
func (p queuesPage) Turn(pages int) string {
	return link("/", with(nil, "search", p.Search, "page", strconv.Itoa(p.Page+pages)))
}

type queueRow struct{ protocol.Queue }

// Waiting reports whether the queue holds dead letters.
func (q queueRow) Waiting() bool { return q.ReceivesDeadLetters && q.Messages > 0 }

// URL is the queue's page.
func (q queueRow) URL() string { return location{q.Vhost, q.Name}.URL() }

// deadLetters is what the list is sorted by.
func (q queueRow) deadLetters() int {
	if q.ReceivesDeadLetters {
		return q.Messages
	}
	return 0
}

func (c *console) showQueues(ctx context.Context, query url.Values) (view, error) {
	wanted, err := count(query, "page")
	if err != nil {
		return view{}, err
	}
	page := queuesPage{Search: strings.TrimSpace(query.Get("search"))}
	rows, err := c.queues(ctx, protocol.ListingRequest{Name: page.Search})
	if err != nil {
		return view{}, err
	}
	slices.SortFunc(rows, func(a, b queueRow) int {
		return cmp.Or(cmp.Compare(b.deadLetters(), a.deadLetters()), cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	page.Pages = (len(rows) + queuesOnAPage - 1) / queuesOnAPage
	page.Page = max(min(wanted, page.Pages), 1)
	page.Queues = rows[(page.Page-1)*queuesOnAPage : min(page.Page*queuesOnAPage, len(rows))]
	return view{template: queuesTemplate, data: page}, nil
}

// queues leaves out the agent's own, which it would refuse to read or fill.
func (c *console) queues(ctx context.Context, request protocol.ListingRequest) ([]queueRow, error) {
	var rows []queueRow
	err := eachPage(ctx, c.agent, protocol.QueuesList, request, func(result protocol.QueuesResult) protocol.Paging {
		for _, queue := range result.Queues {
			if queue.Vhost != c.agent.Vhost() || !c.names.OwnsQueue(queue.Name) {
				rows = append(rows, queueRow{queue})
			}
		}
		return result.Paging
	})
	return rows, err
}

func eachPage[Res any](ctx context.Context, agent *client.Client, method protocol.Method[protocol.ListingRequest, Res],
	request protocol.ListingRequest, take func(Res) protocol.Paging,
) error {
	request.PageSize = listingPageSize
	for request.Page = 1; ; request.Page++ {
		result, err := client.Call(ctx, agent, method, "", request)
		if err != nil || request.Page >= take(result).Pages {
			return err
		}
	}
}
