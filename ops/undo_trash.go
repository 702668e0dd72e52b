package ops

import (
	"cmp"
	"context"
	"time"

	"github.com/warrener/warrener/ops/trash"
	"github.com/warrener/warrener/protocol"
)

// Earlier is what is known of the job that a command is about. Any part but its ID may be missing.
type Earlier struct {
	ID string
	// Vhost and Queue are where it took messages from.
	Vhost, Queue string
	Record       *protocol.Job
	Trash        *protocol.Trash
}

func (m *Messages) trashFinder() trash.Finder {
	return trash.Finder{Names: m.config.Names, Management: m.config.Management, Pool: m.config.Pool}
}

// FindEarlier looks on the broker for the trash of a job, whose record may be nil. An empty vhost stands for all.
func (m *Messages) FindEarlier(ctx context.Context, id, vhost string, record *protocol.Job) (earlier Earlier, err error) {
	earlier = Earlier{ID: id, Vhost: vhost, Record: record}
	if record != nil {
		earlier.Vhost, earlier.Queue = record.Vhost, cmp.Or(record.Queue, record.Target)
	}
	earlier.Trash, err = m.trashFinder().Find(ctx, id, earlier.Vhost, earlier.Queue)
	if earlier.Trash != nil {
		earlier.Vhost, earlier.Queue = earlier.Trash.Vhost, earlier.Trash.Queue
	}
	return earlier, err
}

// ListTrash gives what can still be undone, of the queues that the caller may read.
func (m *Messages) ListTrash(ctx context.Context, call Call, request protocol.TrashRequest) (protocol.TrashResult, error) {
	finder := m.trashFinder()
	finder.Management = finder.Management.Reserving(call.Reserve)
	listed, err := finder.List(ctx, request.Vhost, func(kept *protocol.Trash) bool {
		return (request.Queue == "" || kept.Queue == request.Queue) && call.Rights.MayRead(kept.Vhost, kept.Queue) == nil
	})
	return protocol.TrashResult{Trash: listed}, err
}

// ShowTrash lists the trash of the call's earlier job.
func (m *Messages) ShowTrash(ctx context.Context, call Call, request protocol.ListRequest) (protocol.ListResult, error) {
	if err := call.aimAtTrash(); err != nil {
		return protocol.ListResult{}, err
	}
	return m.List(ctx, call, request)
}

// EmptyTrash deletes the trash of the call's earlier job for good.
func (m *Messages) EmptyTrash(ctx context.Context, call Call, request protocol.EmptyRequest) (protocol.Counts, error) {
	if err := call.aimAtTrash(); err != nil {
		return protocol.Counts{}, err
	}
	return m.Delete(ctx, call, protocol.DeleteRequest{Selection: everything, Run: request.Run, Permanent: true})
}

func (c *Call) aimAtTrash() error {
	if c.Earlier.Trash == nil {
		return protocol.Errorf(protocol.CodeQueueNotFound, "job %s has nothing in the trash", c.Earlier.ID).WithHint("`trash.list` shows the jobs that have")
	}
	c.Target = c.Earlier.Trash.TrashQueue
	return nil
}

// enterTrash readies an operation whose source is a trash queue, by whatever method it came there.
func (o *operation) enterTrash(ctx context.Context) error {
	kept := o.source.Trash
	if err := o.call.Rights.MayRead(kept.Vhost, kept.Queue); err != nil {
		return err
	}
	if err := trash.CheckLogin(ctx, o.Link, kept.Queue); err != nil {
		return err
	}
	// A rotation must not give the messages another day.
	if left := time.Until(kept.UndoUntil.Time); left > 0 {
		o.task.Source.MessageTTL = &left
	}
	if o.task.Protocol != protocol.ProtocolAMQP091 {
		o.task.Protocol = cmp.Or(trash.Protocol(ctx, o.Place, o.source.Name), o.task.Protocol)
	}
	o.origins.foundIn = &foundIn{queue: kept.Queue, exchange: o.Names.To(kept.Queue)}
	return nil
}
