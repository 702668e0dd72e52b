package mgmt

import (
	"context"
	"slices"
)

// Backlog is what a queue's statistics say, which is what it held some seconds ago. It is zero for a new queue.
type Backlog struct {
	// Off says that the broker serves no statistics.
	Off bool
	// Sample differs between any two reports of the queue, and is zero before the first.
	Sample int64

	// Messages also covers those that wait for a delayed retry or for their dead-letter queue.
	Messages, Ready, Unacknowledged int64
	// Returned is how many of the ready messages a quorum queue has taken back from consumers. RabbitMQ 3 does not say.
	Returned int64
	// The bytes are collected apart from the counts, so either may be the newer.
	Bytes, ReadyBytes int64

	Consumers int
	// Prefetch has the most that each consumer may hold, or NoPrefetchLimit. It too is collected apart.
	Prefetch []int64
	// PublishRate is in messages a second.
	PublishRate float64
}

// NoPrefetchLimit stands for a consumer that may hold any number of messages.
const NoPrefetchLimit = -1

// quorumPrefetch is what a quorum queue gives an AMQP 0-9-1 consumer that sets no prefetch.
const quorumPrefetch = 2000

type backlogRecord struct {
	resource
	Type           string `json:"type"`
	Reductions     int64  `json:"reductions"`
	Messages       int64  `json:"messages"`
	Ready          int64  `json:"messages_ready"`
	Returned       int64  `json:"messages_ready_returned"`
	Unacknowledged int64  `json:"messages_unacknowledged"`
	Bytes          int64  `json:"message_bytes"`
	ReadyBytes     int64  `json:"message_bytes_ready"`
	Consumers      int    `json:"consumers"`
	// Details is a list even for a new queue, unless statistics are off.
	Details []struct {
		Acknowledges bool  `json:"ack_required"`
		Prefetch     int64 `json:"prefetch_count"`
		// An AMQP 1.0 consumer sets its own credit. It has no channel, or on 3.x the argument x-credit.
		Channel   table `json:"channel_details"`
		Arguments table `json:"arguments"`
	} `json:"consumer_details"`
	Rates table `json:"message_stats"`
}

// Backlog reads the statistics of a queue.
func (c *Client) Backlog(ctx context.Context, vhost, name string) (Backlog, error) {
	const columns = "?columns=vhost,name,type,reductions,messages,messages_ready,messages_ready_returned,messages_unacknowledged," +
		"message_bytes,message_bytes_ready,consumers,consumer_details,message_stats.publish_details"
	stats, err := find[backlogRecord](ctx, c, "queues", resource{vhost, name}, columns)
	if err != nil {
		return Backlog{}, queueError(err, vhost, name)
	}
	backlog := Backlog{
		Off: stats.Details == nil && stats.Reductions == 0, Sample: stats.Reductions,
		Messages: stats.Messages, Ready: stats.Ready, Unacknowledged: stats.Unacknowledged, Returned: stats.Returned,
		Bytes: stats.Bytes, ReadyBytes: stats.ReadyBytes, Consumers: stats.Consumers,
	}
	for _, consumer := range stats.Details {
		switch {
		case !consumer.Acknowledges:
			consumer.Prefetch = 0
		case consumer.Prefetch == 0 && stats.Type == Quorum && field[int](consumer.Channel, "number") != nil && consumer.Arguments["x-credit"] == nil:
			consumer.Prefetch = quorumPrefetch
		case consumer.Prefetch == 0:
			consumer.Prefetch = NoPrefetchLimit
		}
		backlog.Prefetch = append(backlog.Prefetch, consumer.Prefetch)
	}
	if published := field[struct{ Rate float64 }](stats.Rates, "publish_details"); published != nil {
		backlog.PublishRate = published.Rate
	}
	return backlog, nil
}

// Total asks a classic queue itself how many messages it has now, unacknowledged ones included. It needs no statistics.
func (c *Client) Total(ctx context.Context, vhost, name string) (int64, error) {
	const query = withoutStatistics + "&enable_queue_totals=true&columns=vhost,name,messages"
	type record struct {
		resource
		Messages *int64 `json:"messages"`
	}
	id := resource{vhost, name}
	totals, err := find[record](ctx, c, "queues", id, query)
	if err == nil && totals.Messages == nil {
		totals, err = findInList[record](ctx, c, "queues", id, query) // RabbitMQ 3.10 has totals only in listings.
	}
	if err != nil {
		return 0, queueError(err, vhost, name)
	}
	if totals.Messages == nil {
		return 0, unavailable("queue %q did not tell the management API its length", name)
	}
	return *totals.Messages, nil
}

// HasLeader reports whether a quorum queue's leader is running now.
func (c *Client) HasLeader(ctx context.Context, vhost, name string) (bool, error) {
	replicas, err := find[struct {
		resource
		Leader string   `json:"leader"`
		Online []string `json:"online"`
	}](ctx, c, "queues", resource{vhost, name}, withoutStatistics+"&enable_queue_totals=true&columns=vhost,name,leader,online")
	return slices.Contains(replicas.Online, replicas.Leader), queueError(err, vhost, name)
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
