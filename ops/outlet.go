package ops

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// outlet is the publishing side of one operation: its connection, and what it has learnt of its destinations.
type outlet struct {
	config Config
	call   Call
	source *mgmt.Queue // nil for a publish
	router *route.Router
	// ctx is the operation's. The connection is cut if it is still in use a while after that has ended.
	ctx context.Context

	conn        *broker.Conn
	stopWatch   func()
	mayUseAnyID func() bool

	destinations map[string]*destination
	shortcuts    map[string]error // by queue: how setting up its own exchange went
	cleanups     []func()
	sourceRoom   *int64 // bytes by which the source may grow; nil where that needs no care
	sourceGrows  bool   // a copy into the source adds to it
	rehearsing   bool   // a dry run declares and locks nothing for its destinations
}

func newOutlet(ctx context.Context, config Config, call Call, source *mgmt.Queue) *outlet {
	o := &outlet{
		config: config, call: call, source: source, router: route.New(config.Management, call.Vhost), ctx: ctx,
		destinations: map[string]*destination{}, shortcuts: map[string]error{},
	}
	o.mayUseAnyID = sync.OnceValue(func() bool { return config.Management.Impersonates(ctx, o.conn.User) })
	return o
}

// Conn borrows the connection on first need, and again if it was lost.
func (o *outlet) Conn(ctx context.Context) (*broker.Conn, error) {
	if o.conn != nil && !o.conn.IsClosed() {
		return o.conn, nil
	}
	conn, err := o.config.Pool.Get(ctx, o.call.Vhost)
	if err != nil {
		return nil, err
	}
	o.returnConn()
	o.conn, o.stopWatch = conn, conn.AbortAfter(o.ctx, scan.SettleGrace)
	return conn, nil
}

func (o *outlet) returnConn() {
	if o.conn != nil {
		o.stopWatch()
		o.config.Pool.Put(o.conn)
	}
}

func (o *outlet) close() {
	o.returnConn()
	for _, cleanup := range o.cleanups {
		cleanup()
	}
}

// disarm hides what would make the broker send a copy elsewhere too, or refuse it.
func (o *outlet) disarm(out *message.Copy) {
	out.HideCC()
	if out.UserId != "" && out.UserId != o.conn.User && !o.mayUseAnyID() {
		out.HideUserID()
	}
}

// Rotated returns the copy that takes m's place at the back of its queue.
func (o *outlet) Rotated(ctx context.Context, m *message.Message) (*broker.Message, error) {
	conn, err := o.Conn(ctx)
	if err != nil {
		return nil, err
	}
	to := address{key: m.RoutingKey}
	if to.exchange, err = o.exchangeTo(ctx, o.source.Name, m.RoutingKey); err != nil {
		return nil, err
	}
	out := m.Copy()
	o.disarm(&out)
	out.RememberExchange(m.Exchange)
	if conn.Major() < 4 && mayDeadLetter(o.source) {
		out.HideDeaths()
	}
	rotated := to.carrying(out)
	if conn.Check(rotated) != nil {
		return nil, scan.ErrUnpublishable
	}
	return rotated, o.growSource(rotated)
}

// exchangeTo returns an exchange that takes key to queue and nowhere else.
func (o *outlet) exchangeTo(ctx context.Context, queue, key string) (string, error) {
	if key == queue {
		return "", nil
	}
	exchange := o.config.Names.To(queue)
	err, tried := o.shortcuts[queue]
	if !tried {
		if err = o.declareShortcut(ctx, exchange, queue); !errors.Is(err, protocol.CodeBrokerUnavailable) {
			o.shortcuts[queue] = err
		}
	}
	return exchange, err
}

func (o *outlet) declareShortcut(ctx context.Context, exchange, queue string) error {
	// A rotation must not fail with the management API, so only a clear answer counts against the exchange.
	asking, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if routed, err := o.router.Route(asking, exchange, "", nil); err == nil {
		if len(routed.Exchanges) > 1 || slices.ContainsFunc(routed.Queues, func(other string) bool { return other != queue }) {
			return protocol.Errorf(protocol.CodeUnsupportedQueue, "exchange %q is bound to more than queue %q", exchange, queue).
				WithHint("remove its other bindings")
		}
	}
	conn, err := o.Conn(ctx)
	if err != nil {
		return err
	}
	err = conn.WithChannel(func(channel *amqp.Channel) error {
		if err := channel.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, true, false, false, nil); err != nil {
			return err
		}
		return channel.QueueBind(queue, "", exchange, false, nil)
	})
	if broker.Refused(err, amqp.PreconditionFailed) {
		return protocol.Errorf(protocol.CodeUnsupportedQueue, "exchange %q exists but is no durable, auto-delete fanout exchange", exchange)
	}
	return broker.Explain(err)
}
