package ops

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/edit"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// transfer is what move, copy and requeue share.
type transfer struct {
	*operation
	to       *destination.Set
	forecast *destination.Forecast // of a dry run
	removes  bool
	canary   *protocol.Canary
	edit     protocol.Edit
	editor   *edit.Editor
}

func newTransfer(ctx context.Context, op *operation, removes bool, changes protocol.Edit, pacing protocol.Pacing) (*transfer, error) {
	t := &transfer{operation: op, removes: removes, canary: pacing.Canary, edit: changes}
	err := op.willChange(removes)
	if err != nil {
		return nil, err
	}
	t.editor, err = edit.New(changes, op.bodies)
	if err != nil {
		return nil, err
	}
	t.to = op.destinations(!removes)
	t.forecast = t.to.Forecast()
	conn, err := t.to.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if err := conn.Check(&broker.Message{Publishing: amqp.Publishing{Headers: t.editor.Headers()}}); err != nil {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "set_headers: %v", err)
	}
	if !op.dryRun {
		pace := t.to.Pace(pacing)
		op.task.Pace, op.task.Progress, op.call.Progress = pace, pace.Explaining(op.task.Progress), pace.Explaining(op.call.Progress)
	}
	return t, nil
}

// persists reports whether every copy is made persistent: a quorum queue had it on disk whatever it said.
func (t *transfer) persists() bool { return t.source.Type == mgmt.Quorum }

// finish makes the changes that every outgoing copy gets. With a reason to skip it or an error, it must not be sent.
func (t *transfer) finish(out *message.Copy) (skip string, err error) {
	skip, err = t.editor.Apply(out)
	if t.persists() {
		out.DeliveryMode = amqp.Persistent
	}
	t.to.Disarm(out)
	out.Headers[protocol.HeaderJob] = t.call.ID
	return skip, err
}

func (t *transfer) step(ctx context.Context, to *destination.Address, taken *message.Message, out message.Copy) (scan.Step, error) {
	if origin.OnlyStringHeaders(&taken.Delivery) && !taken.NeedsAMQP10() {
		origin.KeepStrings(out.Headers)
	}
	step, err := t.send(ctx, to, out)
	if t.dryRun && step.Skip == "" {
		t.editor.Sample(taken, &out)
	}
	return step, err
}

// send is the step for a copy that is finished.
func (t *transfer) send(ctx context.Context, to *destination.Address, out message.Copy) (scan.Step, error) {
	outgoing := to.Carrying(out)
	switch {
	case t.to.Check(outgoing) != nil:
		return scan.Step{Skip: protocol.SkippedUnpublishable}, nil
	case t.dryRun:
		return scan.Step{Queues: to.Queues}, t.forecast.Add(ctx, outgoing, to.Queues)
	}
	return scan.Step{Remove: t.removes, Copy: outgoing, Queues: to.Queues}, nil
}

func (t *transfer) run(ctx context.Context, act func(context.Context, *message.Message) (scan.Step, error)) (protocol.Counts, error) {
	t.task.Act, t.task.Copies = act, true
	walk := func(ctx context.Context) (protocol.Counts, error) { return t.walk(ctx, t.task) }
	if t.canary != nil && !t.dryRun {
		walk = t.runWithCanary
	}
	if plain := walk; t.removes && t.edit.Parts() != nil {
		walk = func(ctx context.Context) (protocol.Counts, error) { return t.discarding(ctx, t.edit.Permanent, plain) }
	}
	counts, err := walk(ctx)
	counts.Fits = t.forecast.Fits()
	counts.Edits, counts.Hint = t.editor.Samples(), t.editor.Hint()
	if gone := t.to.Deleted(ctx, err); gone != nil {
		counts.Stopped, err = string(gone.Code), t.to.Blame(gone)
	}
	return counts, err
}
