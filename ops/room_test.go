package ops

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// busy is a Locker with one queue that another operation has.
type busy struct {
	unrestricted
	queue string
}

func (b busy) LockSource(ctx context.Context, vhost, queue string) (context.Context, func(), error) {
	return b.Lock(ctx, vhost, queue)
}

func (b busy) Lock(ctx context.Context, _, queue string) (context.Context, func(), error) {
	if queue == b.queue {
		return nil, nil, protocol.Errorf(protocol.CodeQueueBusy, "busy")
	}
	return ctx, func() {}, nil
}

func TestOnlyOneOperationUsesTheRoomOfADestination(t *testing.T) {
	r := oneType(t, testenv.Classic)
	source, limited, unlimited := r.Queue("a"), r.QueueWith(amqp.Table{"x-max-length": 5}), r.Queue()

	for _, taken := range []string{source, limited} {
		r.messages.config.Locks = busy{queue: taken}
		r.moveTo(source, limited, all).wantCode(protocol.CodeQueueBusy)
	}
	r.messages.config.Locks = busy{queue: unlimited}
	r.moveTo(source, unlimited, all).want(1, 0)
}

func TestCopiesCannotPushOutTheirOriginals(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		queue := r.QueueWith(amqp.Table{"x-max-length": 3}, "a", "b")

		r.copy(queue, protocol.MoveRequest{Selection: all, ToQueue: queue}).wantCode(protocol.CodeDestinationFull)

		r.WantBodies(queue, "a", "b")
	})
}

func TestRoomThatOthersHaveFilledIsNoticed(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.Queue("first", "second"), r.QueueWith(amqp.Table{"x-max-length": 3})
		call, filled := r.call(source), false
		call.Progress = func(counts protocol.Counts) {
			if counts.Published == 1 && !filled {
				filled = true
				r.Publish("", destination, testenv.Messages("x", "y")...)
				time.Sleep(200 * time.Millisecond)
			}
		}

		r.outcome(r.messages.Move(t.Context(), call, protocol.MoveRequest{
			Selection: all, ToQueue: destination, Pacing: canary(1, time.Millisecond),
		})).wantCode(protocol.CodeDestinationFull)

		r.WantBodies(destination, "first", "x", "y")
	})
}

func TestLargeMessagesThatTheStatisticsHaveNotSeenAreNotPushedOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		queueType string
		seen      int // small messages, consumed since
		mode      uint8
	}{
		"after fewer": {testenv.Quorum, 1, amqp.Persistent},
		"after more":  {testenv.Classic, 100, amqp.Persistent},
		"transient":   {testenv.Classic, 1, amqp.Transient},
	} {
		t.Run(name, func(t *testing.T) {
			r := oneType(t, c.queueType)
			source, destination := r.Queue(), r.QueueWith(amqp.Table{"x-max-length-bytes": 100_000})
			r.Fill(source, 200, 100)
			r.Fill(destination, c.seen, 10)
			testenv.Eventually(t, "statistics", func() bool {
				backlog, err := r.messages.config.Management.Backlog(t.Context(), r.Vhost, destination)
				return err == nil && backlog.Describes(c.seen)
			})
			r.Drain(destination)
			r.Publish("", destination, slices.Repeat([]amqp.Publishing{{DeliveryMode: c.mode, Body: make([]byte, 10_000)}}, 9)...)

			moved := r.moveTo(source, destination, all).wantCode(protocol.CodeDestinationFull)

			if depth := r.Depth(destination); moved.Removed == 0 || depth != 9+moved.Removed {
				t.Errorf("%d were moved to 9, and there are %d", moved.Removed, depth)
			}
		})
	}
}

func TestOperationsInARowFillAQueueToItsLimitWithoutStatistics(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.ManagementURL = env.RewrittenAPI("message_bytes_ready", "unreported")
	r := newRig(t, env, env.AMQPURL)
	r.messages.gauges.MaxGap = testenv.Patience
	destination := r.QueueWith(amqp.Table{"x-max-length-bytes": 2500})
	request := protocol.PublishRequest{ToQueue: destination, Messages: []protocol.Message{{Body: make([]byte, 1000)}}}

	for batch, want := range []error{nil, nil, protocol.CodeDestinationFull} {
		if _, err := r.messages.Publish(t.Context(), r.call(""), request); !errors.Is(err, want) {
			t.Fatalf("batch %d: got %v, want %v", batch, err, want)
		}
	}

	r.WaitDepth(destination, 2)
}
