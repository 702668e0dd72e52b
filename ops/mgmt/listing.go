package mgmt

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/protocol"
)

const queueListing = withoutStatistics + "&enable_queue_totals=true" +
	"&columns=vhost,name,type,exclusive,arguments,policy,messages,messages_unacknowledged"

// Listed is a queue in a listing. Its consumers, and the depth of a replicated queue, are seconds old.
// A stream's length is missing.
type Listed struct {
	protocol.Queue
	Unacknowledged int
	HasMessageTTL  bool
	// Countable means that a passive declare gives the depth, and renews no lease.
	Countable bool
}

type consumerRecord struct {
	Queue resource `json:"queue"`
}

func (r consumerRecord) vhost() string { return r.Queue.Vhost }

// Queues lists the queues of vhost, or of all vhosts if that is empty.
func (c *Client) Queues(ctx context.Context, vhost string) ([]*Listed, error) {
	var records []queueRecord
	var rules queueRules
	consumers := map[resource]int{}
	var group errgroup.Group
	group.Go(func() (err error) {
		records, rules, err = c.listQueues(ctx, vhost, queueListing)
		return err
	})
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
				Vhost: record.Vhost, Name: record.Name, Type: record.Type, Messages: record.length(), Consumers: consumers[record.resource],
				DeadLetterExchange: settings.DeadLetterExchange, DeadLetterRoutingKey: settings.DeadLetterRoutingKey,
			},
			Unacknowledged: record.Unacknowledged,
			HasMessageTTL:  settings.MessageTTL != nil,
			Countable:      settings.PoliciesKnown && settings.Expires == nil && !settings.Exclusive,
		}
	}
	return queues, nil
}

// Depth is a queue's settings and its length. A classic queue's length is as of now, a quorum queue's
// is seconds old, and a stream's is missing. Asking for it renews no queue's lease.
type Depth struct {
	Queue
	// Messages includes the Unacknowledged. It is nil for a queue that did not answer.
	Messages       *int
	Unacknowledged int
}

// Depths lists the queues of a vhost.
func (c *Client) Depths(ctx context.Context, vhost string) ([]Depth, error) {
	records, rules, err := c.listQueues(ctx, vhost, queueListing)
	depths := make([]Depth, len(records))
	for i, record := range records {
		depths[i] = Depth{Queue: rules.apply(&record), Messages: record.Messages, Unacknowledged: record.Unacknowledged}
	}
	return depths, err
}
