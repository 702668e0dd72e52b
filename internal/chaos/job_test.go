package chaos

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	goamqp "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

const (
	// window is the most duplicates that the guarantees allow a fault.
	window = 1000
	// holdBudget is the least that leaves the window whole. A job rotates in a deeper queue.
	holdBudget = 2 * window
	// pacedFor is longer than heartbeats take to reveal a stall, and than the agent keeps what the management API said.
	pacedFor = 7 * time.Second
)

func body(n int) string { return fmt.Sprintf("%-*s", bodySize, `{"n":`+strconv.Itoa(n)+"}") }

func (t *trial) fill() {
	t.env.Declare(source, nil)
	t.far.Declare(destination, nil)
	if !t.op.does.has(reads) {
		return
	}
	t.amqp10 = t.op.amqp10 && t.env.Major() >= 4
	if t.amqp10 {
		messages := make([]*goamqp.Message, t.messages)
		for n := range messages {
			messages[n] = testenv.AMQP10Message(n)
			messages[n].Data = [][]byte{[]byte(body(n))}
		}
		t.env.PublishAMQP10(source, messages...)
		return
	}
	messages := make([]amqp.Publishing, t.messages)
	for n := range messages {
		messages[n] = testenv.Messages(body(n))[0]
		messages[n].ContentType = "application/json"
		if t.op.failed {
			messages[n].Headers = amqp.Table{"x-death": []any{amqp.Table{
				"queue": destination, "reason": "rejected", "count": int64(1), "exchange": "amq.direct", "routing-keys": []any{"order"},
				"time": time.Now(), // RabbitMQ 3.13 drops an incomplete entry
			}}}
		}
	}
	t.env.Publish("", source, messages...)
}

// runOperation has the fault hit the trial's operation, and then finishes the work and judges it.
func (t *trial) runOperation() result {
	op := t.op
	t.Log(op.name)
	if op.rotates {
		t.messages = holdBudget + 200 + t.random.IntN(300)
		t.settings = append(t.settings, fmt.Sprint("WARRENER_HOLD_MESSAGES=", holdBudget))
	}
	if op.prepare != nil {
		op.prepare(t)
	}
	t.fill()
	t.startAgent()

	var pacing protocol.Pacing
	reach := t.messages / op.every
	if t.paced {
		pacing.Rate, reach = float64(reach)/pacedFor.Seconds(), reach/4
	}
	way := t.direction()
	if !op.does.has(sends) {
		way = testenv.ToClient
	} else if !op.does.has(reads) {
		way = testenv.ToServer
	}
	counts, landed := t.underFault(way, reach, func(ctx context.Context) (protocol.Counts, error) {
		return op.send(ctx, t, t.selection(), pacing)
	})
	t.awaitRelease()
	t.repeat()
	got := t.judge(counts)
	got.landed = landed
	return got
}

func (t *trial) selection() protocol.Selection {
	if t.op.every == 1 {
		return protocol.Selection{All: true}
	}
	return protocol.Selection{Where: fmt.Sprintf("body.n %% %d == 0", t.op.every)}
}

// underFault sends a command, which the fault hits within its first messages. It returns once an agent
// is ready again. The counts are zero if the fault has left nobody who knows them.
func (t *trial) underFault(way testenv.Direction, messages int, send func(context.Context) (protocol.Counts, error)) (counts protocol.Counts, landed bool) {
	var failure error
	answered, first := make(chan struct{}), t.agent
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	t.hangUp, t.awaitAnswer = hangUp, func() { <-answered }
	t.working = func() bool {
		select {
		case <-answered:
			return false
		default:
			return true
		}
	}
	landed = t.interrupt(way, messages, func() {
		go func() {
			defer close(answered)
			counts, failure = send(ctx)
		}()
	})
	<-answered
	t.Logf("the answer: %+v, %v", counts, failure)
	switch {
	case !counts.Begun() && ctx.Err() == nil:
		t.Error("the agent lived, but gave no counts")
	case errors.Is(failure, protocol.CodeInternal), counts.Begun() && counts.Complete != (failure == nil) && counts.Stopped != protocol.StoppedIdle:
		t.Error("the answer does not say what happened")
	case t.forfeit > 0 && counts.Begun() && failure != nil && !errors.Is(failure, protocol.CodeUnroutable):
		t.Error("the answer blames something other than the deleted destination")
	}
	t.agent.awaitReady()
	if !counts.Begun() && t.forgetsAcks() && t.agent == first {
		counts = t.recorded() // Only the caller was cut off.
	}
	return counts, landed
}

// recorded is what the journal says of the first job, once no job is running.
func (t *trial) recorded() (counts protocol.Counts) {
	testenv.Eventually(t, "every job to be recorded as ended", func() bool {
		list, err := client.Call(t.Context(), t.client, protocol.JobsList, "", protocol.JobsRequest{})
		for _, job := range list.Jobs { // newest first
			if job.State == protocol.JobRunning {
				return false
			} else if job.Result != nil {
				counts = *job.Result
			}
		}
		return err == nil
	})
	return counts
}

// send sends the command again, and notes what that did.
func (t *trial) send() (protocol.Counts, error) {
	counts, err := t.op.send(t.Context(), t, t.selection(), protocol.Pacing{})
	t.later.Lock()
	defer t.later.Unlock()
	t.later.removed += counts.Removed
	t.later.published += counts.Published
	return counts, err
}

// repeat sends the command again, as an operator would. It may be turned away at first, but once begun it must succeed.
func (t *trial) repeat() {
	var counts protocol.Counts
	var err error
	testenv.Eventually(t, "the repeat to begin", func() bool {
		counts, err = t.send()
		if err != nil {
			t.Logf("the repeat: %v", err)
		}
		return err == nil || counts.Scanned+counts.Published > 0
	})
	if err != nil || !counts.Complete || counts.InDoubt > 0 {
		t.Fatalf("the repeat gave %+v, %v", counts, err)
	}
}
