package trash

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Finder finds the trash queues of one deployment.
type Finder struct {
	Names      protocol.Names
	Management *mgmt.Client
	Pool       *broker.Pool
}

func (f Finder) all(ctx context.Context, vhost string) ([]mgmt.Queue, error) {
	queues, err := f.Management.TrashQueues(ctx, vhost)
	return slices.DeleteFunc(queues, func(q mgmt.Queue) bool { return q.Name != f.Names.Trash(q.Trash.Job, q.Trash.Queue) }), err
}

// Find gives a job's trash, or nil. It looks in every vhost if vhost is empty. Knowing the source spares it a listing.
func (f Finder) Find(ctx context.Context, job, vhost, source string) (*protocol.Trash, error) {
	if source != "" {
		queue, err := f.Management.Queue(ctx, vhost, f.Names.Trash(job, source))
		if errors.Is(err, protocol.CodeQueueNotFound) {
			return nil, nil
		}
		return queue.Trash, err
	}
	queues, err := f.all(ctx, vhost)
	if i := slices.IndexFunc(queues, func(q mgmt.Queue) bool { return q.Trash.Job == job }); i >= 0 {
		return queues[i].Trash, nil
	}
	return nil, err
}

// List gives the trash that can still be undone and that wanted accepts, newest first.
func (f Finder) List(ctx context.Context, vhost string, wanted func(*protocol.Trash) bool) ([]protocol.Trash, error) {
	queues, err := f.all(ctx, vhost)
	if err != nil {
		return nil, err
	}
	listed := []protocol.Trash{}
	for _, queue := range queues {
		// Counting renews a queue's lease, so one whose time is up is left alone.
		if time.Now().After(queue.Trash.UndoUntil.Time) || !wanted(queue.Trash) {
			continue
		}
		if queue.Type == mgmt.Quorum {
			f.recount(ctx, queue.Trash)
		}
		if queue.Trash.Messages > 0 {
			listed = append(listed, *queue.Trash)
		}
	}
	slices.SortFunc(listed, func(a, b protocol.Trash) int { return b.Started.Compare(a.Started.Time) })
	return listed, nil
}

// recount asks the queue itself. One that cannot be asked, or that is being read and so hides messages, keeps the listing's count.
func (f Finder) recount(ctx context.Context, trash *protocol.Trash) {
	conn, err := f.Pool.Get(ctx, trash.Vhost)
	if err != nil {
		return
	}
	defer f.Pool.Put(conn)
	defer conn.AbortAfter(ctx, 0)()
	if state, err := conn.Count(trash.TrashQueue); err == nil && (state.Consumers == 0 || state.Messages > trash.Messages) {
		trash.Messages = state.Messages
	}
}
