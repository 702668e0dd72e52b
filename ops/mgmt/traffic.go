package mgmt

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/protocol"
)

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
	type record struct {
		queueRecord
		Messages *int `json:"messages"`
	}
	var records []record
	var rules queueRules
	var group errgroup.Group
	group.Go(func() (err error) {
		records, err = list[record](ctx, c, "queues", vhost, queueListing)
		return err
	})
	group.Go(func() error { return rules.load(ctx, c, vhost) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	depths := make([]Depth, len(records))
	for i, record := range records {
		depths[i] = Depth{Queue: rules.apply(&record.queueRecord), Messages: record.Messages, Unacknowledged: record.Unacknowledged}
	}
	return depths, nil
}

// Traffic is what a queue's statistics say, some seconds late.
type Traffic struct {
	Messages, Consumers int
	Bytes               int64
	// Published counts what clients sent, and so no dead letters. Consumed counts what clients took for good.
	Published, Consumed int
}

// Traffic reads the statistics of a vhost's queues, by name. It leaves out a queue that has none.
func (c *Client) Traffic(ctx context.Context, vhost string) (map[string]Traffic, error) {
	const columns = "?columns=vhost,name,messages,consumers,message_bytes," +
		"message_stats.publish,message_stats.ack,message_stats.deliver_no_ack,message_stats.get_no_ack"
	records, err := list[struct {
		resource
		Messages  *int  `json:"messages"`
		Consumers int   `json:"consumers"`
		Bytes     int64 `json:"message_bytes"`
		Counters  table `json:"message_stats"`
	}](ctx, c, "queues", vhost, columns)
	traffic := make(map[string]Traffic, len(records))
	for _, record := range records {
		sum := func(counters ...string) (total int) {
			for _, name := range counters {
				if count := field[int](record.Counters, name); count != nil {
					total += *count
				}
			}
			return total
		}
		if record.Messages != nil {
			traffic[record.Name] = Traffic{
				Messages: *record.Messages, Consumers: record.Consumers, Bytes: record.Bytes,
				Published: sum("publish"), Consumed: sum("ack", "deliver_no_ack", "get_no_ack"),
			}
		}
	}
	return traffic, err
}

// HasArgument reports whether a queue exists, and whether it was declared with that argument.
func (c *Client) HasArgument(ctx context.Context, vhost, name, argument string) (exists, has bool, err error) {
	record, err := c.queueRecord(ctx, vhost, name)
	if errors.Is(err, protocol.CodeQueueNotFound) {
		return false, false, nil
	}
	return err == nil, record.Arguments[argument] != nil, err
}

// ConsumerTags are those of a queue's consumers some seconds ago. known is false if the broker keeps no statistics.
func (c *Client) ConsumerTags(ctx context.Context, vhost, name string) (tags []string, known bool) {
	record, _ := find[struct {
		resource
		Details []struct {
			Tag string `json:"consumer_tag"`
		} `json:"consumer_details"`
	}](ctx, c, "queues", resource{vhost, name}, "?columns=vhost,name,consumer_details")
	for _, consumer := range record.Details {
		tags = append(tags, consumer.Tag)
	}
	return tags, record.Details != nil
}
