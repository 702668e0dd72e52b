package ops

import (
	"cmp"
	"context"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// Publish publishes a caller's messages in order. All are checked before the first goes out.
func (m *Messages) Publish(ctx context.Context, call Call, request protocol.PublishRequest) (protocol.Counts, error) {
	if request.ToQueue != "" && call.Target != "" {
		return protocol.Counts{}, protocol.Errorf(protocol.CodeBadRequest, "give an exchange as the target, or `to_queue`, but not both")
	}
	set := destination.NewSet(m.place(call.Vhost).Open(ctx), m.use(call, request.DryRun))
	defer set.Close()
	conn, err := set.Conn(ctx)
	if err != nil {
		return protocol.Counts{}, err
	}
	steps := make([]scan.Step, len(request.Messages))
	for i, given := range request.Messages {
		steps[i], err = prepare(ctx, set, conn, given, call.Target, request.ToQueue)
		if err != nil {
			known := protocol.AsError(err)
			return protocol.Counts{}, protocol.Errorf(known.Code, "messages[%d]: %s", i, known.Message).WithHint("%s", known.Hint)
		}
	}
	counts := protocol.NewCounts()
	counts.DryRun, counts.Total, counts.Matched, counts.Complete = request.DryRun, len(steps), len(steps), true
	if request.DryRun {
		forecast := set.Forecast()
		for _, step := range steps {
			counts.Reach(step.Queues)
			if err := forecast.Add(ctx, step.Copy, step.Queues); err != nil {
				return protocol.Counts{}, err
			}
		}
		counts.Fits = forecast.Fits()
		return counts, nil
	}
	err = publishAll(ctx, conn, set.Pace(protocol.Pacing{}), steps, &counts)
	if gone := set.Deleted(ctx, err); gone != nil {
		err = gone
	}
	return stoppedBy(counts, err)
}

// prepare checks one message, and addresses it to the queue if one is named and otherwise to the exchange.
func prepare(ctx context.Context, set *destination.Set, conn *broker.Conn, given protocol.Message, exchange, toQueue string) (scan.Step, error) {
	out := message.FromWire(given).Copy()
	if _, blind := out.Headers["BCC"]; blind {
		return scan.Step{}, protocol.Errorf(protocol.CodeBadRequest, "a BCC header would send it to further queues")
	}
	out.HideCC()
	out.HideUserID() // the broker would take it for the agent's word
	var to *destination.Address
	var err error
	if toQueue == "" {
		to, err = set.ToExchange(ctx, exchange, given.RoutingKey, out.Headers)
	} else {
		to, err = set.ToQueue(ctx, toQueue, cmp.Or(given.RoutingKey, keyIfUnrouted(given, toQueue)))
	}
	if err != nil {
		return scan.Step{}, err
	}
	if toQueue != "" && to.Exchange != given.Exchange {
		out.RememberExchange(given.Exchange)
	}
	if to.MayDeadLetter && conn.Major() < 4 {
		out.HideDeaths()
	}
	outgoing := to.Carrying(out)
	if err := conn.Check(outgoing); err != nil {
		return scan.Step{}, protocol.Errorf(protocol.CodeBadRequest, "%v", err)
	}
	return scan.Step{Copy: outgoing, Queues: to.Queues}, nil
}

// keyIfUnrouted gives a message with neither exchange nor key the queue's name, as a direct publish would.
func keyIfUnrouted(given protocol.Message, queue string) string {
	if given.Exchange == "" {
		return queue
	}
	return ""
}

// publishAll stops at the first failure, but still learns the outcome of what is in flight.
func publishAll(ctx context.Context, conn *broker.Conn, pace *destination.Pace, steps []scan.Step, counts *protocol.Counts) error {
	publisher, failure := broker.NewPublisher[[]string](conn)
	if failure != nil {
		return failure
	}
	defer publisher.Close()
	conclude := func() {
		queues, outcome, _ := publisher.Wait(context.WithoutCancel(ctx)) // The link hangs up if this outlasts ctx.
		switch outcome {
		case broker.Confirmed:
			counts.Published++
			counts.Reach(queues)
		case broker.Unknown:
			counts.InDoubt++
			failure = cmp.Or(failure, publisher.Err())
		default:
			failure = cmp.Or(failure, scan.Refusal(outcome, queues))
		}
	}
	settle := func() {
		for publisher.Pending() > 0 {
			conclude()
		}
	}
	for _, step := range steps {
		for publisher.Full() {
			conclude()
		}
		_, err := pace.Delay(ctx, step.Copy, step.Queues, settle)
		failure = cmp.Or(failure, err, context.Cause(ctx))
		if failure != nil {
			break
		}
		pace.Sent(step.Copy, step.Queues)
		failure = publisher.Publish(ctx, *step.Copy, step.Queues)
		if failure != nil {
			counts.InDoubt++
			break
		}
	}
	settle()
	return failure
}
