package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// takeBack undoes a move, as far as its copies are still ready in its destination. Each says which job moved it, and how it was before.
func (m *Messages) takeBack(ctx context.Context, call Call, request protocol.UndoRequest) (protocol.Counts, error) {
	job := call.Earlier.Record
	call.Vhost, call.Target = cmp.Or(job.ToVhost, job.Vhost), cmp.Or(request.FromQueue, job.ToQueue)
	if call.Target == "" {
		if job.State == protocol.JobRunning {
			return protocol.Counts{}, errStillRunning(job.Job)
		}
		switch reached := slices.Sorted(maps.Keys(cmp.Or(job.Result, &protocol.Counts{}).Destinations)); {
		case len(reached) == 1:
			call.Target = reached[0]
		case len(reached) == 0 && job.State == protocol.JobDone:
			return nothingToUndo(request), nil
		default:
			return protocol.Counts{}, cannotUndo("job %s moved to an exchange, and not to one known queue: it reached %q", job.Job, reached).
				WithHint("give `from_queue`, once for each queue; of queues that all got the same messages, take them back from only one")
		}
	}
	if job.ToBroker == "" {
		if call.Vhost == job.Vhost && call.Target == job.Target {
			return protocol.Counts{}, cannotUndo("job %s moved its messages to the queue that they were in", job.Job)
		}
		if err := call.Rights.MayChange(call.Vhost, call.Target); err != nil {
			return protocol.Counts{}, err
		}
	} else if err := call.rightsOn(job.ToBroker).MayPublish(call.Vhost, "", call.Target); err != nil {
		return protocol.Counts{}, err
	}
	far, closeFar, err := m.on(ctx, job.ToBroker)
	if err != nil {
		return protocol.Counts{}, err
	}
	defer closeFar()
	counts, err := far.read(ctx, call, everything, request.Run, forwarding, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		if call.Plan == nil {
			op.task.Selection.Where = func(taken *message.Message) (bool, error) { return origin.MovedBy(taken.Headers) == job.Job, nil }
		}
		return op.sendBack(ctx, m, job.Vhost, job.Target, func(taken *message.Message) (message.Copy, string) {
			return beforeMove(taken, *cmp.Or(job.ToExchange, new("")))
		})
	})
	if err == nil && job.Result != nil && counts.Chosen() < job.Result.Removed {
		counts.Hint = fmt.Sprintf("Not found in %s: %d of the %d that the job moved. They have been consumed, moved on or taken back before.",
			call.Target, job.Result.Removed-counts.Chosen(), job.Result.Removed)
	}
	return counts, err
}

// beforeMove is a message as it was before its last move, which went through the exchange via.
func beforeMove(moved *message.Message, via string) (out message.Copy, key string) {
	out = moved.Copy()
	out.Uncount(protocol.HeaderMoveCount)
	out.ShowDeaths()
	exchange, key := origin.Unmove((*amqp.Publishing)(&out))
	// Unless it is from a requeue, this one was recorded by a rotation in the destination.
	if out.Headers[protocol.HeaderOriginalExchange] == via && out.Headers[protocol.HeaderRequeueCount] == nil {
		delete(out.Headers, protocol.HeaderOriginalExchange)
	}
	out.RememberExchange(exchange)
	if origin.OnlyStringHeaders(&moved.Delivery) && !moved.NeedsAMQP10() {
		origin.KeepStrings(out.Headers)
	}
	return out, key
}
