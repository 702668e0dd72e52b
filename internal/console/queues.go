package console

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

const queuesOnAPage = 100

var queuesTemplate = parse("queues.html")

type queuesPage struct {
	Search string
	Queues []queueRow
	protocol.Paging
}

// Turn is the address of the page that many further on.
func (p queuesPage) Turn(pages int) string {
	return link("/", with(nil, "search", p.Search, "page", strconv.Itoa(p.Page+pages)))
}

type queueRow struct{ protocol.Queue }

// Waiting reports whether the queue holds dead letters.
func (q queueRow) Waiting() bool { return q.ReceivesDeadLetters && q.Messages > 0 }

// DeadLettersTo says where the queue's own dead letters go.
func (q queueRow) DeadLettersTo() string { return display.DeadLetterTarget(q.Queue) }

// URL is the queue's page.
func (q queueRow) URL() string { return location{q.Vhost, q.Name}.URL() }

func (c *console) showQueues(ctx context.Context, query url.Values) (view, error) {
	wanted, err := count(query, "page")
	if err != nil {
		return view{}, err
	}
	request := protocol.ListingRequest{Name: strings.TrimSpace(query.Get("search")), Page: wanted, PageSize: queuesOnAPage}
	rows, paging, err := c.queues(ctx, protocol.QueuesRequest{ListingRequest: request, DeadLettersFirst: true})
	return view{template: queuesTemplate, data: queuesPage{request.Name, rows, paging}}, err
}

// queues leaves out the agent's own, which it would refuse to read or fill.
func (c *console) queues(ctx context.Context, request protocol.QueuesRequest) ([]queueRow, protocol.Paging, error) {
	result, err := client.Call(ctx, c.client, protocol.QueuesList, "", request)
	var rows []queueRow
	for _, queue := range result.Queues {
		if queue.Vhost != c.client.Vhost() || !c.client.Names().OwnsQueue(queue.Name) {
			rows = append(rows, queueRow{queue})
		}
	}
	return rows, result.Paging, err
}
