package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/capacity"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// Broker is one command's means to reach a broker of the configuration file. It connects on first need.
// No command shares it with another, so a reload of the file leaves nothing to drain or replace.
type Broker struct {
	// Vhost is the one in its URL. Address is its hosts and ports, without a login.
	Vhost, Address string
	Pool           *broker.Pool
	Management     *mgmt.Client
	Locks          Locker
	// Reword makes a text name the file's keys in place of environment variables.
	Reword func(string) string
	Close  func()
}

// Locate checks that the caller may send to the other vhost or broker that a request names, before anything
// connects there. It returns the request with its destination spelt out, and the address of a named broker.
func (m *Messages) Locate(call Call, request any) (located any, address string, err error) {
	move, moves := request.(protocol.MoveRequest)
	if !moves || move.ToBroker == "" && move.ToVhost == "" {
		return request, "", nil
	}
	var unknown error
	if move.ToBroker != "" {
		var named Broker
		if named, unknown = m.config.Brokers(move.ToBroker); unknown == nil {
			defer named.Close()
			move.ToBroker, move.ToVhost, address = strings.TrimSpace(move.ToBroker), cmp.Or(move.ToVhost, named.Vhost), named.Address
		}
	}
	rights, vhost := call.rightsOn(move.ToBroker), cmp.Or(move.ToVhost, call.Vhost)
	if move.ToExchange == nil {
		err = rights.MayPublish(vhost, "", move.ToQueue)
	} else {
		err = rights.MayWrite(vhost, *move.ToExchange)
	}
	return move, address, cmp.Or(err, unknown) // Only a caller who may use a broker learns which there are.
}

// rightsOn gives the caller's rights on a named broker, or without a name on this one.
func (c Call) rightsOn(name string) destination.Rights {
	if name == "" {
		return c.Rights
	}
	return c.Rights.OnBroker(name)
}

// on returns the methods for a broker of the configuration file, or m for the empty name. They share m's hold budget.
func (m *Messages) on(ctx context.Context, name string) (far *Messages, closeFar func(), err error) {
	if name == "" {
		return m, func() {}, nil
	}
	named, err := m.config.Brokers(name)
	if err != nil {
		return nil, nil, err
	}
	far = new(*m)
	far.config.Vhost, far.config.Pool, far.config.Management, far.config.Locks = named.Vhost, named.Pool, named.Management, named.Locks
	far.scanner, far.gauges, far.brokerName, far.reword = m.scanner.ForAnotherBroker(), capacity.NewMemory(), name, named.Reword
	// What is known of a destination's limits comes from that API, so another broker's must not stand in for it.
	if err := named.Management.Verify(ctx, m.config.Names); err != nil {
		named.Close()
		return nil, nil, far.place(named.Vhost).Blame(err)
	}
	return far, named.Close, nil
}

// place is a vhost of the broker that the methods serve.
func (m *Messages) place(vhost string) destination.Place {
	c := m.config
	place := destination.Place{Vhost: vhost, Pool: c.Pool, Management: c.Management, Names: c.Names, Control: vhost == c.Vhost}
	if m.brokerName != "" {
		// An agent may have any vhost there as its own.
		place.Control, place.Label, place.Reword = true, fmt.Sprintf("on broker %q", m.brokerName), m.reword
	}
	return place
}

// target is where an operation's copies go.
type target struct {
	messages *Messages
	link     *destination.Link
	// crossing is zero if that is the source's own vhost, by whatever name and login it is reached.
	crossing origin.Crossing
}

func (t target) elsewhere() bool { return t.crossing != origin.Crossing{} }

// sendTo has the operation's copies go to a vhost of the broker that to serves. It comes before newTransfer.
func (o *operation) sendTo(ctx context.Context, to *Messages, vhost string) error {
	if to == o.messages && vhost == o.Vhost {
		return nil
	}
	place := to.place(vhost)
	place.Label = cmp.Or(place.Label, fmt.Sprintf("in vhost %q", vhost))
	link := place.Open(ctx)
	o.OnClose(link.Close)
	o.target, o.use, o.task.To = target{messages: to, link: link}, to.use(o.call, o.dryRun), link
	far, err := link.Conn(ctx)
	if errors.Is(err, protocol.CodeForbidden) && strings.HasSuffix(err.Error(), " not found") { // RabbitMQ has one code for both.
		err = protocol.Errorf(protocol.CodeQueueNotFound, "vhost %q does not exist", vhost).WithHint("`to_vhost` names the destination's vhost")
	}
	if err != nil {
		return link.Blame(err)
	}
	crossing := origin.Crossing{FromVhost: o.Vhost, ToVhost: vhost}
	if to != o.messages {
		near, err := o.Conn(ctx)
		if err != nil {
			return err
		}
		switch here, there := clusterName(near), clusterName(far); {
		case here != there:
			crossing.FromBroker, crossing.ToBroker = here, there
		case !o.isSeenBy(ctx, near, to.config.Management):
			// Where two clusters share a name a third may too, and must not pass for the messages' home.
			crossing.FromBroker, crossing.ToBroker = fmt.Sprint(here, " at ", near.RemoteAddr()), fmt.Sprint(there, " at ", far.RemoteAddr())
		}
	}
	if crossing.FromBroker != "" || vhost != o.Vhost {
		o.target.crossing = crossing
	}
	return nil
}

// maxClusterName leaves room for an address in the name that a move records.
const maxClusterName = protocol.MaxName - 100

func clusterName(conn *broker.Conn) string {
	name, _ := conn.Properties["cluster_name"].(string)
	return cmp.Or(name[:min(len(name), maxClusterName)], "another broker")
}

// isSeenBy reports whether an API shows what is made in the source's vhost. Neither an address nor
// a cluster's name tells that: a proxy changes the one, and two clusters can share the other.
func (o *operation) isSeenBy(ctx context.Context, conn *broker.Conn, api *mgmt.Client) bool {
	marker := o.Names.Lock("check\x00" + rand.Text())
	if conn.DeclareMarker(marker, nil) != nil {
		return false
	}
	defer func() { _ = conn.DeleteMarker(marker) }() // Failing that, it goes with the connection.
	seen, _ := api.QueueExists(ctx, o.Vhost, marker) // A login that may not see the vhost cannot publish to it either.
	return seen
}

// destinations returns the empty Set for copies of the source's messages.
func (o *operation) destinations(keepsOriginals bool) *destination.Set {
	use := o.use
	use.Forwards, use.KeepsOriginals = true, keepsOriginals
	if !o.target.elsewhere() {
		use.Source = o.source.Name
	}
	return destination.NewSet(o.target.link, use)
}
