package scan

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/protocol"
)

const queuesRemembered = 1024

// Scanner runs walks on one broker, within one hold budget.
type Scanner struct {
	// MaxPacedHold is how long a paced walk leaves a message unacknowledged. The broker does
	// not tell its consumer timeout, so the default is well under the least that it supports.
	MaxPacedHold time.Duration
	// ShortestStay is how soon after a crash the messages that were set aside from a small queue are back.
	ShortestStay time.Duration

	budget    *budget
	permitted *lru.Cache[[2]string, time.Time]
	histories *lru.Cache[[2]string, history]
}

// New returns a Scanner that lets one walk hold that many messages and bytes, and all together twice that.
func New(holdMessages int, holdBytes int64) *Scanner {
	permitted, _ := lru.New[[2]string, time.Time](queuesRemembered) // Only a size below 1 fails.
	histories, _ := lru.New[[2]string, history](queuesRemembered)
	return &Scanner{
		MaxPacedHold: 20 * time.Second, ShortestStay: 30 * time.Second,
		budget: newBudget(amount{int64(holdMessages), holdBytes}), permitted: permitted, histories: histories,
	}
}

// ForAnotherBroker returns a Scanner that shares s's hold budget, and nothing of what s knows of queues.
func (s *Scanner) ForAnotherBroker() *Scanner {
	other := New(0, 0)
	other.budget = s.budget
	return other
}

// Held is what all walks have unacknowledged.
func (s *Scanner) Held() (messages, bytes int64) {
	return s.budget.heldMessages.Load(), s.budget.heldBytes.Load()
}

// Run walks a queue in the link's vhost. The counts are valid with an error too, unless they have not Begun.
func (s *Scanner) Run(ctx context.Context, link *destination.Link, task Task) (protocol.Counts, error) {
	return s.run(ctx, amqp091{link}, vhost{link, s.permitted, s.histories}, task)
}

func (s *Scanner) run(ctx context.Context, wire wire, home home, task Task) (protocol.Counts, error) {
	reader, err := wire.reader(ctx)
	if err != nil {
		return protocol.Counts{}, err
	}
	defer func() { reader.close() }()
	state, err := reader.Count(task.Source.Name)
	if err != nil {
		return protocol.Counts{}, err
	}
	w := newWalk(ctx, s, task, wire, home, reader, state)
	defer w.endGrace()
	if err := w.admit(state); err != nil {
		return protocol.Counts{}, err
	}
	if err := w.weighEvidence(); err != nil {
		return protocol.Counts{}, err
	}
	w.share, err = s.budget.reserve(ctx, w.mayHold())
	if err != nil {
		return protocol.Counts{}, err
	}
	counts, err := w.run()
	reader = w.reader // It may have been replaced.
	return counts, err
}

// Purge empties the task's queue without reading it.
func Purge(ctx context.Context, link *destination.Link, task Task) (protocol.Counts, error) {
	conn, err := amqp091{link}.borrow(ctx)
	if err != nil {
		return protocol.Counts{}, err
	}
	defer conn.close()
	return conn.purge(task.Source.Name, task.Progress)
}
