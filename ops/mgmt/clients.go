package mgmt

import (
	"context"
	"slices"
	"strings"
	"time"
)

// clientsTTL is about how often the statistics from which connections are listed change.
const clientsTTL = 5 * time.Second

// HasAMQP10Clients reports whether anyone but Warrener is connected to the vhost over AMQP 1.0.
// A login without the monitoring tag sees only its own user's connections.
func (c *Client) HasAMQP10Clients(ctx context.Context, vhost string) (bool, error) {
	return c.amqp10Clients.get(ctx, vhost)
}

func (c *Client) loadAMQP10Clients(ctx context.Context, vhost string) (bool, error) {
	type connection struct {
		Protocol   string `json:"protocol"`
		Properties table  `json:"client_properties"`
	}
	connections, err := get[[]connection](ctx, c, Path("vhosts", vhost, "connections")+"?columns=protocol,client_properties.product")
	return slices.ContainsFunc(connections, func(conn connection) bool {
		product := field[string](conn.Properties, "product")
		return strings.Contains(conn.Protocol, "AMQP 1") && (product == nil || *product != "Warrener")
	}), err
}
