package chaos

import (
	"context"
	"strconv"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

// traits say what an operation does. They decide which faults can hit it, and where its messages must end up.
type traits int

const (
	reads   traits = 1 << iota // it consumes the source
	removes                    // what it selects leaves the source
	sends                      // what it selects arrives in the destination
	paces                      // it takes a rate

	moves = reads | removes | sends | paces
)

func (t traits) has(all traits) bool { return t&all == all }

// operation is a command that selects each message whose number is a multiple of every.
type operation struct {
	name  string
	does  traits
	every int
	send  func(context.Context, *trial, protocol.Selection, protocol.Pacing) (protocol.Counts, error)
	// prepare, if set, runs before the queues are filled and the agent starts.
	prepare func(*trial)

	failed  bool // its messages were dead-lettered by the destination
	rotates bool // its source is deeper than the hold budget
	amqp10  bool // its messages are published over AMQP 1.0, where the broker can store those
}

var operations = []*operation{
	{name: "move", does: moves, every: 1, send: move},
	{name: "requeue", does: moves, every: 1, send: requeue, failed: true},
	{name: "copy", does: reads | sends | paces, every: 1, send: copyOver},
	{name: "move half and rotate the rest", does: moves, every: 2, send: move, rotates: true},
	{name: "delete half for good", does: reads | removes, every: 2, send: deleteForGood},
	{name: "move half and hold the rest", does: moves, every: 2, send: move},
	{name: "export", does: reads, every: 1, send: export},
	{name: "move AMQP 1.0 messages", does: moves, every: 1, send: move, amqp10: true},
	{name: "publish", does: sends, every: 1, send: publish},
	{name: "move half of the AMQP 1.0 messages and rotate the rest", does: moves, every: 2, send: move, rotates: true, amqp10: true},
}

var withProgress = client.OnProgress(func(protocol.Counts) {})

func move(ctx context.Context, t *trial, selection protocol.Selection, pacing protocol.Pacing) (protocol.Counts, error) {
	request := protocol.MoveRequest{Selection: selection, ToQueue: destination, Pacing: pacing}
	return client.Call(ctx, t.client, protocol.MessagesMove, source, request, withProgress)
}

func copyOver(ctx context.Context, t *trial, selection protocol.Selection, pacing protocol.Pacing) (protocol.Counts, error) {
	request := protocol.MoveRequest{Selection: selection, ToQueue: destination, Pacing: pacing}
	return client.Call(ctx, t.client, protocol.MessagesCopy, source, request, withProgress)
}

func requeue(ctx context.Context, t *trial, selection protocol.Selection, pacing protocol.Pacing) (protocol.Counts, error) {
	return client.Call(ctx, t.client, protocol.MessagesRequeue, source, protocol.RequeueRequest{Selection: selection, Pacing: pacing}, withProgress)
}

func deleteForGood(ctx context.Context, t *trial, selection protocol.Selection, _ protocol.Pacing) (protocol.Counts, error) {
	return client.Call(ctx, t.client, protocol.MessagesDelete, source, protocol.DeleteRequest{Selection: selection, Permanent: true}, withProgress)
}

// export must deliver every message whenever it says that it is complete, since people delete what they have exported.
func export(ctx context.Context, t *trial, selection protocol.Selection, _ protocol.Pacing) (protocol.Counts, error) {
	exported := map[string]bool{}
	counts, err := client.Call(ctx, t.client, protocol.MessagesExport, source, protocol.ScanRequest{Selection: selection}, withProgress,
		client.OnPage(func(page protocol.Page) error {
			for _, m := range page.Messages {
				exported[string(m.Body)] = true
			}
			return nil
		}))
	if err == nil && counts.Complete {
		for n := range t.messages {
			if !exported[body(n)] {
				t.Errorf("an export that calls itself complete has %d of %d messages", len(exported), t.messages)
				break
			}
		}
	}
	return counts, err
}

func publish(ctx context.Context, t *trial, _ protocol.Selection, _ protocol.Pacing) (protocol.Counts, error) {
	messages := make([]protocol.Message, t.messages)
	for n := range messages {
		messages[n].Body = []byte(body(n))
		messages[n].Properties = protocol.Properties{ContentType: "application/json", DeliveryMode: 2, MessageID: "order-" + strconv.Itoa(n)}
	}
	return client.Call(ctx, t.client, protocol.MessagesPublish, "", protocol.PublishRequest{Messages: messages, ToQueue: destination})
}
