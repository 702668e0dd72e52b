package scan

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

func TestAFullQueueDoesNotHideThatANewMessageWentAhead(t *testing.T) {
	const depth = 40
	modelled(t, 4, 2, mgmt.Queue{Type: mgmt.Classic, MaxPriority: 9, MaxLength: new(int64(depth))}, func(t *testing.T, s *scenario) {
		s.publish(5)
		s.fill(depth-1, 0)
		if counts, _, err := s.walk(t.Context(), Task{}); err != nil || !counts.Complete {
			t.Fatalf("at rest: %+v, %v", counts, err)
		}

		counts, _, err := s.walk(t.Context(), Task{Act: func(_ context.Context, m *message.Message) (Step, error) {
			if m.MessageId == "0" {
				s.Lock()
				defer s.Unlock()
				s.publish(5)
			}
			return Step{}, nil
		}})

		if err != nil || counts.Stopped != protocol.StoppedOvertaken {
			t.Errorf("got %+v, %v", counts, err)
		}
	})
}

func TestTheWaitForADelayedMessageEndsWithItsCommand(t *testing.T) {
	delay := &mgmt.DelayedRetry{Type: mgmt.DelayAll, Min: time.Minute, Max: time.Minute}
	modelled(t, 4, 3, mgmt.Queue{Type: mgmt.Quorum, DelayedRetry: delay}, func(t *testing.T, s *scenario) {
		s.fill(3, 0)
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, protocol.Errorf(protocol.CodeCancelled, "enough"))
		defer cancel()
		absent := plan.Plan{IDs: make([]plan.ID, 1)}

		counts, _, err := s.walk(ctx, deleteTask(Selection{Wanted: absent.Wanted()}))

		if !errors.Is(err, protocol.CodeCancelled) || counts.Complete {
			t.Errorf("got %+v, %v", counts, err)
		}
	})
}
