package watch

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

const (
	// other stands for a label that is not shown, and unknown for one that the message does not record.
	other, unknown = "other", "unknown"
	// maxGroups is how many groups of one queue are shown, beside the rest.
	maxGroups = 20
)

// reasons are those that RabbitMQ or Warrener gives. Any other is a publisher's text.
var reasons = []string{"rejected", "expired", "maxlen", "delivery_limit", "failed", "skipped", protocol.ReasonMoved}

// Group is the labels under which messages are counted.
type Group struct{ Origin, Reason string }

var rest = Group{other, other}

// Report is what is known of one watched queue. It is replaced, never changed.
type Report struct {
	Queue
	// Groups add up to the queue's depth.
	Groups map[Group]int
	// Oldest is the earliest failure, or else timestamp, of the messages read. It is zero if none has one.
	Oldest time.Time
	// NewKind is when the queue last got a new kind of dead letter, or zero.
	NewKind time.Time
	// Trouble is empty if all of the queue was read, and otherwise the reason why not.
	Trouble string
}

// tally counts the messages of one reading.
type tally struct {
	// queues are the names in the vhost. A publisher can write anything into a header, so no other name becomes a label.
	queues map[string]bool
	groups map[Group]int
	oldest time.Time
}

func (t *tally) add(m *message.Message) {
	group, at := Group{unknown, unknown}, protocol.At(m.Timestamp)
	if origin := m.Origin(); origin != nil {
		group, at = t.labels(origin.Queue, origin.Reason), cmp.Or(origin.Time, at)
	}
	t.groups[group]++
	if at != nil && at.Unix() > 0 && (t.oldest.IsZero() || at.Before(t.oldest)) {
		t.oldest = at.Time
	}
}

func (t *tally) labels(origin, reason string) Group {
	group := rest
	switch {
	case origin == "":
		group.Origin = unknown
	case t.queues[origin]:
		group.Origin = origin
	}
	switch {
	case reason == "":
		group.Reason = unknown
	case slices.Contains(reasons, reason):
		group.Reason = reason
	}
	return group
}

// shown gives the largest groups. The rest has all else of a queue that deep, read or not,
// and is there even at zero, so that an empty queue has a total from which to grow.
func (t *tally) shown(depth int) map[Group]int {
	delete(t.groups, rest)
	largest := slices.SortedFunc(maps.Keys(t.groups), func(a, b Group) int {
		return cmp.Or(t.groups[b]-t.groups[a], strings.Compare(a.Origin, b.Origin), strings.Compare(a.Reason, b.Reason))
	})
	shown := map[Group]int{}
	for _, group := range largest[:min(len(largest), maxGroups)] {
		shown[group] = t.groups[group]
		depth -= t.groups[group]
	}
	shown[rest] = max(depth, 0)
	return shown
}
