package chaos

import (
	"context"
	"slices"
	"syscall"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func init() {
	// Both halves read one queue and send to another, which is all that these faults need to know of them.
	both := &operation{name: "delete and undo", does: reads | sends, every: 1}
	for _, f := range []fault{
		{name: "agent killed", weight: 8, on: common, strike: killAgent},
		{name: "agent terminated", weight: 4, on: common, strike: terminateAgent, exact: true},
		{name: "reading connection cut", weight: 8, on: common, strike: cut(reading)},
		{name: "publishing connection cut", weight: 8, on: common, strike: cut(publishing)},
		{name: "broker killed", weight: 1, on: restarted, strike: killBroker},
	} {
		f.name, f.only, f.work = "delete and undo with "+f.name, both, (*trial).deleteAndUndo
		faults = append(faults, &f)
	}
}

// deleteAndUndo deletes every message and then undoes all that is in the trash. The fault hits one of the two.
func (t *trial) deleteAndUndo() result {
	t.fill()
	t.startAgent()
	deleteAll := func(ctx context.Context) (protocol.Counts, error) {
		return client.Call(ctx, t.client, protocol.MessagesDelete, source, protocol.DeleteRequest{Selection: t.selection()}, withProgress)
	}
	undo := func(ctx context.Context, job string) (protocol.Counts, error) {
		return client.Call(ctx, t.client, protocol.JobsUndo, job, protocol.UndoRequest{}, withProgress)
	}
	got := result{messages: t.messages}
	var hit protocol.Counts
	if t.turn/2%2 == 0 {
		t.Log("the fault hits the delete")
		hit, got.landed = t.underFault(t.direction(), t.messages, deleteAll)
		testenv.Eventually(t, "a repeat to delete the rest", func() bool {
			_, err := deleteAll(t.Context())
			return err == nil && t.env.Depth(source) == 0 && t.inTrash() >= t.messages
		})
	} else {
		t.Log("the fault hits the undo")
		deleted, err := deleteAll(t.Context())
		t.must(err)
		// The gate is set on new connections, and the undo must do with what the broker knows.
		t.agent.signal(syscall.SIGTERM)
		t.must(t.agent.wait())
		t.startAgent()
		hit, got.landed = t.underFault(t.direction(), t.messages, func(ctx context.Context) (protocol.Counts, error) { return undo(ctx, deleted.Job) })
	}
	testenv.Eventually(t, "undos to empty the trash", func() bool {
		listed, err := t.trash()
		for _, kept := range slices.Backward(listed) {
			if _, err := undo(t.Context(), kept.Job); err != nil {
				t.Logf("the undo: %v", err)
				return false
			}
		}
		return err == nil && len(listed) == 0 && t.env.Depth(source) >= t.messages
	})

	numbers := t.drain(t.env, source)
	for _, times := range t.tally(numbers) {
		got.lost += 1 - min(times, 1)
		got.duplicates += max(times-1, 0)
	}
	got.inDoubt = hit.InDoubt
	t.wantBetween("messages lost", got.lost, 0, 0)
	switch {
	case t.exact:
		t.wantBetween("duplicates and messages in doubt", got.duplicates+hit.InDoubt, 0, 0)
		if !slices.IsSorted(numbers) {
			t.Error("the messages came back in another order")
		}
	case t.forgetsAcks():
	case hit.Begun():
		t.wantBetween("duplicates, by in_doubt", got.duplicates, 0, min(hit.InDoubt, window))
	default:
		t.wantBetween("duplicates", got.duplicates, 0, window)
	}
	return got
}

func (t *trial) trash() ([]protocol.Trash, error) {
	listed, err := client.Call(t.Context(), t.client, protocol.TrashList, "", protocol.TrashRequest{Scope: protocol.Scope{Vhost: t.env.Vhost}})
	return listed.Trash, err
}

// inTrash counts nothing while the agent cannot answer.
func (t *trial) inTrash() (messages int) {
	listed, _ := t.trash()
	for _, kept := range listed {
		messages += kept.Messages
	}
	return messages
}
