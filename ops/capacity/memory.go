package capacity

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const queuesRemembered = 1024

// Memory passes what a Gauge knows on to the operation that follows at once, as an import's
// next batch does. Otherwise each batch would wait for the statistics to show the last.
type Memory struct {
	// MaxGap is the longest time between two counts of a queue across which the knowledge holds.
	MaxGap  time.Duration
	byQueue *lru.Cache[[2]string, fill]
}

// NewMemory returns an empty Memory for the queues of one broker.
func NewMemory() *Memory {
	byQueue, _ := lru.New[[2]string, fill](queuesRemembered) // Only a size below 1 fails.
	return &Memory{time.Second, byQueue}
}

// Leave keeps what g knows.
func (m *Memory) Leave(g *Gauge) {
	if g.queue.MaxLengthBytes != nil {
		m.byQueue.Add([2]string{g.queue.Vhost, g.queue.Name}, g.fill)
	}
}

// Resume gives g what was left for its queue, if that is recent.
func (m *Memory) Resume(g *Gauge) {
	if last, ok := m.byQueue.Get([2]string{g.queue.Vhost, g.queue.Name}); ok && time.Since(last.measured) < m.MaxGap {
		g.fill = last
		g.measured = time.Time{} // The queue is counted again before the first message.
	}
}
