package mgmt

import (
	"context"
	"math"
)

// Backlog is what a queue held some seconds ago.
type Backlog struct {
	Ready      int // ReadyBytes covers at least this many
	ReadyBytes int64
	Known      bool // false for a new queue, or where statistics are off
}

// The broker collects a queue's count and its bytes apart, every five seconds, so a
// count can be newer than the bytes beside it. Three samples of it span that gap.
const (
	backlogSamples = 3
	backlogQuery   = "?lengths_age=10&lengths_incr=5&columns=vhost,name,messages_ready,messages_ready_details," +
		"message_bytes_ready,message_bytes_unacknowledged,messages_persistent,messages_dlx"
)

type backlogRecord struct {
	resource
	Ready   *int `json:"messages_ready"`
	History struct {
		Samples []struct{ Sample int }
	} `json:"messages_ready_details"`

	// These are collected together.
	Bytes               *int64 `json:"message_bytes_ready"`
	UnacknowledgedBytes int64  `json:"message_bytes_unacknowledged"`
	Persistent          int    `json:"messages_persistent"`
	DeadLettering       int    `json:"messages_dlx"`
}

// Backlog reads the statistics of a queue.
func (c *Client) Backlog(ctx context.Context, vhost, name string) (Backlog, error) {
	stats, err := find[backlogRecord](ctx, c, "queues", resource{vhost, name}, backlogQuery)
	if err != nil || stats.Ready == nil || stats.Bytes == nil {
		return Backlog{}, queueError(err, vhost, name)
	}
	return Backlog{Ready: min(*stats.Ready, stats.weighed()), ReadyBytes: *stats.Bytes, Known: true}, nil
}

// weighed is how many ready messages the bytes are sure to cover.
func (r *backlogRecord) weighed() (count int) {
	if len(r.History.Samples) >= backlogSamples {
		count = math.MaxInt
		for _, past := range r.History.Samples {
			count = min(count, past.Sample)
		}
	}
	if r.UnacknowledgedBytes == 0 {
		count = max(count, r.Persistent-r.DeadLettering)
	}
	return count
}
