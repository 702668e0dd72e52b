package watch

import (
	"context"
	"time"

	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// Queue names a queue.
type Queue struct{ Vhost, Name string }

// Entry is a reason to read some queues.
type Entry struct {
	config.QueueScope
	// Version stands for what the entry does with a reading. When it changes, the entry's queues are read again.
	Version string
}

// Follower shares the Watcher's readings. Its methods are called from several goroutines.
type Follower interface {
	// Entries says which queues it follows.
	Entries(file *config.Config) []Entry
	// Lead runs while this replica is the one that reads. No Reading outlasts ctx by more than it takes to settle.
	Lead(ctx context.Context)
	// Begin starts a reading of a queue that one of its entries covers. A queue has one reading at a time.
	Begin(file *config.Config, queue Queue) Reading
	// Due is when the queue must be read even if it has not changed, or zero. It is asked often.
	Due(queue Queue) time.Time
	// Forget says that a queue is gone, or no longer followed.
	Forget(queue Queue)
}

// Reading is a Follower's view of one pass over a queue.
type Reading interface {
	// See gets each message in turn, and must keep no reference to it.
	See(ctx context.Context, m *message.Message)
	// End is called once the queue is free again, and may run jobs on it. err says why the queue could not
	// be read. If End reports that it may have changed the queue, that is read again.
	End(ctx context.Context, counts protocol.Counts, err error) (changed bool)
}
