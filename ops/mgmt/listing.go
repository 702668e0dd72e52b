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
		records, err = list[queueRecord](ctx, c, "queues", vhost, queueListing)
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
			HasMessageTTL:  settings.MessageTTL != nil,
			Countable:      settings.PoliciesKnown && settings.Expires == nil && !settings.Exclusive,
		}
	}
	return queues, nil
}
