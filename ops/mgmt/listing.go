package mgmt

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/protocol"
)

// The totals come from the queues themselves, so they are not late as the statistics are.
const queueListing = withoutStatistics + "&enable_queue_totals=true" +
	"&columns=vhost,name,type,arguments,policy,messages"

type consumerRecord struct {
	Queue resource `json:"queue"`
}

func (r consumerRecord) vhost() string { return r.Queue.Vhost }

// Queues lists the queues of vhost, or of all vhosts if that is empty.
func (c *Client) Queues(ctx context.Context, vhost string) ([]protocol.Queue, error) {
	var records []queueRecord
	var rules policies
	consumers := map[resource]int{}
	var group errgroup.Group
	group.Go(func() (err error) {
		records, err = list[queueRecord](ctx, c, "queues", vhost, queueListing)
		return err
	})
	group.Go(func() (err error) { rules, err = c.policies(ctx, "policies", vhost); return err })
	group.Go(func() error {
		// A broker whose statistics are off refuses this, and its queues are still worth listing.
		all, _ := list[consumerRecord](ctx, c, "consumers", vhost, "?columns=queue")
		for _, consumer := range all {
			consumers[consumer.Queue]++
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	queues := make([]protocol.Queue, len(records))
	for i := range records {
		record := &records[i]
		definition, found := rules.named(record.Vhost, record.Policy)
		if !found {
			definition, _ = rules.match(record)
		}
		settings := layers{arguments: record.Arguments, policy: definition}
		queues[i] = protocol.Queue{
			Vhost: record.Vhost, Name: record.Name, Type: record.Type, Messages: record.Messages, Consumers: consumers[record.resource],
			DeadLetterExchange:   settings.argumentFirst("dead-letter-exchange"),
			DeadLetterRoutingKey: settings.argumentFirst("dead-letter-routing-key"),
		}
	}
	return queues, nil
}
