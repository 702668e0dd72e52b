package mgmt

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

// proofTime is how long the API may take to show what was just made over AMQP, perhaps on another node.
const proofTime = 3 * time.Second

// Verify's error has one of these in its chain where that is the cause.
var (
	ErrOtherBroker = errors.New("the management API is another broker's")
	ErrUntagged    = errors.New("the user has no tag that opens the management API")
)

// causedError is an error for people that a program can also tell by its cause.
type causedError struct {
	cause error
	shown *protocol.Error
}

func (e causedError) Error() string   { return e.shown.Message }
func (e causedError) Unwrap() []error { return []error{e.shown, e.cause} }

// Verify checks that the API answers, takes the login, and belongs to the broker that the AMQP URL leads to.
// Another broker's API would give wrong settings for a queue, and safety rests on those.
//
// Each address of the API that answers must be that broker's, and at least one must answer.
// An address is proved again only after it has failed, so Verify is cheap to repeat.
func (c *Client) Verify(ctx context.Context, names protocol.Names) error {
	results := make([]error, len(c.nodes))
	var checks sync.WaitGroup
	for i, member := range c.members() {
		checks.Go(func() { results[i] = member.verifyNode(ctx, names) })
	}
	checks.Wait()
	if i := slices.IndexFunc(results, func(err error) bool { return errors.Is(err, ErrOtherBroker) }); i >= 0 {
		return results[i]
	}
	working := slices.Index(results, nil)
	if working < 0 {
		return results[0]
	}
	c.first.Store(int32(working))
	return nil
}

// verifyNode is Verify for a Client with one address.
func (c *Client) verifyNode(ctx context.Context, names protocol.Names) error {
	_, err := c.Self(ctx)
	if err == nil {
		_, err = c.major(ctx)
	}
	if err == nil && !c.proved.Load() {
		err = c.prove(ctx, names)
	}
	c.proved.Store(err == nil)
	return err
}

// prove makes something new over AMQP, and looks for it in the API. Clusters' names would
// not do: two brokers on hosts of the same name have the same one.
func (c *Client) prove(ctx context.Context, names protocol.Names) error {
	conn, err := c.dialer.Dial(ctx, "", "check")
	if err != nil {
		return err
	}
	defer conn.Close()
	defer conn.AbortAfter(ctx, 0)()
	marker := names.Lock("check\x00" + rand.Text())
	err = conn.DeclareMarker(marker, nil)
	if broker.Refused(err, amqp.AccessRefused) || broker.Refused(err, amqp.PreconditionFailed) {
		return c.proveByConnection(ctx, conn) // The login may only read, or the vhost is at its limit of queues.
	}
	if err != nil {
		return broker.Explain(err)
	}
	defer func() { _ = conn.DeleteMarker(marker) }() // Failing that, it goes with the connection.
	err = c.await(ctx, conn, func() (bool, error) { return c.QueueExists(ctx, conn.Config.Vhost, marker) })
	if errors.Is(err, protocol.CodeForbidden) {
		return c.proveByConnection(ctx, conn) // The API's own login is not in that vhost.
	}
	return err
}

type connectionRecord struct {
	Name  string `json:"name"`
	Vhost string `json:"vhost"`
}

// proveByConnection makes a second connection and waits for the user's list of connections to gain one.
// The connection's name cannot be foretold, as a proxy may change the address that it is made of.
func (c *Client) proveByConnection(ctx context.Context, conn *broker.Conn) error {
	path := Path("connections", "username", conn.User)
	before, err := get[[]connectionRecord](ctx, c, path)
	if err != nil {
		return c.compareNames(ctx, conn) // The API's own login may not see that user's connections.
	}
	second, err := c.dialer.Dial(ctx, "", "check")
	if err != nil {
		return err
	}
	defer second.Close()
	old := map[connectionRecord]bool{}
	for _, record := range before {
		old[record] = true
	}
	return c.await(ctx, conn, func() (bool, error) {
		now, err := get[[]connectionRecord](ctx, c, path)
		return slices.ContainsFunc(now, func(r connectionRecord) bool { return r.Vhost == conn.Config.Vhost && !old[r] }), err
	})
}

func (c *Client) compareNames(ctx context.Context, conn *broker.Conn) error {
	overview, err := c.Overview(ctx)
	if err == nil && overview.ClusterName != conn.Properties["cluster_name"] {
		return c.otherBroker(conn)
	}
	return err
}

// await asks until the API shows what was made over conn.
func (c *Client) await(ctx context.Context, conn *broker.Conn, shown func() (bool, error)) error {
	deadline := time.Now().Add(proofTime)
	for wait := 5 * time.Millisecond; ; wait *= 2 {
		late := time.Now().After(deadline)
		found, err := shown()
		if found || err != nil {
			return err
		}
		if late {
			// What was made over a connection goes with it, so after a cut its absence proves nothing.
			err := conn.Request(func(channel *amqp.Channel) error { return channel.Qos(0, 0, false) })
			return cmp.Or(broker.Explain(err), c.otherBroker(conn))
		}
		if err := pause.For(ctx, min(wait, proofTime/10)); err != nil {
			return err
		}
	}
}

func (c *Client) otherBroker(conn *broker.Conn) error {
	return causedError{ErrOtherBroker, protocol.Errorf(protocol.CodeManagementUnavailable,
		"the management API at %s belongs to another broker than the AMQP URL, which leads to %s", c.nodes[0].base, conn.RemoteAddr()).
		WithHint("set WARRENER_MANAGEMENT_URL to the management API of the broker in WARRENER_AMQP_URL")}
}
