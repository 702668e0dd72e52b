package mgmt

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/protocol"
)

// Totals make the broker call every queue in the request's path, whatever page or name the query picks.
const (
	withTotals     = withoutStatistics + "&enable_queue_totals=true"
	settingColumns = "&columns=vhost,name,type,exclusive,arguments,policy"
	depthColumns   = ",messages,messages_unacknowledged"
	// depthRequests is how many queues are asked for their depths at once.
	depthRequests = 16
)

// Listed is a queue in a listing. Its consumers, and the depth of a replicated queue, are seconds old.
type Listed struct {
	protocol.Queue
	Unacknowledged int
	// Countable means that a passive declare gives the depth, and renews no lease.
	Countable     bool
	PoliciesKnown bool
}

type consumerRecord struct {
	Queue resource `json:"queue"`
}

func (r consumerRecord) vhost() string { return r.Queue.Vhost }

// Queues lists the queues of vhost, or of all vhosts if that is empty. Without depths, that costs the broker about half.
func (c *Client) Queues(ctx context.Context, vhost string, depths bool) ([]*Listed, error) {
	query := withoutStatistics + settingColumns
	if depths {
		query = withTotals + settingColumns + depthColumns
	}
	var records []queueRecord
	var rules queueRules
	consumers := map[resource]int{}
	var group errgroup.Group
	group.Go(func() (err error) {
		records, err = list[queueRecord](ctx, c, "queues", vhost, query)
		return err
	})
	group.Go(func() error { return rules.load(ctx, c, vhost) })
	group.Go(func() error {
		// A broker whose statistics are off refuses this, and its queues are still worth listing.
		all, err := list[consumerRecord](ctx, c, "consumers", vhost, "?columns=queue")
		if errors.Is(err, protocol.CodeOverloaded) {
			return err
		}
		for _, consumer := range all {
			consumers[consumer.Queue]++
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	queues := make([]*Listed, len(records))
	for i := range records {
		record := &records[i]
		settings := rules.apply(record)
		queues[i] = &Listed{
			Queue: protocol.Queue{
				Vhost: record.Vhost, Name: record.Name, Type: record.Type, Messages: record.Messages, Consumers: consumers[record.resource],
				DeadLetterExchange: settings.DeadLetterExchange, DeadLetterRoutingKey: settings.DeadLetterRoutingKey,
			},
			Unacknowledged: record.Unacknowledged,
			Countable:      settings.PoliciesKnown && settings.Expires == nil && !settings.Exclusive && settings.Type != Stream,
			PoliciesKnown:  settings.PoliciesKnown,
		}
	}
	return queues, nil
}

// ErrNoDepth says that the broker left the depth out of one queue's record, as RabbitMQ 3.10 always does.
var ErrNoDepth = errors.New("the broker gives depths only in a listing")

// Depths fills in what Queues left out, with a request for each queue.
func (c *Client) Depths(ctx context.Context, queues []*Listed) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(depthRequests)
	for _, queue := range queues {
		group.Go(func() error {
			depth, err := find[struct {
				resource
				Messages       *int `json:"messages"`
				Unacknowledged int  `json:"messages_unacknowledged"`
			}](ctx, c, "queues", resource{queue.Vhost, queue.Name}, withTotals+"&columns=vhost,name"+depthColumns)
			if err != nil || depth.Messages == nil {
				return cmp.Or(queueError(err, queue.Vhost, queue.Name), ErrNoDepth)
			}
			queue.Messages, queue.Unacknowledged = *depth.Messages, depth.Unacknowledged
			return nil
		})
	}
	return group.Wait()
}
