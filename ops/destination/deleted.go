package destination

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/warrener/warrener/protocol"
)

// Deleted names the true cause of a failure, if that is the deletion of a destination, and is otherwise nil.
// A deletion has misleading symptoms: the broker closes a channel that uses the queue's own exchange,
// and rejects copies for a quorum queue as if it were full or, on 3.x, may never answer for them.
func (s *Set) Deleted(ctx context.Context, failure error) *protocol.Error {
	symptoms := []protocol.Code{protocol.CodeExchangeNotFound, protocol.CodeDestinationFull, protocol.CodeBrokerUnavailable}
	if failure == nil || ctx.Err() != nil || !slices.Contains(symptoms, protocol.AsError(failure).Code) {
		return nil
	}
	deleted := func(name string) *protocol.Error {
		return protocol.Errorf(protocol.CodeUnroutable, "the destination %q was deleted", name).
			WithHint("what it had confirmed went with it, and the other messages were not sent")
	}
	// The exchange goes first, and a queue that is half deleted may not answer at all.
	for name := range s.declared {
		if errors.Is(failure, protocol.CodeExchangeNotFound) && strings.Contains(failure.Error(), "'"+s.Names.To(name)+"'") {
			return deleted(name)
		}
	}
	conn, err := s.Conn(ctx)
	if err != nil || conn.Blocked() {
		return nil
	}
	defer time.AfterFunc(SettleGrace, conn.Abort).Stop() // an alarm may begin to block it
	for name, q := range s.queues {
		if q.refusal != nil {
			continue
		}
		if _, err := conn.Count(name); errors.Is(err, protocol.CodeQueueNotFound) {
			return deleted(name)
		}
	}
	return nil
}
