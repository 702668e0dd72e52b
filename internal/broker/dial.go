package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/protocol"
)

const dialTimeout = 10 * time.Second

// Dialer opens connections to one broker or cluster.
type Dialer struct {
	nodes   []node // as at the start; only their logins can change
	urls    *Renewable[[]node]
	tls     *tls.Config
	last    atomic.Int32 // the node that answered last is tried first
	blocked atomic.Int32

	identity    atomic.Pointer[identity]
	identifying chan struct{} // full while the broker is asked for the user's name
}

type node struct {
	url   string
	uri   amqp.URI
	login Login
}

// URI is the first node's address. Every node has its vhost. For the user's name, call User.
func (d *Dialer) URI() amqp.URI { return d.nodes[0].uri }

// URIs are the addresses of all nodes.
func (d *Dialer) URIs() []amqp.URI {
	uris := make([]amqp.URI, len(d.nodes))
	for i, node := range d.nodes {
		uris[i] = node.uri
	}
	return uris
}

// Describe names the broker for people: its first address, after the label if there is one.
func (d *Dialer) Describe(label string) string {
	if label == "" {
		return address(d.URI())
	}
	return label + " (" + address(d.URI()) + ")"
}

// TLS returns a copy of the TLS settings, or nil for the system's defaults.
func (d *Dialer) TLS() *tls.Config { return d.tls.Clone() }

// Blocked reports whether a broker alarm is blocking any connection made by d.
func (d *Dialer) Blocked() bool { return d.blocked.Load() > 0 }

// Dial connects to vhost, or to the URL's if that is empty. The purpose names
// the connection for those who look at the broker. ctx covers only the dial.
func (d *Dialer) Dial(ctx context.Context, vhost, purpose string) (*Conn, error) {
	var failure error
	first := int(d.last.Load())
	nodes := d.urls.Get()
	for i := range nodes {
		index := (first + i) % len(nodes)
		conn, err := d.dialNode(ctx, nodes[index], vhost, purpose)
		if err == nil {
			d.last.Store(int32(index))
			if login := nodes[index].login; login.IsToken() && d.urls.file != "" {
				go d.renewToken(conn, index, login)
			}
			return conn, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		failure = cmp.Or[error](failure, explainDial(nodes[index], vhost, err))
	}
	return nil, failure
}

func (d *Dialer) dialNode(ctx context.Context, node node, vhost, purpose string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	user, err := d.userOf(ctx, node, vhost)
	if err != nil {
		return nil, err
	}
	return d.connect(ctx, node, vhost, purpose, user)
}

func (d *Dialer) connect(ctx context.Context, node node, vhost, purpose, user string) (*Conn, error) {
	started := time.Now()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address(node.uri))
	if err != nil {
		return nil, err
	}
	socket := newSocket(raw)
	socket.roundTrip = time.Since(started)
	if err := d.secure(ctx, socket, node.uri); err != nil {
		_ = socket.Close()
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	properties := amqp.Table{"product": "Warrener", "version": protocol.Version, "connection_name": "warrener " + purpose}
	// Recovery stays nil: after a reconnect the library would ack the wrong message.
	connection, err := amqp.DialConfig(withoutTLS(node.url), amqp.Config{
		Vhost: vhost, Properties: properties, FrameSize: amqp.FrameSizeUnlimited, // the socket agrees on the real one
		Dial: func(string, string) (net.Conn, error) { return socket, nil },
	})
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	conn := newConn(connection, socket, user, &d.blocked)
	conn.companion.dial = func(ctx context.Context) (*amqp10.Conn, error) { return d.dialAMQP10(ctx, node, conn.Config) }
	return conn, nil
}

// secure starts TLS if the URL asks for it.
func (d *Dialer) secure(ctx context.Context, socket *socket, uri amqp.URI) error {
	if uri.Scheme != "amqps" {
		return nil
	}
	config, err := d.tlsFor(uri)
	if err != nil {
		return err
	}
	return socket.startTLS(ctx, config)
}

func address(uri amqp.URI) string { return net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)) }

func explainDial(node node, vhost string, err error) *protocol.Error {
	if explained, ok := errors.AsType[*protocol.Error](err); ok {
		return explained
	}
	uri := node.uri
	refusal, _ := errors.AsType[*amqp.Error](err)
	switch {
	case errors.Is(err, amqp.ErrVhost) || refusal != nil && refusal.Code == amqp.NotAllowed:
		return protocol.Errorf(protocol.CodeForbidden, "RabbitMQ does not let %s into vhost %q: %s",
			node.login, cmp.Or(vhost, uri.Vhost), refusal.Reason).
			WithHint("check that the vhost exists and that the user has permissions in it")
	case refusal != nil && refusal.Code == amqp.AccessRefused:
		return protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ at %s refused the login of %s", address(uri), node.login).
			WithHint("%s", loginHint(node.login))
	case refusal != nil && refusal.Code == amqp.FrameError:
		return protocol.Errorf(protocol.CodeBrokerUnavailable, "cannot reach RabbitMQ at %s: that port is open, but did not answer in AMQP (%s)", address(uri), refusal.Reason).
			WithHint("check the port in WARRENER_AMQP_URL, usually 5672 for amqp:// and 5671 for amqps://, and that the broker is running")
	}
	return protocol.Errorf(protocol.CodeBrokerUnavailable, "cannot reach RabbitMQ at %s: %v", address(uri), err).
		WithHint("check that it is running, and WARRENER_AMQP_URL")
}

func loginHint(login Login) string {
	switch {
	case login.Certificate:
		return "check WARRENER_TLS_CERT_FILE and WARRENER_TLS_KEY_FILE, that the broker offers the EXTERNAL mechanism, " +
			"and that it has a user named after the certificate"
	case login.IsToken():
		return "the token may have expired; write a URL with a fresh one into the file that WARRENER_AMQP_URL_FILE names"
	}
	return "check the user and password in WARRENER_AMQP_URL"
}
