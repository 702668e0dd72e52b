package ops

import (
	"context"
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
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

	setHeaders    amqp.Table
	removeHeaders []string
	body          []byte // nil keeps each message's own
}

func newTransfer(ctx context.Context, op *operation, removes bool, edit protocol.Edit, pacing protocol.Pacing) (*transfer, error) {
	t := &transfer{operation: op, removes: removes, canary: pacing.Canary, removeHeaders: edit.RemoveHeaders}
	err := op.willChange(removes)
	if err != nil {
		return nil, err
	}
	if t.setHeaders, err = edit.SetHeaders.Table(); err != nil {
		return nil, err
	}
	if t.body, err = edit.NewBody(); err != nil {
		return nil, err
	}
	use := op.use
	use.Forwards, use.Source, use.KeepsOriginals = true, op.source.Name, !removes
	t.to = destination.NewSet(op.Link, use)
	t.forecast = t.to.Forecast()
	conn, err := t.to.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if err := conn.Check(&broker.Message{Publishing: amqp.Publishing{Headers: t.setHeaders}}); err != nil {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "set_headers: %v", err)
	}
	if !op.dryRun {
		op.task.Pace = t.to.Pace(pacing)
	}
	return t, nil
}

// finish makes the changes that every outgoing copy gets.
func (t *transfer) finish(out *message.Copy) {
	for _, name := range t.removeHeaders {
		delete(out.Headers, name)
	}
	maps.Copy(out.Headers, t.setHeaders)
	if t.body != nil {
		out.Body = t.body
	}
	if len(t.setHeaders)+len(t.removeHeaders) > 0 || t.body != nil {
		out.HideUserID() // its user did not publish what it now says
	}
	if t.source.Type == mgmt.Quorum {
		out.DeliveryMode = amqp.Persistent // a quorum queue had it on disk whatever it said
	}
	t.to.Disarm(out)
	out.Headers[protocol.HeaderJob] = t.call.ID
}

// edits reports whether the command sets or removes that header.
func (t *transfer) edits(header string) bool {
	_, set := t.setHeaders[header]
	return header != "" && (set || slices.Contains(t.removeHeaders, header))
}

func (t *transfer) step(ctx context.Context, to *destination.Address, taken *message.Message, out message.Copy) (scan.Step, error) {
	if origin.OnlyStringHeaders(&taken.Delivery) {
		origin.KeepStrings(out.Headers)
	}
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
	t.task.Act = act
	walk := func(ctx context.Context) (protocol.Counts, error) { return t.walk(ctx, t.task) }
	if t.canary != nil && !t.dryRun {
		walk = t.runWithCanary
	}
	counts, err := walk(ctx)
	counts.Fits = t.forecast.Fits()
	if gone := t.to.Deleted(ctx, err); gone != nil {
		counts.Stopped, err = string(gone.Code), gone
	}
	return counts, err
}
