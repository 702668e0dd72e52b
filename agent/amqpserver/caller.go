package amqpserver

import (
	"context"
	"errors"
	"time"

	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

// A look that is over before firstCallerCheck costs no check at all.
const firstCallerCheck, callerCheckEvery = 200 * time.Millisecond, time.Second

// awaitDeparture returns once the caller of a look has gone, or ctx has ended.
//
// The broker does not return replies to a caller who has gone, at least with direct reply-to,
// so this asks after the reply address itself. What cannot be found out counts as still there.
func (s *Server) awaitDeparture(ctx context.Context, command *service.Command, replyTo string) {
	var hidden, hadConsumer bool
	for wait := firstCallerCheck; pause.For(ctx, wait) == nil; wait = callerCheckEvery {
		if !command.IsLooking() {
			continue
		}
		if hidden {
			exists, err := s.Management.QueueExists(ctx, s.replies.vhost, replyTo)
			if err == nil && !exists {
				return
			}
			continue
		}
		queue, err := s.replies.inspect(ctx, replyTo)
		// A queue that outlives its caller stays, and one that never had a consumer may be polled.
		if errors.Is(err, protocol.CodeQueueNotFound) || err == nil && hadConsumer && queue.Consumers == 0 {
			return
		}
		hidden, hadConsumer = isHidden(err) && !direct(replyTo), hadConsumer || queue.Consumers > 0
	}
}

// isHidden reports whether AMQP will not describe a queue, as it is another connection's or beyond the agent's permissions.
func isHidden(err error) bool {
	return errors.Is(err, protocol.CodeUnsupportedQueue) || errors.Is(err, protocol.CodeForbidden)
}
