package ship

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/capacity"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/protocol"
)

// managementTime bounds a look at the management API, which holds up publishing.
const managementTime = 5 * time.Second

// destination keeps the queue declared and bound, and knows how much it can take.
// A return is not enough to go by: another binding or an alternate exchange prevents it.
type destination struct {
	*transport
	conn   *broker.Conn
	router *route.Router
	limits mgmt.Queue
	gauge  *capacity.Gauge

	checked      time.Time
	limitsKnown  bool
	inspectAfter time.Time
}

func newDestination(t *transport, conn *broker.Conn) *destination {
	d := &destination{transport: t, conn: conn, router: route.New(t.service.management, conn.Config.Vhost)}
	d.gauge = capacity.NewGauge(&d.limits, func(context.Context) (*broker.Conn, error) { return conn, nil }, t.service.management)
	return d
}

// overdue says that a busy pipeline should empty itself for a refresh.
func (d *destination) overdue(now time.Time) bool { return now.Sub(d.checked) > 5*d.service.beat }

// refresh declares and inspects the destination again, if the last time is over a beat ago.
func (d *destination) refresh(ctx context.Context) error {
	if time.Since(d.checked) <= d.service.beat {
		return nil
	}
	if err := d.declare(); err != nil {
		return broker.Explain(err)
	}
	if err := d.inspect(ctx); err != nil {
		return err
	}
	// Redis forgets each item that is confirmed, so a new quorum queue must first be able to outlive a crash.
	// broker.DeclareSafe cannot see to that, because the vhost chooses the queue's type and it is known only now.
	if d.limits.Type == mgmt.Quorum {
		if err := pause.For(ctx, time.Until(d.queueMade.Add(broker.RegistrationTime))); err != nil {
			return err
		}
	}
	d.checked = time.Now()
	return nil
}

// watch keeps an eye on a limited queue between items, so that the next need not wait for statistics.
func (d *destination) watch(ctx context.Context) error {
	if d.limits.Expires != nil {
		return nil // Counting its messages would keep the queue from expiring.
	}
	err := d.gauge.Watch(ctx)
	if errors.Is(err, protocol.CodeQueueNotFound) {
		return nil // The next item brings the queue back.
	}
	return err
}

// declare creates only what is missing, so what exists keeps its type and arguments.
func (d *destination) declare() error {
	exchange := d.envelope.Exchange
	var match amqp.Table
	if d.exchangeType == amqp.ExchangeHeaders {
		match = amqp.Table{"queue": d.queue}
	}
	bind := func(channel *amqp.Channel) error {
		return channel.QueueBind(d.queue, d.envelope.Key, exchange, false, match)
	}
	if err := d.conn.Request(bind); !broker.Refused(err, amqp.NotFound) {
		return err
	}
	err := d.conn.Request(func(channel *amqp.Channel) error {
		return channel.ExchangeDeclarePassive(exchange, d.exchangeType, true, false, false, false, nil)
	})
	if broker.Refused(err, amqp.NotFound) {
		err = d.conn.Request(func(channel *amqp.Channel) error {
			return channel.ExchangeDeclare(exchange, d.exchangeType, true, false, false, false, nil)
		})
	}
	if err != nil {
		return err
	}
	if err := d.conn.Request(bind); !broker.Refused(err, amqp.NotFound) {
		return err
	}
	return d.conn.Request(func(channel *amqp.Channel) error {
		if _, err := channel.QueueDeclare(d.queue, true, false, false, false, nil); err != nil {
			return err
		}
		d.queueMade = time.Now()
		return bind(channel)
	})
}

// inspect learns the queue's limits and where else a message goes. A term does not
// begin without them, but goes on with what it knows if the management API fails later.
func (d *destination) inspect(ctx context.Context) error {
	if time.Now().Before(d.inspectAfter) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, managementTime)
	defer cancel()
	reached, err := d.router.Route(ctx, d.envelope.Exchange, d.envelope.Key, d.envelope.Headers)
	if err == nil {
		if err := d.checkRoute(reached); err != nil {
			return err
		}
		err = d.readLimits(ctx)
	}
	if err != nil && !d.limitsKnown {
		return fmt.Errorf("cannot learn the length limit and routes of %q: %w", d.queue, err)
	}
	d.limitsKnown = true
	if err != nil {
		d.inspectAfter = time.Now().Add(6 * managementTime)
		d.log.Warn("shipping on with the queue's last known limits", "error", err)
	}
	return nil
}

func (d *destination) checkRoute(reached route.Result) error {
	if own := reached.Own(d.service.names); own != "" {
		return fmt.Errorf("the exchange %q routes the key %q to the agent's own %q; remove that binding",
			d.envelope.Exchange, d.envelope.Key, own)
	}
	if d.exchangeType == amqp.ExchangeFanout || reached.Uncertain != "" {
		return nil
	}
	// The host "a" with the name "b.c" has the key of the host "a.b" with the name "c".
	for _, other := range d.service.transports {
		if other != d.transport && slices.Contains(reached.Queues, other.queue) {
			return fmt.Errorf("the exchange %q also routes the key %q to %q, which belongs to another list; remove that binding",
				d.envelope.Exchange, d.envelope.Key, other.queue)
		}
	}
	return nil
}

func (d *destination) readLimits(ctx context.Context) error {
	queue, err := d.service.management.Queue(ctx, d.conn.Config.Vhost, d.queue)
	if err == nil {
		d.limits = queue
	}
	return err
}
