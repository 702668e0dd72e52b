package mgmt

import (
	"context"

	"github.com/warrener/warrener/protocol"
)

// TrashArgument is the argument in which a trash queue describes itself, as a table with the fields of protocol.Trash.
const TrashArgument = "x-warrener-trash"

// trash is nil unless the queue is a trash queue. Its count is that of a listing.
func (r *queueRecord) trash() *protocol.Trash {
	trash := field[protocol.Trash](r.Arguments, TrashArgument)
	if trash == nil || trash.Queue == "" {
		return nil
	}
	trash.Vhost, trash.TrashQueue, trash.Messages = r.Vhost, r.Name, r.length()
	return trash
}

// TrashQueues lists the trash queues of vhost, or of all vhosts if that is empty. It renews no lease.
// The count of a quorum queue is seconds old.
func (c *Client) TrashQueues(ctx context.Context, vhost string) ([]Queue, error) {
	records, err := list[queueRecord](ctx, c, "queues", vhost, queueListing)
	var queues []Queue
	for i := range records {
		if record := &records[i]; record.trash() != nil {
			queues = append(queues, Queue{Vhost: record.Vhost, Name: record.Name, Type: record.Type, Trash: record.trash()})
		}
	}
	return queues, err
}
