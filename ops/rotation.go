package ops

import (
	"context"
	"errors"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/capacity"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// rotationBytes is about what a rotation adds to a message.
const rotationBytes = 256

// rotation makes the copies that go back into an operation's source.
type rotation struct {
	*destination.Link
	source     *mgmt.Queue
	readOnly   error  // set if the source is not locked
	sourceRoom *int64 // bytes by which the source may grow; nil where that needs no care
}

// Rotated returns the copy that takes m's place at the back of its queue.
func (r *rotation) Rotated(ctx context.Context, m *message.Message) (*broker.Message, error) {
	if r.readOnly != nil {
		return nil, r.readOnly
	}
	conn, err := r.Conn(ctx)
	if err != nil {
		return nil, err
	}
	to := destination.Address{Key: m.RoutingKey}
	to.Exchange, err = r.ExchangeTo(ctx, r.source.Name, m.RoutingKey)
	if err != nil {
		return nil, err
	}
	out := m.Copy()
	r.Disarm(&out)
	out.RememberExchange(m.Exchange)
	if conn.Major() < 4 && r.source.MayDeadLetter() {
		out.HideDeaths()
	}
	rotated := to.Carrying(out)
	if conn.Check(rotated) != nil {
		return nil, scan.ErrUnpublishable
	}
	return rotated, r.growSource(rotated)
}

// weighSource learns, before any message is held, whether a source with a limit in bytes can take rotations.
// One that drops its head gets a sourceRoom. heavy says that the source may reject a rotation
// while its delivery limit is so low that releasing the message instead would drop it.
func (r *rotation) weighSource(ctx context.Context) (heavy bool, err error) {
	source := r.source
	if source.MaxLengthBytes == nil || source.Type != mgmt.Quorum {
		return false, nil
	}
	conn, err := r.Conn(ctx)
	if err != nil {
		return false, err
	}
	if source.RejectsPublish && !scan.HasNoMargin(source) || source.DropsHead() && !conn.WeighsHeaders() {
		return false, nil
	}
	gauge := capacity.NewGauge(source, r.Conn, r.Management)
	room, err := gauge.FreeBytes(ctx)
	if err != nil && !errors.Is(err, protocol.CodeDestinationFull) {
		return false, err
	}
	if source.DropsHead() {
		r.sourceRoom = &room
	}
	return source.RejectsPublish && room < gauge.Depth()*rotationBytes, nil
}

// growSource makes room for a copy that replaces its original. It has more headers, and so may be heavier.
func (r *rotation) growSource(m *broker.Message) error {
	if r.sourceRoom == nil {
		return nil
	}
	*r.sourceRoom -= int64(m.MetadataSize())
	if *r.sourceRoom < 0 {
		return protocol.Errorf(protocol.CodeDestinationFull, "%q is too near its limit in bytes to take a message back", r.source.Name)
	}
	return nil
}
