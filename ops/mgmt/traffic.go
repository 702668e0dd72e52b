package mgmt

import "context"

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
