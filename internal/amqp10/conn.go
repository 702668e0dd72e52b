package amqp10

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/warrener/warrener/protocol"
)

const (
	// answerPatience is how long the broker may take over a request. It lets a short alarm or a leader election pass.
	answerPatience = time.Minute
	// closePatience is how long a goodbye may take before the connection is cut.
	closePatience = 3 * time.Second
	// linksPerSession is under the 256 that RabbitMQ allows by default. The library takes a megabyte for each that receives.
	linksPerSession = 200
)

// Login says as whom, and to which vhost, a connection is made.
type Login struct {
	Vhost, User, Password string
	// Certificate logs in with the TLS client certificate instead.
	Certificate bool
}

// Conn is an AMQP 1.0 connection to RabbitMQ 4 or later.
type Conn struct {
	conn   *goamqp.Conn
	socket *socket
}

// Open logs in over network, which it owns from then on. ctx covers only the login.
// The connection ends once the broker has been silent for that long, or with zero for a minute.
func Open(ctx context.Context, network net.Conn, login Login, silence time.Duration) (*Conn, error) {
	socket := newSocket(network)
	options := &goamqp.ConnOptions{
		HostName: "vhost:" + login.Vhost, ContainerID: "warrener-" + rand.Text(), MaxFrameSize: maxFrameSize, IdleTimeout: silence,
		SASLType:   goamqp.SASLTypePlain(login.User, login.Password),
		Properties: map[string]any{"product": "Warrener", "version": protocol.Version, "connection_name": "warrener AMQP 1.0"},
	}
	if login.Certificate {
		options.SASLType = goamqp.SASLTypeExternal("")
	}
	stop := context.AfterFunc(ctx, socket.abort)
	conn, err := goamqp.NewConn(context.WithoutCancel(ctx), socket, options)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		socket.abort()
		return nil, explain(err)
	}
	return &Conn{conn: conn, socket: socket}, nil
}

// IsClosed reports whether the connection has ended.
func (c *Conn) IsClosed() bool {
	select {
	case <-c.conn.Done():
		return true
	default:
		return false
	}
}

// Abort hangs up, which makes every call that waits on the connection return.
func (c *Conn) Abort() { c.socket.abort() }

// Close says goodbye, and hangs up in any case.
func (c *Conn) Close() {
	_ = c.patiently(closePatience, func(context.Context) error { return c.conn.Close() })
}

// patiently makes a call that waits for the broker, and hangs up if that takes too long.
// Ending the call's context instead would leave a link or a session open that nothing owns.
func (c *Conn) patiently(patience time.Duration, call func(context.Context) error) error {
	stall := time.AfterFunc(patience, c.Abort)
	defer stall.Stop()
	return call(context.Background())
}

func (c *Conn) begin() (session *goamqp.Session, err error) {
	err = c.patiently(answerPatience, func(ctx context.Context) (err error) {
		session, err = c.conn.NewSession(ctx, nil)
		return err
	})
	return session, err
}

// escape leaves in a name only what every version of RabbitMQ reads as itself.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// refusal is the error that the broker sent, if it sent one.
func refusal(err error) *goamqp.Error {
	if refused, ok := errors.AsType[*goamqp.Error](err); ok {
		return refused
	}
	if link, ok := errors.AsType[*goamqp.LinkError](err); ok {
		return link.RemoteErr
	}
	if session, ok := errors.AsType[*goamqp.SessionError](err); ok {
		return session.RemoteErr
	}
	if conn, ok := errors.AsType[*goamqp.ConnError](err); ok {
		return conn.RemoteErr
	}
	return nil
}

// errCrashed stands for an internal error of the broker, whose description is left out because it can quote a message.
var errCrashed = protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ ended an AMQP 1.0 session with an internal error").
	WithHint("its log has the cause")

// Crashed reports whether err is the broker's internal error, which is how it fails to convert a message.
func Crashed(err error) bool {
	known, _ := errors.AsType[*protocol.Error](err)
	return known == errCrashed
}

// explain turns an error of the library into one for a caller.
func explain(err error) error {
	if _, known := errors.AsType[*protocol.Error](err); known || err == nil {
		return err
	}
	switch refused := refusal(err); {
	case refused == nil:
		return protocol.Errorf(protocol.CodeBrokerUnavailable, "the AMQP 1.0 connection to RabbitMQ failed: %v", err).
			WithHint("try again once the broker can be reached")
	case refused.Condition == goamqp.ErrCondInternalError:
		return errCrashed
	case refused.Condition == goamqp.ErrCondUnauthorizedAccess:
		return protocol.Errorf(protocol.CodeForbidden, "RabbitMQ refused: %s", refused.Description).
			WithHint("check the permissions of the user in WARRENER_AMQP_URL")
	default:
		return protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ ended an AMQP 1.0 link: %s", refused.Condition).
			WithHint("try again once the broker is healthy")
	}
}
