package capacity

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const queuesRemembered = 1024

// Memory passes what a Gauge knows on to the operation that follows at once, as an import's next
// batch does. Otherwise each batch would wait for statistics. The caller must hold the queue's lock.
type Memory struct {
	// MaxGap is the longest time between two operations across which the knowledge holds.
	MaxGap  time.Duration
	byQueue *lru.Cache[[2]string, room]
}

// NewMemory returns an empty Memory for the queues of one broker.
func NewMemory() *Memory {
	byQueue, _ := lru.New[[2]string, room](queuesRemembered) // Only a size below 1 fails.
	return &Memory{time.Second, byQueue}
}

// Leave keeps what g knows, if a count would not tell as much. g must not be used afterwards.
func (m *Memory) Leave(g *Gauge) {
	if g.queue.MaxLengthBytes != nil || g.queue.DelayedRetry != nil || g.consumers > 0 {
		m.byQueue.Add([2]string{g.queue.Vhost, g.queue.Name}, g.room)
	}
}

// Resume gives a new Gauge what was left for its queue, if that is recent.
func (m *Memory) Resume(g *Gauge) {
	key := [2]string{g.queue.Vhost, g.queue.Name}
	last, found := m.byQueue.Peek(key)
	m.byQueue.Remove(key)
	if found && time.Since(last.counted) < m.MaxGap {
		last.queue = g.queue
		g.room = last
	}
}
