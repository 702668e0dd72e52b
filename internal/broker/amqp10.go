package broker

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/protocol"
)

// envelopeHeader carries an AMQP 1.0 message's envelope among the headers of its copy, so that code which makes, edits
// or addresses copies need not know of it. The 0-9-1 library refuses the value's type, so no copy can go out without it.
const envelopeHeader = opaquePrefix + "1.0"

// AddEnvelope has the copy with these headers published over AMQP 1.0. A nil envelope changes nothing.
func AddEnvelope(headers amqp.Table, envelope amqp10.Envelope) {
	if envelope != nil {
		headers[envelopeHeader] = envelope
	}
}

func (m *Message) envelope() amqp10.Envelope {
	envelope, _ := m.Headers[envelopeHeader].(amqp10.Envelope)
	return envelope
}

var errNoAMQP10 = protocol.Errorf(protocol.CodeUnsupportedQueue, "an AMQP 1.0 message can be published whole only to RabbitMQ 4 or later")

// missedHeartbeats is how many of the 0-9-1 connection's heartbeats its companion may stay silent for.
const missedHeartbeats = 4

// companion is the AMQP 1.0 connection that goes with a Conn: to the same node and vhost, and ending with it.
type companion struct {
	dial func(context.Context) (*amqp10.Conn, error)

	dialing sync.Mutex
	conn    atomic.Pointer[amqp10.Conn]
}

// AMQP10 gives the connection's AMQP 1.0 companion, which it dials on first need and again if it was lost.
func (c *Conn) AMQP10(ctx context.Context) (*amqp10.Conn, error) {
	if !c.AtLeast(4, 0) {
		return nil, errNoAMQP10
	}
	c.companion.dialing.Lock()
	defer c.companion.dialing.Unlock()
	if conn := c.companion.conn.Load(); conn != nil && !conn.IsClosed() {
		return conn, nil
	}
	conn, err := c.companion.dial(ctx)
	if err != nil {
		return nil, Explain(err)
	}
	c.companion.conn.Store(conn)
	if c.IsClosed() {
		conn.Abort() // Nothing else would end it.
	}
	return conn, nil
}

// dialAMQP10 reads the node's login anew, since a token may have been replaced.
func (d *Dialer) dialAMQP10(ctx context.Context, node node, config amqp.Config) (*amqp10.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	for _, current := range d.urls.Get() {
		if address(current.uri) == address(node.uri) {
			node = current
		}
	}
	network, err := new(net.Dialer).DialContext(ctx, "tcp", address(node.uri))
	if err != nil {
		return nil, err
	}
	if node.uri.Scheme == "amqps" {
		secure, err := d.tlsFor(node.uri)
		if err != nil {
			_ = network.Close()
			return nil, err
		}
		network = tls.Client(network, secure)
	}
	return amqp10.Open(ctx, network, amqp10.Login{
		Vhost: config.Vhost, User: node.uri.Username, Password: node.uri.Password, Certificate: node.login.Certificate,
	}, missedHeartbeats*config.Heartbeat)
}

// publishAMQP10 is Publish for a message with an envelope.
func (p *Publisher[T]) publishAMQP10(ctx context.Context, m Message, token T) error {
	explicit, _ := m.Headers[explicitHeader].(string)
	encoded, err := m.envelope().Encode(&m.Publishing, Explicit(explicit).HasZeroPriority())
	if err != nil {
		return protocol.Errorf(protocol.CodeInternal, "published a message that has not passed its check: %v", err)
	}
	if p.sender == nil {
		conn, err := p.conn.AMQP10(ctx)
		if err != nil {
			return err
		}
		p.sender, err = conn.NewSender(Window)
		if err != nil {
			return err
		}
	}
	sent, err := p.sender.Send(ctx, m.Exchange, m.Key, encoded)
	if err != nil {
		return err
	}
	p.pending = append(p.pending, &receipt[T]{token: token, bytes: len(encoded), overAMQP10: sent})
	p.bytes += len(encoded)
	return nil
}

var outcomesOfAMQP10 = map[amqp10.Outcome]Outcome{
	amqp10.Unknown: Unknown, amqp10.Accepted: Confirmed, amqp10.Unroutable: Returned, amqp10.Rejected: Rejected, amqp10.TooLarge: TooLarge,
}
