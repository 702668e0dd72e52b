package journal

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const tipPrefetch = 1000

// tipReader keeps its channel from one reading to the next, which spares three round trips of five.
type tipReader struct {
	turn    chan struct{} // a mutex whose waiters can give up
	channel *amqp.Channel
	offset  int64
	begun   time.Time // when the reading that gave offset was
}

// tip returns the stream's newest offset, or -1 if the broker does not tell.
// Those who wait for their turn together share one reading.
func (j *Journal) tip(ctx context.Context) int64 {
	r, asked := &j.tips, time.Now()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return -1
	}
	if r.begun.After(asked) {
		return r.offset
	}
	conn, err := j.lookups.Conn(ctx)
	if err != nil {
		return -1
	}
	defer conn.AbortAfter(ctx, silence)()
	if r.channel == nil || r.channel.IsClosed() {
		r.channel, err = conn.Channel()
		if err != nil || r.channel.Qos(tipPrefetch, 0, false) != nil {
			return -1
		}
	}
	begun := time.Now()
	offset := newestOffset(ctx, r.channel, j.stream)
	if offset < 0 {
		_ = r.channel.Close() // it may still have the consumer
		return -1
	}
	r.offset, r.begun = offset, begun
	return offset
}

// newestOffset reads the stream's last chunk. Unless it returns -1, it leaves the channel as it found it.
func newestOffset(ctx context.Context, channel *amqp.Channel, stream string) int64 {
	deliveries, err := consume(channel, stream, "last")
	if err != nil {
		return -1
	}
	select {
	case newest, open := <-deliveries:
		if !open || channel.Cancel(consumerTag, false) != nil {
			return -1
		}
		for d := range deliveries { // the rest of the chunk came before the cancel's answer
			newest = d
		}
		_ = newest.Ack(true) // a failure closes the channel
		return offsetOf(&newest)
	case <-ctx.Done():
		return -1
	}
}
