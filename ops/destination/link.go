// Package destination is the publishing side of an operation.
//
// A Place says where: a vhost of some broker. A Link is one operation's connection to a Place.
// A Set checks each queue that the operation publishes to, and gives the Address that reaches it.
// A Pace holds a copy back until its queues have room.
package destination

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// SettleGrace is how long a Link outlives its operation's context, so that copies in flight can be confirmed.
const SettleGrace = 10 * time.Second

// Place is a vhost, with the means to reach its broker.
type Place struct {
	Vhost      string
	Pool       *broker.Pool
	Management *mgmt.Client
	Names      protocol.Names
	// Control says that this is the agent's control vhost, where its own queues and exchanges are out of bounds.
	Control bool
	// Label is how errors name the place, if it is not where the command's queue is.
	Label string
	// Reword, if set, makes an error's texts name the settings by which the place is reached.
	Reword func(string) string
}

// Blame makes a failure at the place say so.
func (p Place) Blame(err error) error {
	failure, worded := errors.AsType[*protocol.Error](err)
	if !worded || p.Label == "" || strings.HasPrefix(failure.Message, p.Label) {
		return err
	}
	blamed := *failure
	blamed.Message = p.Label + ": " + failure.Message
	if p.Reword != nil {
		blamed.Message, blamed.Hint = p.Reword(blamed.Message), p.Reword(blamed.Hint)
	}
	return &blamed
}

// CheckQueue refuses a name that no queue can have, and the agent's own queues.
func (p Place) CheckQueue(name string) error {
	if p.Control && p.Names.OwnsQueue(name) {
		return protocol.Errorf(protocol.CodeForbidden, "%q is one of the agent's own queues", name)
	}
	return protocol.CheckName("the queue", name)
}

// Link is one operation's publishing connection to a Place. It is for one goroutine.
type Link struct {
	Place
	ctx context.Context // the operation's

	conn        *broker.Conn
	stopWatch   func()
	mayUseAnyID func() bool
	// declared has, for each queue whose own exchange was asked for, the refusal or nil.
	declared map[string]error
	cleanups []func()
}

// Open returns a Link that dials on first need. The caller must close it.
func (p Place) Open(ctx context.Context) *Link {
	l := &Link{Place: p, ctx: ctx, declared: map[string]error{}}
	l.mayUseAnyID = sync.OnceValue(func() bool { return p.Management.Impersonates(ctx, l.conn.User) })
	return l
}

// Conn borrows the connection on first need, and again if it was lost.
// Nothing may consume on it, since an alarm blocks a connection that publishes.
func (l *Link) Conn(ctx context.Context) (*broker.Conn, error) {
	if l.conn != nil && !l.conn.IsClosed() {
		return l.conn, nil
	}
	conn, err := l.Pool.Get(ctx, l.Vhost)
	if err != nil {
		return nil, err
	}
	l.returnConn()
	l.conn, l.stopWatch = conn, conn.AbortAfter(l.ctx, SettleGrace)
	return conn, nil
}

func (l *Link) returnConn() {
	if l.conn != nil {
		l.stopWatch()
		l.Pool.Put(l.conn)
	}
}

// OnClose has Close call cleanup.
func (l *Link) OnClose(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

// Close gives back the connection, and ends the leases and locks that were taken through the Link.
func (l *Link) Close() {
	l.returnConn()
	for _, cleanup := range l.cleanups {
		cleanup()
	}
}

// Disarm hides a copy's CC, for which the broker would send it to further queues,
// and a user_id for which the broker would refuse it. Conn must have succeeded before.
func (l *Link) Disarm(out *message.Copy) {
	out.HideCC()
	if out.UserId != "" && out.UserId != l.conn.User && !l.mayUseAnyID() {
		out.HideUserID()
	}
}

// Check fails for a message that would close the connection. Conn must have succeeded before.
func (l *Link) Check(m *broker.Message) error { return l.conn.Check(m) }
