package watch

import (
	"context"
	"errors"
	"slices"

	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Find lists the queues of one entry, for an agent whose vhost is home. With an error it gives those that it could list.
func Find(ctx context.Context, management *mgmt.Client, names protocol.Names, home string, scope config.QueueScope) (found []Queue, err error) {
	vhosts, err := vhostsOf(ctx, management, home, []Entry{{QueueScope: scope}})
	for _, vhost := range vhosts {
		listed, listErr := management.Depths(ctx, vhost)
		err = errors.Join(err, listErr)
		for _, queue := range listed {
			if mayRead(names, &queue.Queue) && scope.Covers(home, vhost, queue.Name) {
				found = append(found, Queue{vhost, queue.Name})
			}
		}
	}
	return found, err
}

// vhostsOf names the vhosts that any of the entries covers.
func vhostsOf(ctx context.Context, management *mgmt.Client, home string, entries []Entry) ([]string, error) {
	if !slices.ContainsFunc(entries, func(e Entry) bool { return e.Vhosts != "" }) {
		return []string{home}, nil
	}
	all, err := management.Vhosts(ctx)
	return slices.DeleteFunc(all, func(vhost string) bool {
		return !slices.ContainsFunc(entries, func(e Entry) bool { return e.CoversVhost(home, vhost) })
	}), err
}

// mayRead is false for queues that no pattern can mean: Warrener's own, of which the trash
// is named after its source and so matches the same patterns, and those that belong to one connection.
func mayRead(names protocol.Names, queue *mgmt.Queue) bool {
	return !queue.Exclusive && !names.Declares(queue.Name) && !protocol.DefaultNames.Declares(queue.Name)
}
