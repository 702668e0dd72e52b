package mgmt

import (
	"context"
	"time"
)

// StatisticsLag is how old statistics can be by default: a queue reports every five
// seconds, and the broker collects the reports every five.
const StatisticsLag = 12 * time.Second

// Backlog is what a queue held some seconds ago. It is zero for a new queue, and where statistics are off.
type Backlog struct {
	Ready      int
	ReadyBytes int64
	// Paired says that the bytes go with that count. The two are collected apart, so either may be the newer.
	Paired bool
	Asked  time.Time
}

// Describes reports whether ReadyBytes can be taken for the size of a queue that has so many messages ready.
func (b Backlog) Describes(ready int) bool { return b.Paired && b.Ready == ready }

// Since reports whether the statistics are surely from after t.
func (b Backlog) Since(t time.Time) bool { return b.Asked.Sub(t) > StatisticsLag }

type backlogRecord struct {
	resource
	Ready *int `json:"messages_ready"`

	// These are collected together.
	Bytes               *int64 `json:"message_bytes_ready"`
	UnacknowledgedBytes int64  `json:"message_bytes_unacknowledged"`
	Persistent          int    `json:"messages_persistent"`
	DeadLettering       int    `json:"messages_dlx"`
}

// Backlog reads the statistics of a queue.
func (c *Client) Backlog(ctx context.Context, vhost, name string) (Backlog, error) {
	const columns = "?columns=vhost,name,messages_ready,message_bytes_ready,message_bytes_unacknowledged,messages_persistent,messages_dlx"
	asked := time.Now()
	stats, err := find[backlogRecord](ctx, c, "queues", resource{vhost, name}, columns)
	if err != nil || stats.Ready == nil || stats.Bytes == nil {
		return Backlog{}, queueError(err, vhost, name)
	}
	return Backlog{
		Ready: *stats.Ready, ReadyBytes: *stats.Bytes, Asked: asked,
		Paired: stats.UnacknowledgedBytes == 0 && stats.Persistent-stats.DeadLettering == *stats.Ready,
	}, nil
}
