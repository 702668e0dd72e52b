package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// settingsAge is how long a job goes without looking for a new policy.
const settingsAge = 30 * time.Second

// destination is a queue that an operation publishes to.
type destination struct {
	mgmt.Queue
	alone   []string // its name, as a list
	refusal error
	loaded  time.Time
	locked  bool
	fill
}

// destination looks a queue up, once in a while, and refuses one that must get no message.
func (o *outlet) destination(ctx context.Context, name string) (*destination, error) {
	d := o.destinations[name]
	if d != nil && time.Since(d.loaded) < settingsAge {
		return d, d.refusal
	}
	if err := o.checkName(name); err != nil {
		return nil, err
	}
	queue, err := o.lookUp(ctx, name)
	if err != nil && !errors.Is(err, protocol.CodeQueueNotFound) {
		if d == nil {
			return nil, err
		}
		queue, err = d.Queue, d.refusal // a job outlives a restart of the management API
	}
	if d == nil {
		d = &destination{alone: []string{name}, fill: fill{watched: o.begun}}
		if o.destinations[name] = d; !o.rehearsing {
			o.keepAlive(queue)
		}
	}
	if d.Queue, d.loaded = queue, time.Now(); err == nil {
		err = o.vet(ctx, d)
	}
	d.refusal = err
	return d, err
}

func (o *outlet) checkName(queue string) error {
	if o.call.Vhost == o.config.Vhost && o.config.Names.OwnsQueue(queue) {
		return protocol.Errorf(protocol.CodeForbidden, "%q is one of the agent's own queues", queue)
	}
	return protocol.CheckName("the queue", queue)
}

func (o *outlet) isSource(d *destination) bool { return o.source != nil && d.Name == o.source.Name }

// dropsHead reports whether the queue, once full, makes room by discarding its oldest message.
func (d *destination) dropsHead() bool {
	return d.Type != mgmt.Stream && !d.RejectsPublish && (d.MaxLength != nil || d.MaxLengthBytes != nil)
}

// deadLettersArrive reports whether what expires in d can reach another queue.
func (o *outlet) deadLettersArrive(ctx context.Context, d *destination) bool {
	if d.DeadLetterExchange == nil {
		return false
	}
	routed, err := o.router.Route(ctx, *d.DeadLetterExchange, *cmp.Or(d.DeadLetterRoutingKey, &d.Name), nil)
	// Without a key of its own, each message's key decides.
	return err == nil && (len(routed.Queues) > 0 || d.DeadLetterRoutingKey == nil)
}

func (o *outlet) vet(ctx context.Context, d *destination) error {
	switch {
	case d.MessageTTL != nil && *d.MessageTTL == 0 && o.source != nil && !o.deadLettersArrive(ctx, d):
		return protocol.Errorf(protocol.CodeUnsupportedQueue, "%q has a message TTL of 0, so it discards what no consumer takes at once", d.Name)
	case !d.dropsHead() || d.locked || o.rehearsing:
		return nil
	case o.isSource(d) && o.sourceGrows:
		return protocol.Errorf(protocol.CodeDestinationFull, "copies into %q itself could push its own messages out", d.Name)
	case o.isSource(d):
		return nil
	}
	// Another operation would use the same room, or hide messages from the count by holding them.
	_, unlock, err := o.config.Locks.Lock(ctx, d.Vhost, d.Name)
	if err == nil {
		d.locked = true
		o.fills.resume(d)
		o.cleanups = append(o.cleanups, func() { o.fills.leave(d) }, unlock)
	}
	return err
}

// deletedDestination names the true cause of a failure, if that is a destination's deletion. The broker
// then closes a channel that uses the queue's own exchange, and rejects copies for a quorum queue
// as if it were full or, on 3.x, may never answer for them.
func (o *outlet) deletedDestination(ctx context.Context, failure error) *protocol.Error {
	symptoms := []protocol.Code{protocol.CodeExchangeNotFound, protocol.CodeDestinationFull, protocol.CodeBrokerUnavailable}
	if failure == nil || ctx.Err() != nil || !slices.Contains(symptoms, protocol.AsError(failure).Code) {
		return nil
	}
	deleted := func(name string) *protocol.Error {
		return protocol.Errorf(protocol.CodeUnroutable, "the destination %q was deleted", name).
			WithHint("what it had confirmed went with it, and the rest is still in the source")
	}
	// The exchange goes first, and a queue that is half deleted may not answer at all.
	for name, s := range o.shortcuts {
		if errors.Is(failure, protocol.CodeExchangeNotFound) && strings.Contains(failure.Error(), "'"+s.exchange+"'") {
			return deleted(name)
		}
	}
	conn, err := o.Conn(ctx)
	if err != nil || conn.Blocked() {
		return nil
	}
	defer time.AfterFunc(scan.SettleGrace, conn.Abort).Stop() // an alarm may begin to block it
	for name, d := range o.destinations {
		if d.refusal != nil {
			continue
		}
		if _, err := conn.Count(name); errors.Is(err, protocol.CodeQueueNotFound) {
			return deleted(name)
		}
	}
	return nil
}
