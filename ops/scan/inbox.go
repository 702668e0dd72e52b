package scan

import (
	"slices"
	"sync"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
)

// throttlePause is short enough for heartbeats to trickle through.
const throttlePause = 250 * time.Millisecond

// inbox holds deliveries until the walk takes them. Prefetch counts only
// messages, so the inbox also slows the connection when their bytes pile up.
type inbox struct {
	arrived chan struct{} // something was put, or the inbox was closed
	drained chan struct{}

	mutex    sync.Mutex
	messages []*message.Message
	bytes    int
	closed   bool
}

func newInbox() *inbox {
	return &inbox{arrived: make(chan struct{}, 1), drained: make(chan struct{}, 1)}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (i *inbox) put(m *message.Message) {
	i.mutex.Lock()
	i.messages = append(i.messages, m)
	i.bytes += len(m.Body)
	first := len(i.messages) == 1
	i.mutex.Unlock()
	if first {
		signal(i.arrived)
	}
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
	if i.bytes -= len(m.Body); wasFull && i.bytes <= broker.WindowBytes {
		signal(i.drained)
	}
	return m, true
}

// Lookout shows Act the deliveries that wait behind the one it is asked about.
type Lookout struct{ inbox *inbox }

// Waiting are those deliveries, oldest first. They may turn out not to match.
func (l *Lookout) Waiting() []*message.Message {
	if l.inbox == nil {
		return nil
	}
	l.inbox.mutex.Lock()
	defer l.inbox.mutex.Unlock()
	return slices.Clone(l.inbox.messages)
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
