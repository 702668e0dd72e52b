package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

var chooseTemplate = parse("choose.html")

type choosePage struct {
	change
	Queues    []queueRow
	Exchanges []protocol.Exchange
	Partial   bool // the vhost has more than a picker can hold
}

func (c *console) showChoices(ctx context.Context, query url.Values) (view, error) {
	chosen, err := changeOf(query)
	if err != nil {
		return view{}, err
	}
	page := choosePage{change: chosen}
	listing := protocol.ListingRequest{Scope: protocol.Scope{Vhost: cmp.Or(page.Vhost, c.client.Vhost())}, PageSize: protocol.MaxPageSize}
	if page.Sends() {
		queues, paging, err := c.queues(ctx, protocol.QueuesRequest{ListingRequest: listing})
		if err != nil {
			return view{}, err
		}
		page.Queues, page.Partial = slices.DeleteFunc(queues, func(q queueRow) bool { return q.Name == page.Queue }), paging.Pages > 1
	}
	if page.Method.Takes("to_exchange") {
		result, err := client.Call(ctx, c.client, protocol.ExchangesList, "", listing)
		if err != nil {
			return view{}, err
		}
		page.Exchanges, page.Partial = slices.DeleteFunc(result.Exchanges, c.isNoDestination), page.Partial || result.Pages > 1
	}
	return view{template: chooseTemplate, data: page}, nil
}

// isNoDestination is true of exchanges that take no messages from a move, and of those that only lead to one named queue.
func (c *console) isNoDestination(e protocol.Exchange) bool {
	names := c.client.Names()
	return e.Internal || names.OwnsExchange(e.Name) || e.Name == "" || strings.HasPrefix(e.Name, names.To(""))
}
