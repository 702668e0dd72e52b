package ops

import (
	"context"
	"sync"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/ops/scan"
)

// outlet is the publishing side of one operation: its connection, and what it has learnt of its destinations.
type outlet struct {
	config Config
	fills  fills
	call   Call
	begun  time.Time
	source *mgmt.Queue // nil for a publish
	router *route.Router
	// ctx is the operation's. The connection is cut if it is still in use a while after that has ended.
	ctx context.Context

	conn        *broker.Conn
	stopWatch   func()
	mayUseAnyID func() bool

	destinations map[string]*destination
	lookups      map[string]lookup    // begun for queues that are no destination yet
	shortcuts    map[string]*shortcut // by queue
	cleanups     []func()
	sourceRoom   *int64 // bytes by which the source may grow; nil where that needs no care
	sourceGrows  bool   // a copy into the source adds to it
	rehearsing   bool   // a dry run declares and locks nothing for its destinations
}

func (m *Messages) newOutlet(ctx context.Context, call Call, source *mgmt.Queue) *outlet {
	config := m.config
	o := &outlet{
		config: config, fills: m.fills, call: call, begun: time.Now(), source: source, router: route.New(config.Management, call.Vhost), ctx: ctx,
		destinations: map[string]*destination{}, lookups: map[string]lookup{}, shortcuts: map[string]*shortcut{},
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
