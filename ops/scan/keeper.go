package scan

import (
	"context"
	"errors"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/capacity"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// keeper makes the copies by which a message is kept where it cannot be held and released.
type keeper struct {
	home   home
	source *source

	// spare bounds what rotated copies may add to the source. It is nil where their headers cannot push a message out.
	spare *capacity.Spare
	// deadLettering has the settings of the queues where the source's messages died, or nil for those that cannot be read.
	deadLettering map[string]*mgmt.Queue
	savedDeclared bool
}

// weigh learns how much heavier than their originals rotated copies may be.
func (k *keeper) weigh(ctx context.Context) (err error) {
	if s := k.source; s.weighsHeaders && s.MaxLengthBytes != nil && s.DropsHead() {
		k.spare, err = k.home.spare(ctx, &s.Queue)
	}
	return err
}

// rotated is the copy that takes m's place at the back of its queue.
func (k *keeper) rotated(ctx context.Context, m *message.Message, mark string) (*broker.Message, error) {
	rotated, err := k.home.address(ctx, k.source.Name, m.RoutingKey, amqp.Publishing(k.returning(ctx, m, mark)))
	if err == nil && k.spare != nil {
		err = k.spare.Take(rotated)
	}
	return rotated, err
}

// returning is a copy of m that is meant for the source again.
func (k *keeper) returning(ctx context.Context, m *message.Message, mark string) message.Copy {
	out := m.Copy()
	out.Headers[protocol.HeaderJob] = mark
	out.RememberExchange(m.Exchange)
	if k.source.dropsCycles && k.source.MayDeadLetter() {
		out.HideDeaths()
	}
	if deadline, expires := k.deadline(ctx, m); expires {
		out.KeepDeadline(k.source.Name, deadline)
	}
	return out
}

// deadline is when m expires from the source. Where its arrival time is not known the time to live starts
// now, but only this once, because the copy records the deadline.
func (k *keeper) deadline(ctx context.Context, m *message.Message) (deadline time.Time, expires bool) {
	ttl := k.source.MessageTTL
	if milliseconds, err := strconv.ParseUint(m.Expiration, 10, 40); err == nil {
		if own := time.Duration(milliseconds) * time.Millisecond; ttl == nil || own < *ttl {
			ttl = &own
		}
	}
	if ttl == nil {
		return time.Time{}, false
	}
	if deadline, recorded := m.Deadline(); recorded {
		return deadline, true
	}
	// A message that the queue still delivers after its supposed deadline must have come later.
	if arrived, known := k.arrival(ctx, m); known && time.Since(arrived) < *ttl && time.Until(arrived) <= time.Second {
		return arrived.Add(*ttl), true
	}
	return time.Now().Add(*ttl), true
}

// arrival is when m entered the source. That is known only if dead-lettering brought it straight here:
// too early a time would make it expire too soon.
func (k *keeper) arrival(ctx context.Context, m *message.Message) (arrived time.Time, known bool) {
	death := m.NewestDeath()
	diedIn, _ := death["queue"].(string)
	diedAt, dated := death["time"].(time.Time)
	// An entry has the time of the first of the deaths that it counts.
	if count, _ := origin.WholeNumber(death["count"]); count != 1 || !dated || m.Job() != "" {
		return time.Time{}, false
	}
	from := k.settingsOf(ctx, diedIn)
	if from == nil || from.DeadLetterExchange == nil || *from.DeadLetterExchange != m.Exchange {
		return time.Time{}, false
	}
	if key := from.DeadLetterRoutingKey; key == nil && m.Exchange == "" || key != nil && *key != m.RoutingKey {
		return time.Time{}, false
	}
	return diedAt.Add(time.Second), true // The broker rounds the time down to a second.
}

func (k *keeper) settingsOf(ctx context.Context, queue string) *mgmt.Queue {
	settings, asked := k.deadLettering[queue]
	if !asked && len(k.deadLettering) < queuesRemembered {
		if found, err := k.home.settings(ctx, queue); err == nil {
			settings = &found
		}
		k.deadLettering[queue] = settings
	}
	return settings
}

// savedQueue is where the source's messages are saved.
func (k *keeper) savedQueue() string { return k.home.names().Saved(k.source.Name) }

// saved is the copy that keeps m in the saved queue.
func (k *keeper) saved(ctx context.Context, m *message.Message) (*broker.Message, error) {
	if !k.savedDeclared {
		// A classic queue has no delivery limit, and its overflow argument wins over any policy.
		arguments := amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic, amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish}
		if err := k.home.declare(ctx, k.savedQueue(), arguments, ""); err != nil {
			return nil, err
		}
		k.savedDeclared = true
	}
	out := m.Copy()
	out.RememberExchange(m.Exchange)
	out.DeliveryMode = amqp.Persistent // The quorum queue had it on disk whatever it said.
	saved, err := k.home.address(ctx, k.savedQueue(), m.RoutingKey, amqp.Publishing(out))
	if errors.Is(err, errUnpublishable) {
		return k.home.address(ctx, k.savedQueue(), m.RoutingKey, broker.Pack(amqp.Publishing(out)))
	}
	return saved, err
}
