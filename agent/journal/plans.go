package journal

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/protocol"
)

// Plans have a stream of their own, so that they push no job out of the journal.
// No replica follows it: a plan is read from its offset when a command names it.
const (
	chunkType = "warrener.plan"
	// sizeHeader has the length of the whole plan.
	sizeHeader = "x-warrener-size"
	// chunkBytes is under any usable broker's limit on a message.
	chunkBytes = 32 << 10
	// smallPlansKept is how many plans of one chunk stay in memory. To read one from the stream takes as long as its job.
	smallPlansKept = 128
)

var plansArguments = amqp.Table{
	amqp.QueueTypeArg: amqp.QueueTypeStream, amqp.StreamMaxAgeArg: "20m",
	amqp.StreamMaxLenBytesArg: int64(MaxBytes), amqp.StreamMaxSegmentSizeBytesArg: int64(segmentBytes),
}

var errPlanRefused = protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ did not confirm that it stored the plan").
	WithHint("send the dry run again")

// SavePlan implements jobs.Store. The position is the offset of the plan's first chunk.
func (j *Journal) SavePlan(ctx context.Context, name jobs.Digest, data []byte) (offset int64, err error) {
	err = onChannel(ctx, j.planWrites, func(channel *amqp.Channel) error {
		offset, err = j.writePlan(ctx, channel, hex.EncodeToString(name[:]), data)
		return err
	})
	if err == nil && len(data) <= chunkBytes {
		j.smallPlans.Add(name, data)
	}
	return offset, err
}

func (j *Journal) writePlan(ctx context.Context, channel *amqp.Channel, id string, data []byte) (offset int64, err error) {
	if _, err := channel.QueueDeclare(j.plans, true, false, false, false, plansArguments); err != nil {
		return 0, err
	}
	// A confirm does not tell a message's offset, so the writer watches for its own first chunk.
	newest, err := openCursor(channel, j.plans, "next", lookupPrefetch)
	if err != nil {
		return 0, err
	}
	if err := channel.Confirm(false); err != nil {
		return 0, err
	}
	var confirms []*amqp.DeferredConfirmation
	for chunk := range slices.Chunk(data, chunkBytes) {
		confirm, err := channel.PublishWithDeferredConfirm("", j.plans, false, false, amqp.Publishing{
			Type: chunkType, UserId: j.dialer.User(), MessageId: id, DeliveryMode: amqp.Persistent,
			Headers: amqp.Table{sizeHeader: int64(len(data))}, Body: chunk,
		})
		if err != nil {
			return 0, err
		}
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if stored, _ := confirm.WaitContext(ctx); !stored {
			return 0, errPlanRefused
		}
	}
	for {
		d, err := newest.next(ctx)
		if err != nil {
			return 0, err
		}
		if j.isChunk(d, id) {
			return offsetOf(d), nil
		}
	}
}

// LoadPlan implements jobs.Store.
func (j *Journal) LoadPlan(ctx context.Context, name jobs.Digest, offset int64, limit int) (data []byte, err error) {
	if data, kept := j.smallPlans.Get(name); kept {
		return data[:min(len(data), limit)], nil
	}
	err = onChannel(ctx, j.lookups, func(channel *amqp.Channel) error {
		data, err = j.readPlan(ctx, channel, name, offset, limit)
		return err
	})
	if errors.Is(err, protocol.CodeQueueNotFound) || errors.Is(err, protocol.CodePlanExpired) {
		return nil, nil
	}
	return data, err
}

func (j *Journal) readPlan(ctx context.Context, channel *amqp.Channel, name jobs.Digest, offset int64, limit int) ([]byte, error) {
	id := hex.EncodeToString(name[:])
	chunks, err := openCursor(channel, j.plans, offset, min(limit/chunkBytes+1, lookupPrefetch))
	if err != nil {
		return nil, err
	}
	// Asked for an offset past its end, a stream stays silent.
	waiting, stop := context.WithTimeoutCause(ctx, silence, protocol.Errorf(protocol.CodePlanExpired, "no such offset"))
	defer stop()
	d, err := chunks.next(waiting)
	if err != nil || offsetOf(d) != offset || !j.isChunk(d, id) {
		return nil, err
	}
	size, _ := d.Headers[sizeHeader].(int64)
	if int(size) == len(d.Body) {
		j.smallPlans.Add(name, d.Body)
	}
	limit = min(limit, int(size))
	data := append(make([]byte, 0, limit), d.Body...)
	for len(data) < limit {
		d, err := chunks.next(ctx)
		if err != nil {
			return nil, err
		}
		if j.isChunk(d, id) { // the chunks of plans that were saved together lie between each other
			data = append(data, d.Body...)
		}
	}
	return data[:limit], nil
}

func (j *Journal) isChunk(d *amqp.Delivery, id string) bool {
	return d.MessageId == id && writtenBy(d, j.dialer.User(), chunkType)
}
