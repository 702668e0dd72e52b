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

// operation takes each message whose number is a multiple of every.
type operation struct {
	name              string
	every             int
	requeues, rotates bool
	// amqp10 has the messages published over AMQP 1.0, where the broker can store those.
	amqp10 bool
}

var operations = []operation{
	{name: "move", every: 1},
	{name: "requeue", every: 1, requeues: true},
	{name: "move half and rotate the rest", every: 2, rotates: true},
	{name: "move half and hold the rest", every: 2},
	{name: "move AMQP 1.0 messages", every: 1, amqp10: true},
	{name: "move half of the AMQP 1.0 messages and rotate the rest", every: 2, rotates: true, amqp10: true},
}

func (op operation) call(ctx context.Context, c *client.Client, pacing protocol.Pacing) (protocol.Counts, error) {
	selection := protocol.Selection{All: true}
	if op.every > 1 {
		selection = protocol.Selection{Where: fmt.Sprintf("body.n %% %d == 0", op.every)}
	}
	progress := client.OnProgress(func(protocol.Counts) {})
	if op.requeues {
		return client.Call(ctx, c, protocol.MessagesRequeue, source, protocol.RequeueRequest{Selection: selection, Pacing: pacing}, progress)
	}
	return client.Call(ctx, c, protocol.MessagesMove, source, protocol.MoveRequest{Selection: selection, ToQueue: destination, Pacing: pacing}, progress)
}

func body(n int) string { return fmt.Sprintf("%-*s", bodySize, `{"n":`+strconv.Itoa(n)+"}") }

func (t *trial) fill(op operation) {
	t.env.Declare(source, nil)
	t.env.Declare(destination, nil)
	t.amqp10 = op.amqp10 && t.env.Major() >= 4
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
		if op.requeues {
			messages[n].Headers = amqp.Table{"x-death": []any{amqp.Table{
				"queue": destination, "reason": "rejected", "count": int64(1), "exchange": "amq.direct", "routing-keys": []any{"order"},
				"time": time.Now(), // RabbitMQ 3.13 drops an incomplete entry
			}}}
		}
	}
	t.env.Publish("", source, messages...)
}

func (t *trial) runJob() result {
	op := operations[t.turn/2%len(operations)]
	if t.on == cluster {
		op = operations[t.turn%len(operations)]
	}
	t.Log(op.name)
	if op.rotates {
		t.messages += holdBudget - window
		t.settings = append(t.settings, fmt.Sprint("WARRENER_HOLD_MESSAGES=", holdBudget))
	}
	t.fill(op)
	t.startAgent()

	var pacing protocol.Pacing
	reach := t.messages / op.every
	if t.paced {
		pacing.Rate, reach = float64(reach)/pacedFor.Seconds(), reach/4
	}
	var counts protocol.Counts
	var failure error
	answered := make(chan struct{})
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
	landed := t.interrupt(t.direction(), reach, func() {
		go func() {
			defer close(answered)
			counts, failure = op.call(ctx, t.client, pacing)
		}()
	})
	<-answered
	t.Logf("the answer: %+v, %v", counts, failure)
	if counts.Job == "" && ctx.Err() == nil {
		t.Error("the agent lived, but gave no counts")
	}
	if errors.Is(failure, protocol.CodeInternal) || counts.Job != "" && counts.Complete != (failure == nil) {
		t.Error("the answer does not say what happened")
	}
	if t.forfeit > 0 && failure != nil && !errors.Is(failure, protocol.CodeUnroutable) {
		t.Error("the answer blames something other than the deleted destination")
	}

	t.agent.awaitReady()
	if t.on == restarted {
		counts = t.recorded() // the caller lost its connection too
	}
	got := t.judge(op, counts, t.repeat(op))
	got.landed = landed
	return got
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

// repeat sends the command again, as an operator would. It may be turned away at first, but once begun it must succeed.
func (t *trial) repeat(op operation) (counts protocol.Counts) {
	t.awaitRelease()
	var err error
	testenv.Eventually(t, "the repeat to begin", func() bool {
		counts, err = op.call(t.Context(), t.client, protocol.Pacing{})
		if err != nil {
			t.Logf("the repeat: %v", err)
		}
		return err == nil || counts.Scanned > 0
	})
	if err != nil || !counts.Complete || counts.InDoubt > 0 {
		t.Fatalf("the repeat gave %+v, %v", counts, err)
	}
	return counts
}

// judge empties the queues, and holds what was in them against the guarantees and the first job's counts.
func (t *trial) judge(op operation, first, repeat protocol.Counts) result {
	left, arrived := t.drain(source), t.drain(destination)
	got := result{messages: t.messages, inDoubt: first.InDoubt}
	copies := make([]int, t.messages)
	misplaced, forfeited := 0, 0
	for i, n := range append(left, arrived...) {
		copies[n]++
		if (i < len(left)) == (n%op.every == 0) {
			misplaced++
		}
	}
	for n, count := range copies {
		switch {
		case count > 0:
			got.duplicates += count - 1
		case n%op.every == 0 && n/op.every <= t.forfeit && t.forfeit > 0:
			forfeited++
		default:
			got.lost++
		}
	}
	t.wantBetween("messages lost", got.lost, 0, 0)
	t.wantBetween("messages in the wrong queue after the repeat", misplaced, 0, 0)
	t.wantBetween("messages gone with the destination", forfeited, 0, first.Published+first.InDoubt)
	if t.exact {
		t.wantBetween("duplicates and messages in doubt", got.duplicates+first.InDoubt, 0, 0)
	} else if !t.forgetsAcks() {
		t.wantBetween("duplicates", got.duplicates, 0, window)
	}
	if first.Job == "" {
		return got
	}

	// These are the depths between the fault and the repeat.
	inSource, inDestination := len(left)+repeat.Removed, len(arrived)-repeat.Published
	t.wantBetween("total", first.Total, t.messages, t.messages)
	t.wantBetween("removed + kept + in_doubt", first.Removed+first.Kept+first.InDoubt, first.Scanned, first.Scanned)
	t.wantBetween("published", first.Published, first.Removed, first.Removed+first.InDoubt)
	if t.forfeit == 0 {
		t.wantBetween("messages in the destination", inDestination, first.Published, first.Removed+first.InDoubt)
	}
	if !t.forgetsAcks() {
		t.wantBetween("duplicates, by in_doubt", got.duplicates, 0, first.InDoubt)
		t.wantBetween("messages in the source", inSource, t.messages-first.Removed-first.InDoubt, t.messages-first.Removed+first.InDoubt)
	}
	return got
}

// drain empties a queue, and returns the numbers of its messages.
func (t *trial) drain(queue string) (numbers []int) {
	for _, text := range t.bodies(queue) {
		var n int
		if _, err := fmt.Sscanf(text, `{"n":%d}`, &n); err != nil || text != body(n) {
			t.Fatalf("%s holds a damaged message: %q", queue, text)
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// bodies empties a queue. A message that was published over AMQP 1.0 must still have the parts that only that protocol has.
func (t *trial) bodies(queue string) (bodies []string) {
	if t.amqp10 {
		for _, m := range t.env.TakeAMQP10(queue, t.env.Depth(queue), false) {
			if m.Properties == nil || m.Properties.Subject == nil || m.Footer == nil {
				t.Fatalf("%s holds a stripped message: %q", queue, m.GetData())
			}
			bodies = append(bodies, string(m.GetData()))
		}
	}
	return append(bodies, testenv.Bodies(t.env.Drain(queue))...)
}
