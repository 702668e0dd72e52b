package scan

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/capacity"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// These interfaces are all that a walk knows of the broker. A wire is what depends on the
// protocol that carries the messages, and a home is the rest. The tests put a model behind both.

// wire takes messages from queues and publishes copies of them.
type wire interface {
	// reader lends a connection for consuming, which the caller must close.
	reader(context.Context) (reader, error)
	// publisher opens a pipeline on another connection, since an alarm blocks one that publishes.
	// It leads to the vhost of the queues that are read, unless elsewhere is set.
	publisher(ctx context.Context, elsewhere *destination.Link) (publisher, error)
}

// reader is the connection on which one walk consumes.
type reader interface {
	// AtLeast reports whether the broker is of that version or a later one.
	AtLeast(major, minor int) bool
	// Count gives a queue's ready messages and its consumers.
	Count(queue string) (amqp.Queue, error)
	// Err says why the connection has ended, or is nil while it is open.
	Err() error
	// Unreadable reports whether the connection was ended by a message that its protocol cannot carry.
	Unreadable() bool
	// readyAMQP10 says why no subscription can be over AMQP 1.0, or connects for those.
	readyAMQP10() error
	subscribe(subscription, *inbox) (subscriber, error)
	// maxSubscribers is how many may be open at once.
	maxSubscribers() int
	close()
}

// subscription asks for prefetch messages, and for one more with each acknowledgement.
type subscription struct {
	queue    string
	prefetch int
	// noConsumer fetches the first prefetch messages one by one, and no more. That is slower, but does not attach a consumer.
	noConsumer bool
	overAMQP10 bool
	// streamOffset is where to start in a stream: "first" or "next".
	streamOffset string
}

// subscriber puts deliveries in an inbox, and closes that when no more can come.
type subscriber interface {
	// count is the reader's Count, with an answer that comes after the deliveries that were under way.
	count() (amqp.Queue, error)
	// ack acknowledges while deliveries may still come. Only a later delivery or commit proves that the broker has it.
	ack([]ack) error
	// cancel ends the deliveries. With wait, the inbox closes only once the broker has those and the earlier acks behind it.
	cancel(wait bool) error
	// prepareCommit does what commit can do ahead of time. A failure shows in commit.
	prepareCommit()
	// commit acknowledges after the deliveries have ended, and returns once the broker has the acks.
	commit([]ack) error
	// close gives back every unacknowledged message. With free it does so in the way that RabbitMQ 4.3 does not count as a failure.
	// It fails only if the messages may still be held while the reader's own connection goes on working.
	close(free bool) error
	// err says why the subscriber has closed, or is nil while it is open.
	err() error
}

// publisher is a broker.Publisher.
type publisher interface {
	Publish(context.Context, broker.Message, *entry) error
	Next() (*entry, broker.Outcome, bool)
	Wait(context.Context) (*entry, broker.Outcome, error)
	Ready() <-chan struct{}
	Flush()
	Pending() int
	Full() bool
	Broken() bool
	Err() error
	Close()
}

// home is the vhost of the queue that is walked, as far as keeping its messages needs it.
type home interface {
	names() protocol.Names
	// address readies a copy to reach only that queue, with that routing key. It fails with errUnpublishable
	// if the broker would not take the copy, while it takes others.
	address(ctx context.Context, queue, key string, out amqp.Publishing) (*broker.Message, error)
	// checkRotation fails if the login lacks a permission that rotating in queue needs, or an alarm would block that.
	checkRotation(ctx context.Context, queue string) error
	// spare is the queue's room for rotated copies. It must be asked before any message is held.
	spare(context.Context, *mgmt.Queue) (*capacity.Spare, error)
	settings(ctx context.Context, queue string) (mgmt.Queue, error)
	// backlog is the queue's statistics if they can be had at once, and otherwise they are Off.
	backlog(ctx context.Context, queue string) mgmt.Backlog
	// declare makes a durable queue. If deadLetterTo is not empty, what expires in the new queue goes there.
	declare(ctx context.Context, queue string, arguments amqp.Table, deadLetterTo string) error
	remove(ctx context.Context, queue string) error
	// recall gives what remember was last told of the queue, if that is still known.
	recall(queue string) history
	remember(queue string, past history)
	hasAMQP10Clients(context.Context) bool
}
