package topology

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Queues lists those of the request's vhost, or of every vhost that the caller has.
func (t Reader) Queues(ctx context.Context, call ops.Call, request protocol.QueuesRequest) (protocol.QueuesResult, error) {
	all, err := t.Management.Queues(ctx, request.Vhost)
	if err != nil {
		return protocol.QueuesResult{}, err
	}
	sources := deadLetterSources(all)
	all = slices.DeleteFunc(all, func(q *mgmt.Listed) bool { return !call.Rights.SeesQueue(q.Vhost, q.Name) })
	matches := narrow(all, call, request.ListingRequest, func(q *mgmt.Listed) (vhost, name string) { return q.Vhost, q.Name })
	shown, paging := page(matches, request.ListingRequest)
	if request.DeadLettersFirst {
		err = t.markDeadLetterQueues(ctx, matches, sources)
		t.recount(ctx, worthCounting(matches))
		// The page is a window on matches, so it follows their new order.
		slices.SortStableFunc(matches, t.byFailuresHeld)
	} else {
		err = t.markDeadLetterQueues(ctx, shown, sources)
	}
	t.recount(ctx, shown)
	result := protocol.QueuesResult{Queues: make([]protocol.Queue, len(shown)), Paging: paging}
	for i, queue := range shown {
		result.Queues[i] = queue.Queue
	}
	return result, err
}

// worthCounting is the dead-letter queues, and then the other queues whose depth the listing gives late or not at all.
func worthCounting(queues []*mgmt.Listed) []*mgmt.Listed {
	var first, later []*mgmt.Listed
	for _, queue := range queues {
		if queue.ReceivesDeadLetters {
			first = append(first, queue)
		} else if queue.Type != mgmt.Classic {
			later = append(later, queue)
		}
	}
	return append(first, later...)
}

func (t Reader) byFailuresHeld(a, b *mgmt.Listed) int {
	rankA, rankB := t.failureRank(a), t.failureRank(b)
	if rankA != rankB || rankA == 0 {
		return cmp.Compare(rankB, rankA)
	}
	return cmp.Compare(b.Messages, a.Messages)
}

// failureRank is higher the likelier it is that a queue holds failures. Reading the messages would
// tell, but costs some queues a delivery. An error queue with an ordinary name is one that nobody consumes.
func (t Reader) failureRank(queue *mgmt.Listed) int {
	switch {
	case queue.Messages == 0 || t.Names.OwnsQueue(queue.Name) || t.Names.IsTrash(queue.Name):
		return 0
	case queue.ReceivesDeadLetters:
		return 3
	case queue.Consumers == 0 && queue.DeadLetterExchange == nil:
		return 2
	}
	return 1
}
