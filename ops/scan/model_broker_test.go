package scan

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/capacity"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// tick is how often the model moves by itself. It is odd, so that no timer of a walk falls on the same instant.
const tick = 7*time.Millisecond + time.Nanosecond

// oversize is a header that stands for headers too large to publish.
const oversize = "oversize"

// These headers stand for parts of a message. Only AMQP 0-9-1 shows the table, and reading a UUID over it ends the connection.
const tableHeader, uuidHeader = "table", "uuid"

var errCut = protocol.Errorf(protocol.CodeBrokerUnavailable, "the connection was cut")

// fault is what goes wrong at one step of a walk.
type fault int

const (
	noFault fault = iota
	crash         // both connections end, and no new one is made
	readerCut
	publisherCut
	farDown       // the destination's broker is gone for good
	replicaBehind // the leader hands out messages that are never delivered
	faultKinds
)

// loss is a message that left a queue without the walk's acknowledgement.
type loss struct {
	id, why string
	at      time.Time
}

// modelBroker is a wire, a reader and a home. Every call is a step, at which
// deliveries, acks and confirms may move on, others may act, and the fault may strike.
type modelBroker struct {
	sync.Mutex
	random       *rand.Rand
	major, minor int
	queues       map[string]*modelQueue
	publishers   []*modelPublisher
	sequence     int
	others       func() // may be nil
	readOnly     bool
	// destinationIsFar says that only a far publisher reaches the destination, and that it reaches nothing else.
	destinationIsFar bool

	speaksAMQP10 bool
	// losesDetach says that an AMQP 1.0 connection hangs when a link is closed, and goes on holding its messages.
	losesDetach bool
	// unreadable says that a message has ended the reader's connection.
	unreadable     bool
	everUnreadable bool
	histories      map[string]history

	fault      fault
	stepsToGo  int
	struck     bool
	deliveries int
	losses     []loss
}

func (b *modelBroker) AtLeast(major, minor int) bool {
	return b.major > major || b.major == major && b.minor >= minor
}

func (b *modelBroker) lose(m *stored, why string) {
	b.losses = append(b.losses, loss{m.MessageId, why, time.Now()})
}

func (b *modelBroker) suffers(faults ...fault) bool {
	return b.struck && slices.Contains(faults, b.fault)
}

// step locks the model and moves it on. The caller defers what it returns.
func (b *modelBroker) step() (unlock func()) {
	b.Lock()
	b.stepsToGo--
	if b.stepsToGo == 0 && b.fault != noFault {
		b.strike()
	}
	if b.others != nil {
		b.others()
	}
	b.advance(func() bool { return b.random.IntN(3) > 0 })
	return b.Unlock
}

func (b *modelBroker) strike() {
	b.struck = true
	for _, p := range b.publishers {
		if b.suffers(crash, publisherCut) || p.far && b.suffers(farDown) {
			p.cut()
		}
	}
	if b.suffers(crash, readerCut) {
		b.cutReader()
	}
}

func (b *modelBroker) cutReader() {
	for _, q := range b.sortedQueues() {
		for _, s := range slices.Clone(q.subscribers) {
			s.end(false)
		}
	}
}

func (b *modelBroker) sortedQueues() (queues []*modelQueue) {
	for _, name := range slices.Sorted(maps.Keys(b.queues)) {
		queues = append(queues, b.queues[name])
	}
	return queues
}

// advance lets what is under way arrive, for as long as more says so.
func (b *modelBroker) advance(more func() bool) {
	for _, p := range b.publishers {
		p.advance(more)
	}
	for _, q := range b.sortedQueues() {
		q.age()
		for _, s := range slices.Clone(q.subscribers) {
			s.advance(more)
		}
	}
}

func always() bool { return true }

// runAlone moves the model while the walk waits.
func (b *modelBroker) runAlone(ctx context.Context) {
	for ctx.Err() == nil {
		time.Sleep(tick)
		unlock := b.step()
		b.advance(always)
		unlock()
	}
}

func (b *modelBroker) reader(context.Context) (reader, error) {
	b.Lock()
	defer b.Unlock()
	b.unreadable = false
	return b, b.readerErr()
}

func (b *modelBroker) Err() error {
	b.Lock()
	defer b.Unlock()
	return b.readerErr()
}

func (b *modelBroker) readerErr() error {
	if b.unreadable || b.suffers(crash, readerCut) {
		return errCut
	}
	return nil
}

func (b *modelBroker) Count(queue string) (amqp.Queue, error) {
	defer b.step()()
	return b.count(b.queues[queue])
}

func (b *modelBroker) count(q *modelQueue) (amqp.Queue, error) {
	state := amqp.Queue{Messages: q.ready(), Consumers: q.otherConsumers}
	for _, s := range q.subscribers {
		if s.consuming || s.overAMQP10 || q.quorum() && len(s.unacked) > 0 { // A quorum queue counts a cancelled consumer that holds messages.
			state.Consumers++
		}
	}
	return state, b.readerErr()
}

func (b *modelBroker) Unreadable() bool {
	b.Lock()
	defer b.Unlock()
	return b.unreadable
}

func (b *modelBroker) readyAMQP10() error {
	if !b.speaksAMQP10 {
		return errOnly091
	}
	return b.Err()
}

func (b *modelBroker) recall(queue string) history { return b.histories[queue] }

func (b *modelBroker) remember(queue string, past history) { b.histories[queue] = past }

func (b *modelBroker) hasAMQP10Clients(context.Context) bool { return false }

func (b *modelBroker) maxSubscribers() int { return 200 }

func (b *modelBroker) close() {}

func (b *modelBroker) names() protocol.Names { return protocol.DefaultNames }

// request is a step that needs the publishing connection and the right to write.
func (b *modelBroker) request() error {
	defer b.step()()
	switch {
	case b.suffers(crash):
		return errCut
	case b.readOnly:
		return protocol.Errorf(protocol.CodeForbidden, "access refused")
	}
	return nil
}

func (b *modelBroker) address(_ context.Context, queue, key string, out amqp.Publishing) (*broker.Message, error) {
	if out.Headers[oversize] != nil {
		return nil, errUnpublishable
	}
	return &broker.Message{Exchange: queue, Key: key, Publishing: out}, b.request()
}

func (b *modelBroker) checkRotation(context.Context, string) error { return b.request() }

func (b *modelBroker) spare(_ context.Context, queue *mgmt.Queue) (*capacity.Spare, error) {
	defer b.step()()
	if q := b.queues[queue.Name]; q.MaxLength != nil && int64(q.ready()) >= *q.MaxLength {
		return &capacity.Spare{Shortage: "it is full"}, nil
	}
	return &capacity.Spare{}, nil
}

func (b *modelBroker) settings(_ context.Context, queue string) (mgmt.Queue, error) {
	defer b.step()()
	if q := b.queues[queue]; q != nil {
		return q.Queue, nil
	}
	return mgmt.Queue{}, protocol.CodeQueueNotFound
}

func (b *modelBroker) backlog(_ context.Context, queue string) mgmt.Backlog {
	b.Lock()
	defer b.Unlock()
	return mgmt.Backlog{Returned: int64(len(b.queues[queue].returned))}
}

func (b *modelBroker) declare(_ context.Context, queue string, arguments amqp.Table, deadLetterTo string) error {
	if err := b.request(); err != nil {
		return err
	}
	defer b.step()()
	if b.queues[queue] == nil {
		settings := mgmt.Queue{Name: queue, Type: arguments[amqp.QueueTypeArg].(string), PoliciesKnown: true, RejectsPublish: true}
		if settings.Type == mgmt.Quorum && b.AtLeast(4, 0) {
			settings.DeliveryLimit = new(int64(20))
		}
		b.queues[queue] = &modelQueue{Queue: settings, broker: b, deadLetterTo: deadLetterTo}
	}
	return nil
}

func (b *modelBroker) remove(_ context.Context, queue string) error {
	if err := b.request(); err != nil {
		return err
	}
	defer b.step()()
	delete(b.queues, queue)
	return nil
}
