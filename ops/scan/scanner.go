package scan

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// SettleGrace is how long a stopped walk gets to settle before its connections are cut.
const SettleGrace = 10 * time.Second

// Scanner runs walks within one hold budget.
type Scanner struct {
	// MaxPacedHold is how long a paced walk leaves a message unacknowledged. The broker does
	// not tell its consumer timeout, so the default is well under the least that it supports.
	MaxPacedHold time.Duration

	pool       *broker.Pool
	budget     *budget
	quarantine quarantine
}

// New returns a Scanner that lets one walk hold that many messages and bytes, and all together twice that.
func New(pool *broker.Pool, holdMessages int, holdBytes int64) *Scanner {
	return &Scanner{MaxPacedHold: 20 * time.Second, pool: pool, budget: newBudget(amount{int64(holdMessages), holdBytes})}
}

// Held is what all walks have unacknowledged.
func (s *Scanner) Held() (messages, bytes int64) {
	return s.budget.heldMessages.Load(), s.budget.heldBytes.Load()
}

// Run walks the queue. The counts are valid with an error too, unless they have not Begun.
func (s *Scanner) Run(ctx context.Context, task Task) (protocol.Counts, error) {
	conn, done, err := s.borrow(ctx, task.Source.Vhost)
	if err != nil {
		return protocol.Counts{}, err
	}
	defer done()
	state, err := conn.Count(task.Source.Name)
	if err != nil {
		return protocol.Counts{}, err
	}
	if err := s.admit(task, state); err != nil {
		return protocol.Counts{}, err
	}
	w := newWalk(ctx, s, task, conn, state)
	defer w.endGrace()
	if w.share, err = s.budget.reserve(ctx, w.mayHold()); err != nil {
		return protocol.Counts{}, err
	}
	defer w.share.release()
	return w.run()
}

// Purge empties the task's queue without reading it. Unless the task Removes, it only counts.
func (s *Scanner) Purge(ctx context.Context, task Task) (protocol.Counts, error) {
	source := task.Source
	conn, done, err := s.borrow(ctx, source.Vhost)
	if err != nil {
		return protocol.Counts{}, err
	}
	defer done()
	state, err := conn.Count(source.Name)
	if err != nil {
		return protocol.Counts{}, err
	}
	counts := protocol.NewCounts()
	if counts.Total = state.Messages; task.Progress != nil {
		task.Progress(counts)
	}
	if !task.Removes {
		counts.Kept = state.Messages
	} else if err = conn.Request(func(channel *amqp.Channel) (err error) {
		counts.Removed, err = channel.QueuePurge(source.Name, false)
		return err
	}); err != nil {
		if err = broker.Explain(err); protocol.AsError(err).Code != protocol.CodeBrokerUnavailable {
			return protocol.Counts{}, err
		}
		counts.InDoubt, counts.Stopped = state.Messages, string(protocol.CodeBrokerUnavailable)
	}
	counts.Scanned = counts.Removed + counts.Kept + counts.InDoubt
	counts.Total, counts.Matched, counts.Complete = counts.Scanned, counts.Scanned, err == nil
	return counts, err
}

// borrow lends a connection that is cut if it is still in use a while after ctx has ended.
func (s *Scanner) borrow(ctx context.Context, vhost string) (conn *broker.Conn, done func(), err error) {
	if conn, err = s.pool.Get(ctx, vhost); err != nil {
		return nil, nil, err
	}
	// The publishing side gives up first, so that what it did confirm can still be acknowledged.
	stop := conn.AbortAfter(ctx, SettleGrace+3*time.Second)
	return conn, func() {
		stop()
		conn.Throttle(nil)
		s.pool.Put(conn)
	}, nil
}
