package scan

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

const consumerTag = "warrener"

// lane is one channel with one consumer. A walk uses one after another, because
// the broker searches a channel's unacknowledged messages for every single ack.
type lane struct {
	*sheet
	conn      *broker.Conn
	channel   *amqp.Channel
	closes    chan *amqp.Error
	inbox     *inbox
	opened    time.Time
	consuming bool // false once cancelled, and where basic.get is used
	selected  bool // the channel is transactional
}

func newLane(conn *broker.Conn, prefetch, quota int) (*lane, error) {
	channel, err := conn.TakeChannel()
	if err != nil {
		return nil, err
	}
	l := &lane{
		sheet: &sheet{prefetch: prefetch, quota: quota}, conn: conn, channel: channel,
		closes: channel.NotifyClose(make(chan *amqp.Error, 1)), inbox: newInbox(), opened: time.Now(),
	}
	conn.Throttle(l.inbox.throttle)
	return l, nil
}

func (l *lane) consume(queue string, arguments amqp.Table) error {
	if err := l.channel.Qos(l.prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := l.channel.Consume(queue, consumerTag, false, false, false, false, arguments)
	if err != nil {
		return err
	}
	l.consuming = true
	go func() {
		defer l.inbox.close()
		for delivery := range deliveries {
			l.inbox.put(message.Received(delivery, queue))
		}
	}()
	return nil
}

// get fills the inbox with basic.get, which is slower but is no consumer.
func (l *lane) get(queue string) {
	l.freeze()
	quota := l.quota
	go func() {
		defer l.inbox.close()
		for range quota {
			delivery, ok, err := l.channel.Get(queue, false)
			if err != nil || !ok {
				return
			}
			l.inbox.put(message.Received(delivery, queue))
		}
	}()
}

// cancel ends the consumer, and also flushes the acks that a channel stashes for a busy quorum queue.
// No delivery may be under way: a quorum queue would take it back unseen, and count that against its limit.
func (l *lane) cancel() error {
	l.consuming = false
	l.conn.Throttle(nil) // the answer may be behind deliveries
	defer l.conn.Throttle(l.inbox.throttle)
	// Without waiting, the library would drop a delivery in flight, and no ack would be flushed.
	nothingToAwait := l.acked == 0 && l.credit() == 0
	return l.channel.Cancel(consumerTag, nothingToAwait)
}

func (l *lane) ack(acks []ack) error {
	return l.conn.Batch(func() error {
		for _, ack := range acks {
			if err := l.channel.Ack(ack.tag, ack.multiple); err != nil {
				return err
			}
		}
		return nil
	})
}

// begin makes the channel transactional. Its consumer must have ended.
func (l *lane) begin() error {
	if l.selected {
		return nil
	}
	l.selected = true
	return l.channel.Tx()
}

// commit acknowledges after the consumer has ended. A transaction makes one
// command of the acks; sent singly, most would be stashed and lost on close.
func (l *lane) commit(acks []ack) error {
	if err := l.begin(); err != nil {
		return err
	}
	if err := l.ack(acks); err != nil {
		return err
	}
	return l.channel.TxCommit()
}

// failure says why the channel has closed.
func (l *lane) failure() error {
	if cause := <-l.closes; cause != nil {
		return cause
	}
	return amqp.ErrClosed
}

var errCancelledByBroker = protocol.Errorf(protocol.CodeBrokerUnavailable, "RabbitMQ cancelled the read: the queue was deleted or its node went down")
