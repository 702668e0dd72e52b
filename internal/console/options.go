package console

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

var optionsTemplate = parse("options.html", "change.html")

type optionsPage struct {
	change
	names
}

// Force offers the dry run again at the cost for which it was refused.
func (p optionsPage) Force() *offer { return offerToForce(p.Accepted, p.Failure) }

// AsksAboutTrash reports whether the form has the choice between the trash and for good. An edit has it only once the trash has failed.
func (p optionsPage) AsksAboutTrash() bool {
	return p.Deletes() || p.Form["permanent"] != "" || p.Failure != nil && p.Failure.OffersPermanent
}

// showOptions is a change's form. A dry run that fails leads back to it, with all that was typed.
func (c *console) showOptions(ctx context.Context, query url.Values) (view, error) {
	chosen, err := c.changes.get(query.Get("id"))
	if err != nil {
		return view{}, err
	}
	return view{template: optionsTemplate, data: optionsPage{chosen, c.namesFor(ctx, chosen)}, failure: chosen.Failure}, nil
}

// backToOptions keeps what was typed into a preview's form.
func (c *console) backToOptions(_ context.Context, sent url.Values) (view, error) {
	chosen, err := c.changes.get(sent.Get("id"))
	if err != nil {
		return view{}, err
	}
	chosen.Form = chosen.Form.with(sent)
	c.changes.put(chosen)
	chosen.Counts, chosen.Failure, chosen.Job = protocol.Counts{}, nil, ""
	return c.changes.add(chosen, "/options"), nil
}

// names are what the fields of a destination suggest. A field takes any other name too, so a listing may fail.
type names struct{ Queues, Exchanges, Vhosts []string }

func (c *console) namesFor(ctx context.Context, chosen change) (found names) {
	if !chosen.Sends() {
		return found
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	own := c.client.Names()
	listing := protocol.ListingRequest{Scope: chosen.Asked.scope(), PageSize: protocol.MaxPageSize}
	queues, _ := client.Call(ctx, c.client, protocol.QueuesList, "", protocol.QueuesRequest{ListingRequest: listing})
	for _, queue := range queues.Queues {
		if queue.Name != chosen.Asked.Queue && !strings.HasPrefix(queue.Name, string(own)+".") {
			found.Queues = append(found.Queues, queue.Name)
		}
	}
	if !chosen.Method.Takes("to_exchange") {
		return found
	}
	exchanges, _ := client.Call(ctx, c.client, protocol.ExchangesList, "", listing)
	for _, exchange := range exchanges.Exchanges {
		if !exchange.Internal && exchange.Name != "" && !strings.HasPrefix(exchange.Name, string(own)+".") {
			found.Exchanges = append(found.Exchanges, exchange.Name)
		}
	}
	// Every vhost has this exchange, and no method lists vhosts.
	exchanges, _ = client.Call(ctx, c.client, protocol.ExchangesList, "", protocol.ListingRequest{Name: "amq.fanout"})
	for _, exchange := range exchanges.Exchanges {
		if exchange.Name == "amq.fanout" && exchange.Vhost != chosen.Asked.Vhost {
			found.Vhosts = append(found.Vhosts, exchange.Vhost)
		}
	}
	return found
}

// trimNames removes the spaces that pasting leaves around a name, unless something is really called that.
func (c *console) trimNames(ctx context.Context, chosen change) {
	for _, field := range []string{"to_queue", "to_exchange", "to_vhost"} {
		typed := chosen.Form[field]
		if trimmed := protocol.TrimSearch(typed); trimmed != typed {
			known := c.namesFor(ctx, chosen)
			if !slices.Contains(slices.Concat(known.Queues, known.Exchanges, known.Vhosts), typed) {
				chosen.Form[field] = trimmed
			}
		}
	}
}
