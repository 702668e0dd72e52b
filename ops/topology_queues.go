package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Queues lists those of the request's vhost, or of every vhost that the caller has.
func (t *Topology) Queues(ctx context.Context, call Call, request protocol.QueuesRequest) (protocol.QueuesResult, error) {
	result, err := t.queues(ctx, call, request, !t.depths.expectsFew(request))
	if errors.Is(err, errNeedsAllDepths) {
		return t.queues(ctx, call, request, true)
	}
	return result, err
}

func (t *Topology) queues(ctx context.Context, call Call, request protocol.QueuesRequest, allDepths bool) (result protocol.QueuesResult, err error) {
	all, err := t.Management.Queues(ctx, request.Vhost, allDepths)
	if err != nil {
		return result, err
	}
	// Only a listing with depths is sure to name each queue's policy.
	if !allDepths && slices.ContainsFunc(all, func(q *mgmt.Listed) bool { return !q.PoliciesKnown }) {
		t.depths.allOnly.Store(true)
		return result, errNeedsAllDepths
	}
	sources := deadLetterSources(all)
	matches := narrow(all, call, request.ListingRequest, func(q *mgmt.Listed) (vhost, name string) { return q.Vhost, q.Name })
	shown, paging := page(matches, request.ListingRequest)
	marked := shown
	if request.DeadLettersFirst {
		marked = matches
	}
	if err := t.markDeadLetterQueues(ctx, marked, sources); err != nil {
		return result, err
	}

	count := func(queues []*mgmt.Listed) (err error) {
		if !allDepths {
			err = t.readDepths(ctx, request, queues)
		}
		if err == nil {
			t.recount(ctx, queues)
		}
		return err
	}
	isRanked := func(q *mgmt.Listed) bool { return request.DeadLettersFirst && q.ReceivesDeadLetters }
	ranked := slices.DeleteFunc(slices.Clone(marked), func(q *mgmt.Listed) bool { return !isRanked(q) })
	t.depths.learn(request, len(ranked)+len(shown), len(all))
	if request.DeadLettersFirst {
		if err := count(ranked); err != nil {
			return result, err
		}
		// The page is a window on matches, so it follows their new order.
		slices.SortStableFunc(matches, func(a, b *mgmt.Listed) int { return cmp.Compare(deadLetters(b), deadLetters(a)) })
	}
	err = count(slices.DeleteFunc(slices.Clone(shown), isRanked))

	result = protocol.QueuesResult{Queues: make([]protocol.Queue, len(shown)), Paging: paging}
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
