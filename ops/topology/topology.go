// Package topology lists queues, exchanges and bindings, and explains routes.
package topology

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/protocol"
)

// Reader carries out the methods that only read a broker's definitions and counts.
type Reader struct {
	Management *mgmt.Client
	Pool       *broker.Pool
	Names      protocol.Names
}

// Exchanges lists those of the request's vhost, or of every vhost that the caller has.
func (t Reader) Exchanges(ctx context.Context, call ops.Call, request protocol.ListingRequest) (protocol.ExchangesResult, error) {
	all, err := t.Management.Exchanges(ctx, request.Vhost)
	if err != nil {
		return protocol.ExchangesResult{}, err
	}
	all = slices.DeleteFunc(all, func(x protocol.Exchange) bool {
		queue, namesQueue := strings.CutPrefix(x.Name, t.Names.To(""))
		return namesQueue && !call.Rights.SeesQueue(x.Vhost, queue)
	})
	all = narrow(all, call, request, func(x protocol.Exchange) (vhost, name string) { return x.Vhost, x.Name })
	exchanges, paging := page(all, request)
	return protocol.ExchangesResult{Exchanges: exchanges, Paging: paging}, nil
}

// Bindings lists what is bound to the target. The name filter applies to the destination.
func (t Reader) Bindings(ctx context.Context, call ops.Call, request protocol.ListingRequest) (protocol.BindingsResult, error) {
	all, err := t.Management.Bindings(ctx, call.Vhost, exchangeNamed(call.Target))
	if err == nil && len(all) == 0 {
		_, err = t.Management.Exchange(ctx, call.Vhost, exchangeNamed(call.Target))
	}
	if err != nil {
		return protocol.BindingsResult{}, err
	}
	all = slices.DeleteFunc(all, func(b protocol.Binding) bool {
		return b.DestinationType == "queue" && !call.Rights.SeesQueue(call.Vhost, b.Destination)
	})
	all = narrow(all, call, request, func(b protocol.Binding) (vhost, name string) { return call.Vhost, b.Destination })
	bindings, paging := page(all, request)
	for i, binding := range bindings {
		// The API's numbers are decoded as text, which msgpack would keep.
		if typed, err := binding.Arguments.Table(); err == nil {
			bindings[i].Arguments = protocol.Headers(typed)
		}
	}
	return protocol.BindingsResult{Bindings: bindings, Paging: paging}, nil
}

// Explain says where the target would send a message, as far as the caller may see.
func (t Reader) Explain(ctx context.Context, call ops.Call, request protocol.ExplainRequest) (protocol.ExplainResult, error) {
	result, err := t.explain(ctx, call, request)
	hidden := func(queue string) bool { return !call.Rights.SeesQueue(call.Vhost, queue) }
	if slices.ContainsFunc(result.Queues, hidden) {
		result.Uncertain = cmp.Or(result.Uncertain, "the message also reaches a queue that your grants do not cover")
	}
	result.Queues, result.PossibleQueues = slices.DeleteFunc(result.Queues, hidden), slices.DeleteFunc(result.PossibleQueues, hidden)
	return result, err
}

func (t Reader) explain(ctx context.Context, call ops.Call, request protocol.ExplainRequest) (protocol.ExplainResult, error) {
	headers, err := request.Headers.Table()
	if err != nil {
		return protocol.ExplainResult{}, err
	}
	router, exchange := route.New(t.Management, call.Vhost), exchangeNamed(call.Target)
	sure, err := router.Surely(ctx, exchange, request.RoutingKey, headers)
	if err != nil {
		return protocol.ExplainResult{}, err
	}
	result := protocol.ExplainResult{Queues: append([]string{}, sure.Queues...), Exchanges: sure.Exchanges}
	if sure.Uncertain == "" {
		return result, nil
	}
	possible, err := router.Route(ctx, exchange, request.RoutingKey, headers)
	result.Uncertain = "cannot tell: " + sure.Uncertain
	result.PossibleQueues = slices.DeleteFunc(slices.Clone(possible.Queues), func(queue string) bool {
		_, isSure := slices.BinarySearch(sure.Queues, queue)
		return isSure
	})
	return result, err
}

// exchangeNamed also takes the name that RabbitMQ's own tools show for the default exchange.
func exchangeNamed(target string) string {
	if target == mgmt.DefaultExchange {
		return ""
	}
	return target
}

// narrow keeps what the caller asked for and may see, sorted by vhost and name. It reuses the slice.
func narrow[T any](items []T, call ops.Call, request protocol.ListingRequest, id func(T) (vhost, name string)) []T {
	wanted := strings.ToLower(strings.TrimSpace(request.Name))
	items = slices.DeleteFunc(items, func(item T) bool {
		vhost, name := id(item)
		return !call.Rights.SeesVhost(vhost) || !strings.Contains(strings.ToLower(name), wanted)
	})
	slices.SortStableFunc(items, func(a, b T) int {
		vhostA, nameA := id(a)
		vhostB, nameB := id(b)
		return cmp.Or(strings.Compare(vhostA, vhostB), strings.Compare(nameA, nameB))
	})
	return items
}

// page is empty, not nil, past the last one.
func page[T any](items []T, request protocol.ListingRequest) ([]T, protocol.Paging) {
	size := cmp.Or(request.PageSize, protocol.DefaultPageSize)
	paging := protocol.Paging{Total: len(items), Page: max(request.Page, 1), Pages: max((len(items)+size-1)/size, 1)}
	if len(items) == 0 || paging.Page > paging.Pages {
		return []T{}, paging
	}
	start := (paging.Page - 1) * size
	return items[start:min(start+size, len(items))], paging
}
