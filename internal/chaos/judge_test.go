package chaos

import (
	"fmt"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// judge empties the queues, and holds what was in them against the guarantees and against the counts of the command that was hit.
func (t *trial) judge(first protocol.Counts) result {
	does := t.op.does
	left, arrived := t.drain(t.env, source), t.drain(t.far, destination)
	inSource, inDestination := t.tally(left), t.tally(arrived)
	got := result{messages: t.messages, inDoubt: first.InDoubt}
	misplaced, forfeited := 0, 0
	for n := range t.messages {
		selected := n%t.op.every == 0
		stays, arrives := does.has(reads) && (!selected || !does.has(removes)), selected && does.has(sends)
		if !stays && inSource[n] > 0 || !arrives && inDestination[n] > 0 {
			misplaced++
		}
		switch missing := stays && inSource[n] == 0 || arrives && inDestination[n] == 0; {
		case missing && arrives && does.has(removes) && t.forfeit > 0 && n/t.op.every <= t.forfeit:
			forfeited++
		case missing:
			got.lost++
		}
		asked := 1
		if !does.has(removes) {
			asked = 2 // The repeat of a copy or a publish sends everything again.
		}
		got.duplicates += max(inSource[n]-1, 0) + max(inDestination[n]-asked, 0)
	}
	t.wantBetween("messages lost", got.lost, 0, 0)
	t.wantBetween("messages in the wrong queue after the repeat", misplaced, 0, 0)
	if t.exact {
		t.wantBetween("duplicates and messages in doubt", got.duplicates+first.InDoubt, 0, 0)
	} else if !t.forgetsAcks() {
		t.wantBetween("duplicates", got.duplicates, 0, window)
	}
	if first.Begun() {
		t.wantBetween("messages gone with the destination", forfeited, 0, first.Published+first.InDoubt)
		t.wantTrue(first, len(left)+t.later.removed, len(arrived)-t.later.published, got.duplicates)
	}
	return got
}

// wantTrue holds a command's counts against the depths that the queues had after it.
func (t *trial) wantTrue(counts protocol.Counts, inSource, inDestination, duplicates int) {
	does := t.op.does
	t.wantBetween("total", counts.Total, t.messages, t.messages)
	sent := counts.Published
	if does.has(removes | sends) {
		sent = counts.Removed
		t.wantBetween("published", counts.Published, sent, sent+counts.InDoubt)
	}
	if t.forfeit == 0 {
		t.wantBetween("messages in the destination", inDestination, counts.Published, sent+counts.InDoubt)
	}
	if !does.has(reads) {
		return
	}
	t.wantBetween("removed + kept + in_doubt", counts.Removed+counts.Kept+counts.InDoubt, counts.Scanned, counts.Scanned)
	if !t.forgetsAcks() {
		t.wantBetween("duplicates, by in_doubt", duplicates, 0, counts.InDoubt)
		t.wantBetween("messages in the source", inSource, t.messages-counts.Removed-counts.InDoubt, t.messages-counts.Removed+counts.InDoubt)
	}
}

// tally says how often each message's number occurs.
func (t *trial) tally(numbers []int) []int {
	times := make([]int, t.messages)
	for _, n := range numbers {
		times[n]++
	}
	return times
}

// drain empties a queue, and returns the numbers of its messages.
func (t *trial) drain(env *testenv.Env, queue string) (numbers []int) {
	for _, text := range t.bodies(env, queue) {
		var n int
		if _, err := fmt.Sscanf(text, `{"n":%d}`, &n); err != nil || text != body(n) {
			t.Fatalf("%s holds a damaged message: %q", queue, text)
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// bodies empties a queue. A message that was published over AMQP 1.0 must still have the parts that only that protocol has.
func (t *trial) bodies(env *testenv.Env, queue string) (bodies []string) {
	if t.amqp10 {
		for _, m := range env.TakeAMQP10(queue, env.Depth(queue), false) {
			if m.Properties == nil || m.Properties.Subject == nil || m.Footer == nil {
				t.Fatalf("%s holds a stripped message: %q", queue, m.GetData())
			}
			bodies = append(bodies, string(m.GetData()))
		}
	}
	return append(bodies, testenv.Bodies(env.Drain(queue))...)
}
