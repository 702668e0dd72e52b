package ops

import (
	"context"
	"errors"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

const (
	// settingsAge is how long a job goes without looking for a new policy.
	settingsAge = 30 * time.Second
	// depthAge is how long a count is trusted, since others may publish too.
	depthAge = 100 * time.Millisecond
	// statisticsLag is how long the management API may take to count a queue's bytes.
	statisticsLag = 15 * time.Second
)

// destination is a queue that an operation publishes to.
type destination struct {
	mgmt.Queue
	alone   []string // its name, as a list
	refusal error
	loaded  time.Time
	locked  bool

	// What it holds: as last measured, plus what was sent since.
	depth    int64
	bytes    int64
	measured time.Time
	weighed  bool
}

// destination looks a queue up, once in a while, and refuses one that must get no message.
func (o *outlet) destination(ctx context.Context, name string) (*destination, error) {
	d := o.destinations[name]
	if d != nil && time.Since(d.loaded) < settingsAge {
		return d, d.refusal
	}
	if o.call.Vhost == o.config.Vhost && o.config.Names.OwnsQueue(name) {
		return nil, protocol.Errorf(protocol.CodeForbidden, "%q is one of the agent's own queues", name)
	}
	if err := protocol.CheckName("the queue", name); err != nil {
		return nil, err
	}
	queue, err := o.config.Management.Queue(ctx, o.call.Vhost, name)
	if err != nil && !errors.Is(err, protocol.CodeQueueNotFound) {
		if d == nil {
			return nil, err
		}
		queue, err = d.Queue, d.refusal // a job outlives a restart of the management API
	}
	if d == nil {
		d = &destination{alone: []string{name}}
		o.destinations[name] = d
	}
	if d.Queue, d.loaded = queue, time.Now(); err == nil {
		err = o.vet(ctx, d)
	}
	d.refusal = err
	return d, err
}

func (o *outlet) isSource(d *destination) bool { return o.source != nil && d.Name == o.source.Name }

// dropsHead reports whether the queue, once full, makes room by discarding its oldest message.
func (d *destination) dropsHead() bool {
	return d.Type != mgmt.Stream && !d.RejectsPublish && (d.MaxLength != nil || d.MaxLengthBytes != nil)
}

func (o *outlet) vet(ctx context.Context, d *destination) error {
	switch {
	case d.MessageTTL != nil && *d.MessageTTL == 0 && d.DeadLetterExchange == nil && o.source != nil:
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
		d.locked, o.unlocks = true, append(o.unlocks, unlock)
	}
	return err
}

// measure counts the queue's ready messages. settle first lets our own copies arrive.
func (o *outlet) measure(ctx context.Context, d *destination, settle func()) error {
	settle()
	conn, err := o.Conn(ctx)
	if err != nil {
		return err
	}
	state, err := scan.Inspect(conn, d.Name)
	if err != nil {
		return err
	}
	depth := int64(state.Messages)
	// Bytes are known only while the queue holds no more than was reckoned with.
	d.weighed = d.weighed && depth <= d.depth
	if d.depth, d.measured = depth, time.Now(); depth == 0 {
		d.bytes, d.weighed = 0, true
	}
	return nil
}

// makeRoom fails if a message of that size would push another out of d, or be one too many.
func (o *outlet) makeRoom(ctx context.Context, d *destination, size int64, settle func()) error {
	byBytes := d.MaxLengthBytes != nil && d.dropsHead() // a queue that rejects can be left to say so
	if d.MaxLength == nil && !byBytes || d.Type == mgmt.Stream || o.isSource(d) {
		return nil
	}
	tooMany := func() bool { return d.MaxLength != nil && d.depth >= *d.MaxLength }
	tooHeavy := func() bool { return byBytes && (!d.weighed || d.bytes+size > *d.MaxLengthBytes) }
	reckoned := d.depth
	if tooMany() || tooHeavy() || time.Since(d.measured) > depthAge {
		if err := o.measure(ctx, d, settle); err != nil {
			return err
		}
	}
	if !tooMany() && tooHeavy() && (!d.weighed || d.depth < reckoned) {
		if err := o.weigh(ctx, d, size, settle); err != nil {
			return err
		}
	}
	if tooMany() || tooHeavy() {
		return protocol.Errorf(protocol.CodeDestinationFull, "%q is at its length limit", d.Name).
			WithHint("let it drain and run this again, or have the job wait with max_destination_depth")
	}
	return nil
}

// weigh learns the queue's bytes. Only the lagging statistics have them, so it
// waits until they agree with the live count or leave a wide margin.
func (o *outlet) weigh(ctx context.Context, d *destination, size int64, settle func()) error {
	for start := time.Now(); d.depth > 0; {
		backlog, err := o.config.Management.Backlog(ctx, d.Vhost, d.Name)
		if err != nil {
			return err
		}
		if counted := int64(backlog.Ready); backlog.Known && counted > 0 {
			estimate := backlog.ReadyBytes + max(d.depth-counted, 0)*max(backlog.ReadyBytes/counted, size)
			if counted == d.depth || estimate < *d.MaxLengthBytes/4 {
				d.bytes, d.weighed = estimate, true
				return nil
			}
		}
		if time.Since(start) > statisticsLag {
			return protocol.Errorf(protocol.CodeDestinationFull, "%q has a limit in bytes, and how near it is cannot be told", d.Name).
				WithHint("let it drain, or give it the overflow setting reject-publish")
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(250 * time.Millisecond):
		}
		if err := o.measure(ctx, d, settle); err != nil {
			return err
		}
	}
	return nil
}
