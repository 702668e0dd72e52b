package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

const closeTimeout = 3 * time.Second

// Conn is a connection that can always be ended, even while an alarm blocks it.
type Conn struct {
	*amqp.Connection
	// User is the login, and so the one user_id that needs no special tag.
	User string

	version struct{ major, minor int }
	socket  *socket
	blocked atomic.Bool
	done    chan struct{}
	cause   *amqp.Error // set before done is closed

	companion companion

	spare    chan *amqp.Channel // open and unused
	requests chan struct{}      // a place for each Request under way
}

func newConn(connection *amqp.Connection, socket *socket, user string, blockedConns *atomic.Int32) *Conn {
	c := &Conn{Connection: connection, User: user, socket: socket, done: make(chan struct{})}
	c.spare, c.requests = make(chan *amqp.Channel, 1), make(chan struct{}, min(maxRequests, max(c.Config.ChannelMax/2, 1)))
	// The library splits the bodies that it writes by this field, while its limit on what it reads stays lifted.
	c.Config.FrameSize = int(socket.frameSize.Load())
	version, _ := c.Properties["version"].(string)
	_, _ = fmt.Sscanf(version, "%d.%d", &c.version.major, &c.version.minor) // what is missing stays 0
	closes := connection.NotifyClose(make(chan *amqp.Error, 1))
	blocks := connection.NotifyBlocked(make(chan amqp.Blocking, 1))
	setBlocked := func(active bool) {
		switch was := c.blocked.Swap(active); {
		case active && !was:
			blockedConns.Add(1)
		case was && !active:
			blockedConns.Add(-1)
		}
	}
	go func() {
		for block := range blocks {
			setBlocked(block.Active)
		}
		setBlocked(false)
		if conn := c.companion.conn.Load(); conn != nil {
			conn.Close()
		}
		c.cause = <-closes
		close(c.done)
	}()
	return c
}

// Done is closed once the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Blocked reports whether the broker has stopped reading because of an alarm.
func (c *Conn) Blocked() bool { return c.blocked.Load() }

// Major is the broker's major version, or 0 if it does not say.
func (c *Conn) Major() int { return c.version.major }

// AtLeast reports whether the broker has this version or a later one. One that does not say has none.
func (c *Conn) AtLeast(major, minor int) bool {
	return c.version.major > major || c.version.major == major && c.version.minor >= minor
}

// Close says goodbye if the broker is listening, and hangs up in any case.
func (c *Conn) Close() {
	if !c.Blocked() {
		timer := time.AfterFunc(closeTimeout, c.Abort)
		if conn := c.companion.conn.Load(); conn != nil {
			conn.Close()
		}
		_ = c.Connection.Close()
		timer.Stop()
	}
	c.Abort()
	<-c.done
}

// Abort hangs up, which makes every call that waits on the connection return.
func (c *Conn) Abort() {
	c.socket.failed.Store(true)
	_ = c.socket.Close()
	if conn := c.companion.conn.Load(); conn != nil {
		conn.Abort()
	}
}

// AbortAfter hangs up once grace has passed since ctx ended, unless stop is
// called first. The library's calls heed no context, so this is their deadline.
func (c *Conn) AbortAfter(ctx context.Context, grace time.Duration) (stop func()) {
	stopped, over := make(chan struct{}), make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		defer close(over)
		select {
		case <-stopped:
		case <-time.After(grace):
			c.Abort()
		}
	})
	return func() {
		close(stopped)
		if !unwatch() {
			<-over // or it might hang up on the connection's next user
		}
	}
}

// Batch sends what write writes in as few packets as it can. write must not wait for the broker.
func (c *Conn) Batch(write func() error) error {
	if err := c.socket.hold(write); err != nil {
		return err
	}
	return c.socket.flush()
}

// Throttle has wait called before each read from the network; nil ends that.
// wait must return within a second, or heartbeats are missed.
func (c *Conn) Throttle(wait func()) { c.socket.throttle.Store(&wait) }

// Unreadable reports whether the broker ended the connection because it crashed on a message: one from
// AMQP 1.0 that it cannot convert, or one for a made-up direct reply-to address.
//
// A quorum queue without a leader ends connections with the same code. The broker then adds an
// explanation, which a crash lacks, except that it crashes when it cannot cancel such a queue's consumer.
func (c *Conn) Unreadable() bool {
	if !c.IsClosed() {
		return false
	}
	<-c.done
	return c.cause != nil && Refused(c.cause, amqp.InternalError) && c.cause.Reason == "INTERNAL_ERROR" && c.socket.cancels.Load() == 0
}

// Err says why the connection ended, as a caller should see it, or is nil while it is open.
func (c *Conn) Err() error {
	if !c.IsClosed() {
		return nil
	}
	<-c.done
	if c.cause == nil {
		return Explain(amqp.ErrClosed)
	}
	return Explain(c.cause)
}

// Refused reports whether err is the broker's refusal with this AMQP reply code.
func Refused(err error, code int) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Server && refusal.Code == code
}

// Explain turns an error of the library into one for a caller. Nil and errors
// that already have a code pass through.
func Explain(err error) error {
	if _, known := errors.AsType[*protocol.Error](err); known || err == nil {
		return err
	}
	refusal, _ := errors.AsType[*amqp.Error](err)
	switch {
	case Refused(err, amqp.AccessRefused):
		return protocol.Errorf(protocol.CodeForbidden, "RabbitMQ refused: %s", refusal.Reason).
			WithHint("check the permissions of the user in WARRENER_AMQP_URL")
	case Refused(err, amqp.ResourceLocked):
		return protocol.Errorf(protocol.CodeUnsupportedQueue, "the queue is exclusive to another connection: %s", refusal.Reason)
	case Refused(err, amqp.NotFound) && strings.Contains(refusal.Reason, "no exchange"):
		return protocol.Errorf(protocol.CodeExchangeNotFound, "%s", refusal.Reason)
	// The broker also says "not found" of a queue whose node is down.
	case Refused(err, amqp.NotFound) && strings.Contains(refusal.Reason, "no queue"):
		return protocol.Errorf(protocol.CodeQueueNotFound, "%s", refusal.Reason)
	case refusal != nil && !refusal.Server:
		return protocol.Errorf(protocol.CodeBrokerUnavailable, "the connection to RabbitMQ was lost (%s)", refusal.Reason).
			WithHint("try again once the broker can be reached")
	}
	return protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ failed: %v", err).
		WithHint("try again once the broker is healthy")
}
