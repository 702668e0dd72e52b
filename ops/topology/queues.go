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
	matches := narrow(all, call, request.ListingRequest, func(q *mgmt.Listed) (vhost, name string) { return q.Vhost, q.Name })
	shown, paging := page(matches, request.ListingRequest)
	if request.DeadLettersFirst {
		err = t.markDeadLetterQueues(ctx, matches, sources)
		t.recount(ctx, slices.DeleteFunc(slices.Clone(matches), func(q *mgmt.Listed) bool { return !q.ReceivesDeadLetters }))
		// The page is a window on matches, so it follows their new order.
		slices.SortStableFunc(matches, func(a, b *mgmt.Listed) int { return cmp.Compare(deadLetters(b), deadLetters(a)) })
		t.recount(ctx, slices.DeleteFunc(slices.Clone(shown), func(q *mgmt.Listed) bool { return q.ReceivesDeadLetters }))
	} else {
		err = t.markDeadLetterQueues(ctx, shown, sources)
		t.recount(ctx, shown)
	}
	result := protocol.QueuesResult{Queues: make([]protocol.Queue, len(shown)), Paging: paging}
	for i, queue := range shown {
		result.Queues[i] = queue.Queue
	}
	return result, err
}

func deadLetters(queue *mgmt.Listed) int {
	if queue.ReceivesDeadLetters {
		return queue.Messages
	}
	return 0
}
