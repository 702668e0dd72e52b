// Package trash keeps what a job removes from a queue, so that the job can be undone.
//
// Each such job has a trash queue of its own beside the source. Its arguments say whose it is, so any process
// can find it without a journal, and the broker drops the messages and then the queue when their time is up.
package trash

import (
	"cmp"
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// How long messages stay in the trash. AMQP 1.0 cannot express an expiration of 50 days.
const (
	DefaultTTL = 24 * time.Hour
	MinTTL     = time.Second
	MaxTTL     = 45 * 24 * time.Hour
)

// Owner is the job that fills a Bin.
type Owner struct {
	Job, Method, Caller string
}

// Bin is the trash queue of a job at work. It is declared for the first message, so a job that matches nothing leaves none.
// A dry run declares it too and removes it again, since only the broker knows whether it allows one.
type Bin struct {
	// Name is the queue's.
	Name string
	// Until is how long every message is sure to stay. It is zero before the first.
	Until time.Time

	link   *destination.Link
	source *mgmt.Queue
	owner  Owner
	ttl    time.Duration
	limit  int

	declared bool
	settings mgmt.Queue
	exchange string
	// hasAMQP10 says that the queue is marked as one to read over AMQP 1.0.
	hasAMQP10       bool
	messages, bytes int64
}

// NewBin returns the Bin for messages of source, which is in the link's vhost. The caller must close it.
func NewBin(link *destination.Link, source *mgmt.Queue, owner Owner, ttl time.Duration) *Bin {
	return &Bin{Name: link.Names.Trash(owner.Job, source.Name), link: link, source: source, owner: owner, ttl: ttl, limit: maxQueues}
}

// Copy is the message that keeps m in the trash, or nil if RabbitMQ would not accept one.
// It has the checksum of m, and each field that it had to change can be read from its headers.
func (b *Bin) Copy(ctx context.Context, m *message.Message) (*broker.Message, error) {
	if !b.declared {
		if err := b.open(ctx); err != nil {
			return nil, err
		}
	}
	out := m.Copy()
	out.RememberExchange(m.Exchange)
	if out.Expiration != "" {
		out.KeepDeadline(b.Name, time.Now().Add(b.ttl)) // Its own expiration would cut its stay short.
	}
	b.link.Disarm(&out)
	kept := &broker.Message{Exchange: b.exchange, Key: m.RoutingKey, Publishing: amqp.Publishing(out)}
	if b.link.Check(kept) != nil {
		return nil, nil
	}
	if m.NeedsAMQP10() && !b.hasAMQP10 {
		if err := b.markAMQP10(ctx); err != nil {
			return nil, err
		}
	}
	return kept, b.takeRoom(kept)
}

func (b *Bin) open(ctx context.Context) error {
	var asking errgroup.Group // Round trips are most of what a small delete costs.
	asking.Go(func() error { return b.checkLimit(ctx) })
	if err := cmp.Or(b.checkAlarms(ctx), asking.Wait()); err != nil {
		return cannotMake(err)
	}
	conn, err := b.link.Conn(ctx)
	if err != nil {
		return err
	}
	started := time.Now().Truncate(time.Millisecond)
	b.Until = started.Add(b.ttl)
	b.declared = true // Even an error may leave the queue there.
	err = conn.Request(func(channel *amqp.Channel) error {
		return broker.DeclareSafe(channel, b.link.Names, b.Name, b.arguments(conn, started))
	})
	if broker.Refused(err, amqp.PreconditionFailed) { // as at the vhost's limit of queues
		return cannotMake(protocol.Errorf(protocol.CodeUnsupportedQueue, "%v", err).WithHint("if the vhost is at its max-queues limit, raise that"))
	} else if err != nil {
		return cannotMake(broker.Explain(err))
	}
	b.link.KeepNewAlive(b.Name, b.ttl)
	asking.Go(func() (err error) {
		b.settings, err = b.link.Management.Queue(ctx, b.link.Vhost, b.Name)
		return err
	})
	// No queue has an empty name, so this gives the exchange that takes any key there.
	b.exchange, err = b.link.ExchangeTo(ctx, b.Name, "")
	if err := cmp.Or(asking.Wait(), err); err != nil {
		return cannotMake(err)
	}
	return b.checkPolicies()
}

func (b *Bin) checkAlarms(ctx context.Context) error {
	if b.link.Management.Alarmed(ctx) {
		return protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ has a disk or memory alarm, and takes no message").WithHint("clear the alarm")
	}
	return nil
}

// arguments leave nothing to the vhost's default queue type, and to a policy only what no argument can overrule.
func (b *Bin) arguments(conn *broker.Conn, started time.Time) amqp.Table {
	arguments := amqp.Table{
		amqp.QueueTypeArg:       b.source.Type,
		amqp.QueueMessageTTLArg: b.ttl.Milliseconds(),
		amqp.QueueTTLArg:        b.ttl.Milliseconds(),
		amqp.QueueOverflowArg:   amqp.QueueOverflowRejectPublish,
		// A policy's dead-letter exchange would bring deleted messages back to life. This one is never declared.
		"x-dead-letter-exchange": b.link.Names.Trash("expired", "messages"),
		mgmt.TrashArgument: amqp.Table{
			"job": b.owner.Job, "method": b.owner.Method, "caller": b.owner.Caller, "queue": b.source.Name,
			"started": started.UTC().Format(time.RFC3339Nano), "undo_until": b.Until.UTC().Format(time.RFC3339Nano),
		},
	}
	if b.source.Type == mgmt.Quorum {
		arguments["x-dead-letter-strategy"] = "at-most-once" // The other would keep them until that exchange exists.
		if conn.AtLeast(4, 0) {
			arguments["x-delivery-limit"] = int64(-1)
		}
	}
	return arguments
}

func (b *Bin) checkPolicies() error {
	var flaw string
	switch q := &b.settings; {
	case q.MessageTTL != nil && *q.MessageTTL < b.ttl.Truncate(time.Millisecond):
		flaw = fmt.Sprintf("a message-ttl of %v, which is less than WARRENER_TRASH_TTL", *q.MessageTTL)
	case q.Expires != nil && *q.Expires < b.ttl.Truncate(time.Millisecond):
		flaw = fmt.Sprintf("an expiry of %v, which is less than WARRENER_TRASH_TTL", *q.Expires)
	case q.DeliveryLimit != nil && *q.DeliveryLimit == 0:
		flaw = "a delivery limit of 0"
	default:
		return nil
	}
	return OfferPermanent(protocol.Errorf(protocol.CodeUnsupportedQueue, "a policy gives the trash %s, so it could lose messages before their time", flaw).
		WithHint("%s", b.exemption()))
}

// takeRoom keeps within a policy's length limit. Nobody else publishes to the queue, so counting the copies is enough.
func (b *Bin) takeRoom(kept *broker.Message) error {
	q := &b.settings
	if q.MaxLength == nil && q.MaxLengthBytes == nil {
		return nil
	}
	b.messages++
	b.bytes += int64(len(kept.Body) + kept.MetadataSize())
	if (q.MaxLength == nil || b.messages <= *q.MaxLength) && (q.MaxLengthBytes == nil || b.bytes <= *q.MaxLengthBytes) {
		return nil
	}
	return OfferPermanent(protocol.Errorf(protocol.CodeDestinationFull, "a policy's length limit leaves the trash room for only %d of the messages", b.messages-1).
		WithHint("%s", b.exemption()))
}

func (b *Bin) exemption() string {
	return fmt.Sprintf("exempt the queues that match %strash\\. from that policy", b.link.Names.Pattern())
}

// Close removes the queue if the job put nothing there. Otherwise it renews the lease, so that the queue outlasts its last message.
// A queue that it cannot reach expires by itself.
func (b *Bin) Close(ctx context.Context, used bool) {
	if !b.declared {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), destination.SettleGrace)
	defer cancel()
	conn, err := b.link.Pool.Get(ctx, b.link.Vhost) // An alarm may have blocked the link's own.
	if err != nil {
		return
	}
	defer b.link.Pool.Put(conn)
	defer conn.AbortAfter(ctx, 0)()
	if used {
		_, _ = conn.Count(b.Name)
		return
	}
	_ = conn.Request(func(channel *amqp.Channel) error {
		_, err := channel.QueueDelete(b.Name, false, false, false)
		return err
	})
}

func cannotMake(err error) error {
	cause := protocol.AsError(err)
	return OfferPermanent(protocol.Errorf(cause.Code, "the trash cannot be made: %s", cause.Message).WithHint("%s", cause.Hint))
}

// OfferPermanent adds the way on without a trash to an error.
func OfferPermanent(cause *protocol.Error) error {
	offer := *cause
	offer.OffersPermanent, offer.Hint = true, "add `permanent` to do without the trash, and so without undo"
	if cause.Hint != "" {
		offer.Hint = cause.Hint + "; or " + offer.Hint
	}
	return &offer
}
