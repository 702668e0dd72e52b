package mgmt

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warrener/warrener/protocol"
)

// DefaultExchange is the name of the nameless exchange in permissions and in the API's paths.
const DefaultExchange = "amq.default"

const exchangeColumns = withoutStatistics + "&columns=vhost,name,type,internal,arguments,policy"

type exchangeRecord struct {
	resource
	Type      string `json:"type"`
	Internal  bool   `json:"internal"`
	Arguments table  `json:"arguments"`
	Policy    string `json:"policy"`
}

// Exchange reads one exchange.
func (c *Client) Exchange(ctx context.Context, vhost, name string) (protocol.Exchange, error) {
	record, err := find[exchangeRecord](ctx, c, "exchanges", resource{vhost, name}, exchangeColumns)
	if errors.Is(err, errNotFound) || err == nil && record.Name != name {
		err = NoExchange(vhost, name)
	}
	if err != nil {
		return protocol.Exchange{}, err
	}
	exchanges, err := c.withAlternates(ctx, vhost, []exchangeRecord{record})
	if err != nil {
		return protocol.Exchange{}, err
	}
	return exchanges[0], nil
}

// NoExchange is the error for an exchange that does not exist.
func NoExchange(vhost, name string) error {
	return protocol.Errorf(protocol.CodeExchangeNotFound, "no exchange %q in vhost %q", name, vhost).
		WithHint("`exchanges.list` shows the exchanges; the default exchange has the empty name")
}

// Exchanges lists the exchanges of vhost, or of all vhosts if that is empty.
func (c *Client) Exchanges(ctx context.Context, vhost string) ([]protocol.Exchange, error) {
	records, err := list[exchangeRecord](ctx, c, "exchanges", vhost, exchangeColumns)
	if err != nil {
		return nil, err
	}
	return c.withAlternates(ctx, vhost, records)
}

func (c *Client) withAlternates(ctx context.Context, vhost string, records []exchangeRecord) ([]protocol.Exchange, error) {
	const key = "alternate-exchange"
	var rules policies
	if slices.ContainsFunc(records, func(record exchangeRecord) bool { return record.Policy != "" }) {
		var err error
		rules.all, err = list[policy](ctx, c, "policies", vhost, "")
		if err != nil {
			return nil, err
		}
	}
	exchanges := make([]protocol.Exchange, len(records))
	for i, record := range records {
		definition, _ := rules.named(record.Vhost, record.Policy)
		exchanges[i] = protocol.Exchange{
			Vhost: record.Vhost, Name: record.Name, Type: record.Type, Internal: record.Internal,
			AlternateExchange: *cmp.Or(field[string](record.Arguments, key), field[string](definition, key), new("")),
		}
	}
	return exchanges, nil
}

// ExchangeType is cached as long as permissions are, which depend on it.
func (c *Client) ExchangeType(ctx context.Context, vhost, name string) (string, error) {
	return c.exchangeTypes.get(ctx, resource{vhost, name})
}

func (c *Client) loadExchangeType(ctx context.Context, id resource) (string, error) {
	exchange, err := c.Exchange(ctx, id.Vhost, id.Name)
	return exchange.Type, err
}

type bindingRecord struct {
	resource
	protocol.Binding
}

// Bindings lists the bindings whose source is exchange. A missing exchange has none.
func (c *Client) Bindings(ctx context.Context, vhost, exchange string) ([]protocol.Binding, error) {
	if !addressable(vhost, exchange) {
		all, err := c.AllBindings(ctx, vhost)
		return slices.DeleteFunc(all, func(binding protocol.Binding) bool { return binding.Source != exchange }), err
	}
	bindings, err := get[[]protocol.Binding](ctx, c, Path("exchanges", vhost, exchange, "bindings", "source"))
	if errors.Is(err, errNotFound) {
		return nil, nil
	}
	return bindings, err
}

// AllBindings lists the bindings of a vhost, with those that the default exchange implies.
func (c *Client) AllBindings(ctx context.Context, vhost string) ([]protocol.Binding, error) {
	records, err := list[bindingRecord](ctx, c, "bindings", vhost, "")
	bindings := make([]protocol.Binding, len(records))
	for i, record := range records {
		bindings[i] = record.Binding
	}
	return bindings, err
}
