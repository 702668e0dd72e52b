package ops

import (
	"context"
	"errors"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

const (
	// depthAge is how long a count is trusted, since others may publish too.
	depthAge = 100 * time.Millisecond
	// weighPatience is how long the management API gets to tell a queue's bytes.
	weighPatience = mgmt.StatisticsLag + 3*time.Second
	// rotationBytes is about what a rotation adds to a message.
	rotationBytes = 256
)

// measure counts the queue's ready messages. settle first lets our own copies arrive.
func (o *outlet) measure(ctx context.Context, d *destination, settle func()) error {
	settle()
	conn, err := o.Conn(ctx)
	if err != nil {
		return err
	}
	state, err := conn.Count(d.Name)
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

// makeRoom fails if m would push another out of d, or be one too many.
func (o *outlet) makeRoom(ctx context.Context, d *destination, m *broker.Message, settle func()) error {
	if o.isSource(d) {
		return o.growSource(m)
	}
	byBytes := d.MaxLengthBytes != nil && d.dropsHead() // a queue that rejects can be left to say so
	if d.MaxLength == nil && !byBytes || d.Type == mgmt.Stream {
		return nil
	}
	size := o.weight(d, m)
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

// weighsHeaders reports whether the queue counts more than bodies against a limit in bytes.
func (o *outlet) weighsHeaders(queue *mgmt.Queue) bool {
	return queue.MaxLengthBytes != nil && queue.Type == mgmt.Quorum && o.conn.WeighsHeaders()
}

func (o *outlet) weight(d *destination, m *broker.Message) int64 {
	if o.weighsHeaders(&d.Queue) {
		return int64(len(m.Body) + m.MetadataSize())
	}
	return int64(len(m.Body))
}

// weighSource learns, before any message is held, whether a source with a limit in bytes can take rotations.
// One that drops its head gets a sourceRoom. heavy is for one that rejects, where a rejection could be fatal.
func (o *outlet) weighSource(ctx context.Context) (heavy bool, err error) {
	d := &destination{Queue: *o.source, fill: fill{watched: o.begun}}
	if d.MaxLengthBytes == nil || d.Type != mgmt.Quorum {
		return false, nil
	}
	if _, err := o.Conn(ctx); err != nil {
		return false, err
	}
	if d.RejectsPublish && !scan.HasNoMargin(o.source) || d.dropsHead() && !o.weighsHeaders(o.source) {
		return false, nil
	}
	room := int64(0)
	if err = o.measure(ctx, d, func() {}); err == nil {
		err = o.weigh(ctx, d, 0, func() {})
	}
	if err == nil {
		room = *d.MaxLengthBytes - d.bytes
	} else if !errors.Is(err, protocol.CodeDestinationFull) {
		return false, err
	}
	if d.dropsHead() {
		o.sourceRoom = &room
	}
	return d.RejectsPublish && room < d.depth*rotationBytes, nil
}

// growSource makes room for a copy that replaces its original. It has more headers, and so may be heavier.
func (o *outlet) growSource(m *broker.Message) error {
	if o.sourceRoom == nil {
		return nil
	}
	if *o.sourceRoom -= int64(m.MetadataSize()); *o.sourceRoom < 0 {
		return protocol.Errorf(protocol.CodeDestinationFull, "%q is too near its limit in bytes to take a message back", o.source.Name)
	}
	return nil
}

// weigh learns the queue's bytes. Only the lagging statistics have them, so it waits until they agree with
// the live count, or are newer than the operation and leave a wide margin for what they have not seen.
func (o *outlet) weigh(ctx context.Context, d *destination, size int64, settle func()) error {
	for start := time.Now(); d.depth > 0; {
		late := time.Since(start) > weighPatience
		backlog, err := o.config.Management.Backlog(ctx, d.Vhost, d.Name)
		if err != nil {
			return err
		}
		counted := int64(backlog.Ready)
		unseen := max(d.depth-counted, 0)
		estimate := backlog.ReadyBytes + unseen*max(backlog.ReadyBytes/max(counted, 1), size, d.largest)
		margin := counted == d.depth || estimate < *d.MaxLengthBytes/4
		if backlog.Describes(int(d.depth)) || backlog.Since(d.watched) && counted > 0 && margin {
			d.bytes, d.weighed = estimate, true
			return nil
		}
		if late {
			return protocol.Errorf(protocol.CodeDestinationFull, "%q has a limit in bytes, and how near it is cannot be told", d.Name).
				WithHint("let it drain, or give it the overflow setting reject-publish")
		}
		if err := pause.For(ctx, 250*time.Millisecond); err != nil {
			return err
		}
		if err := o.measure(ctx, d, settle); err != nil {
			return err
		}
	}
	return nil
}
