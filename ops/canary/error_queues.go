package canary

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// A framework publishes a failed message to its error queue itself, so no setting of the destination leads there.
// That queue is usually the source. Where the messages have been parked since, it has to be found by name.

// errorQueues names the queues in which a framework may put a copy of original that fails in destination.
// If that is elsewhere, in another vhost, they include the source's namesake.
func errorQueues(original *message.Message, destination string, elsewhere bool) []string {
	failure := original.Origin()
	if !failure.Failed() {
		return nil
	}
	var names []string
	if elsewhere {
		names = append(names, original.Queue)
	}
	if parkedFrom := origin.MovedFrom(original.Headers); parkedFrom != "" {
		names = append(names, parkedFrom)
	}
	switch failure.Convention {
	case "masstransit":
		return append(names, destination+"_error", destination+"_skipped")
	case "nservicebus", "rebus":
		return append(names, "error")
	case "spring":
		return append(names, destination+".dlq", "error."+failure.RoutingKey)
	case "sneakers":
		return append(names, destination+"-error")
	case "easynetq":
		return append(names, "EasyNetQ_Default_Error_Queue")
	case "wolverine":
		return append(names, "wolverine-dead-letter-queue")
	}
	return names
}

// watchErrorQueues watches those of the names that exist, and remembers the others, since a framework
// may declare its error queue at the first failure. It refuses if the only ones that exist have consumers.
func (w *Watch) watchErrorQueues(ctx context.Context, destination string, names []string) error {
	var consumed string
	seen := slices.Contains(names, w.source.Name)
	for _, name := range names {
		if name == w.source.Name || w.destinations[name] || w.undeclared[name] || w.to.CheckQueue(name) != nil {
			continue
		}
		queue, err := w.watch(ctx, name)
		switch {
		case errors.Is(err, protocol.CodeQueueNotFound):
			w.undeclared[name] = true
		case err != nil:
			return err
		case queue != nil:
			seen = true
		case origin.IsErrorQueue(name):
			consumed = name
		}
	}
	if consumed != "" && !seen {
		return unseen(destination, consumed)
	}
	return nil
}

// checkUndeclared checks the error queues that have been declared since the trial began.
func (w *Watch) checkUndeclared(ctx context.Context) error {
	for name := range w.undeclared {
		queue, err := w.lookUp(ctx, name)
		if errors.Is(err, protocol.CodeQueueNotFound) {
			continue
		} else if err := cmp.Or(err, w.to.MayRead(name)); err != nil {
			return unchecked(ctx, name, err.Error())
		}
		if err := w.check(ctx, &watched{Queue: queue}); err != nil {
			return err
		}
	}
	return nil
}
