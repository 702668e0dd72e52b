package scan

import (
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
)

// throttlePause is short enough for heartbeats to trickle through.
const throttlePause = 250 * time.Millisecond

// inbox holds deliveries until the walk takes them. Prefetch counts only
// messages, so the inbox also slows the connection when their bytes pile up.
type inbox struct {
	queue string
	// unpacks says that the queue is one where messages are saved, some with their headers packed into the body.
	unpacks bool

	arrived chan struct{} // something was put, or the inbox was closed
	drained chan struct{}

	mutex      sync.Mutex
	messages   []*message.Message
	bytes      int
	closed     bool
	discarding bool
}

func newInbox(queue string, unpacks bool) *inbox {
	return &inbox{queue: queue, unpacks: unpacks, arrived: make(chan struct{}, 1), drained: make(chan struct{}, 1)}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (i *inbox) put(delivery amqp.Delivery) {
	if i.unpacks {
		broker.Unpack(&delivery)
	}
	i.add(message.Received(delivery, i.queue))
}

func (i *inbox) add(m *message.Message) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.discarding {
		return
	}
	i.messages = append(i.messages, m)
	i.bytes += m.Footprint()
	if len(i.messages) == 1 {
		signal(i.arrived)
	}
}

// discard forgets the deliveries that wait and those still to come. They stay unacknowledged.
func (i *inbox) discard() {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.messages, i.bytes, i.discarding = nil, 0, true
}

func (i *inbox) close() {
	i.mutex.Lock()
	i.closed = true
	i.mutex.Unlock()
	signal(i.arrived)
}

// take returns the oldest message. Without one, open says whether more may come.
func (i *inbox) take() (m *message.Message, open bool) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if len(i.messages) == 0 {
		return nil, !i.closed
	}
	m, i.messages[0] = i.messages[0], nil
	i.messages = i.messages[1:]
	wasFull := i.bytes > broker.WindowBytes
	i.bytes -= m.Footprint()
	if wasFull && i.bytes <= broker.WindowBytes {
		signal(i.drained)
	}
	return m, true
}

// throttle pauses while the inbox is full.
func (i *inbox) throttle() {
	i.mutex.Lock()
	full := i.bytes > broker.WindowBytes
	i.mutex.Unlock()
	if full {
		select {
		case <-i.drained:
		case <-time.After(throttlePause):
		}
	}
}
