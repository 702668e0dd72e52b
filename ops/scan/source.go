package scan

import (
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// deliveryLimit is how often the queue takes a message back before dropping it.
// A limit that cannot be known is taken to be zero.
func deliveryLimit(source *mgmt.Queue) (limit int64, limited bool) {
	switch {
	case source.Type != mgmt.Quorum:
		return 0, false
	case !source.PoliciesKnown:
		return 0, true
	case source.DeliveryLimit == nil:
		return 0, false
	}
	return *source.DeliveryLimit, true
}

// HasNoMargin reports whether one failed rotation can cost the queue a fresh message.
func HasNoMargin(source *mgmt.Queue) bool {
	limit, limited := deliveryLimit(source)
	return limited && limit < 2
}

// isFragile reports whether releasing m would leave it with under half of its delivery limit.
func isFragile(source *mgmt.Queue, m *message.Message) bool {
	limit, limited := deliveryLimit(source)
	return limited && m.Deliveries() >= limit/2
}

// needsGet reports whether a consumer would harm the queue or get nothing from it:
// the last one to leave deletes an auto-delete queue, and only one is served by a single-active one.
func needsGet(source *mgmt.Queue) bool {
	return source.Type == mgmt.Classic && (source.AutoDelete || source.SingleActiveConsumer)
}

// isFIFO reports whether a new message always comes after those already queued.
func isFIFO(source *mgmt.Queue, brokerMajor int) bool {
	return source.MaxPriority == 0 && (source.Type != mgmt.Quorum || brokerMajor == 3)
}

// admit refuses a queue that cannot be read safely.
func (s *Scanner) admit(task Task, state amqp.Queue) error {
	source := &task.Source
	if source.Type == mgmt.Quorum && source.SingleActiveConsumer && state.Consumers > 0 {
		return protocol.Errorf(protocol.CodeUnsupportedQueue,
			"quorum queue %q delivers only to its single active consumer", source.Name).WithHint("stop its consumers first")
	}
	if _, limited := deliveryLimit(source); !limited || task.Force {
		return nil
	}
	const hint = "mend the cause, or pass force to read it all the same"
	overfull := task.Heavy || source.RejectsPublish && source.MaxLength != nil && int64(state.Messages) > *source.MaxLength+1
	switch reason := s.quarantine.find(source, state.Messages); {
	case reason != "":
		return protocol.Errorf(protocol.CodeUnsupportedQueue,
			"another read of quorum queue %q could use up its delivery limit: %s", source.Name, reason).WithHint(hint)
	case overfull && HasNoMargin(source) && (!task.Removes || newSelector(task.Selection).picky()):
		return protocol.Errorf(protocol.CodeUnsupportedQueue,
			"quorum queue %q is too full to take a message back, and one read can use up its delivery limit", source.Name).WithHint(hint)
	}
	return nil
}

const (
	quarantineTime   = time.Hour
	quarantineMemory = 7 * 24 * time.Hour
)

// quarantine remembers the quorum queues on which a read cost deliveries that it could not give back.
type quarantine struct {
	mutex   sync.Mutex
	entries map[[2]string]incident
}

type incident struct {
	reason string
	at     time.Time
	depth  int
}

func (q *quarantine) add(source *mgmt.Queue, depth int, reason string) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.entries == nil {
		q.entries = map[[2]string]incident{}
	}
	for key, old := range q.entries {
		if time.Since(old.at) > quarantineMemory {
			delete(q.entries, key)
		}
	}
	q.entries[[2]string{source.Vhost, source.Name}] = incident{reason, time.Now(), depth}
}

// find says why the queue is in quarantine. One that rejects messages stays there until it is shorter.
func (q *quarantine) find(source *mgmt.Queue, depth int) (reason string) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	last := q.entries[[2]string{source.Vhost, source.Name}]
	if time.Since(last.at) < quarantineTime || source.RejectsPublish && depth >= last.depth {
		return last.reason
	}
	return ""
}
