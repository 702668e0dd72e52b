package watch

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/warrener/warrener/protocol"
)

// kindOf is a digest of what the default summary groups by. It tells kinds apart and quotes nothing.
const kindOf = `fingerprint(orNull([origin.queue == "" ? origin.exchange + " " + origin.routing_key : origin.queue, origin.reason, pattern(origin.error)]))`

var groupByKind = []string{kindOf, "origin.queue", "origin.reason"}

const (
	// kindMemory is how long a kind stays known after its last message has left the queue.
	kindMemory = 30 * 24 * time.Hour
	// maxKinds is for all queues together, and keeps the saved list within a few MB.
	maxKinds = 200_000
	// kindDigits is how much of a digest is remembered.
	kindDigits = 16
)

// kinds are those that each watched queue has had. It does no I/O, and is safe for concurrent use.
type kinds struct {
	mutex   sync.Mutex
	vhosts  map[string]*vhostKinds
	unsaved bool
}

type vhostKinds struct {
	// Patterns are those of the watch entries that were in force at the last listing.
	Patterns []string               `json:"patterns"`
	Queues   map[string]*queueKinds `json:"queues"`
}

type queueKinds struct {
	// Since is when the watch on a queue that already existed began, until all of that has been read. What it had then is not news.
	Since time.Time `json:"since,omitzero"`
	// Left has, for each kind, the Unix time at which it was found gone, or zero.
	Left    map[string]int64 `json:"left"`
	NewKind time.Time        `json:"new_kind,omitzero"`
}

// list takes in a vhost's watched queues, each with the patterns that match it, and forgets its others.
// A queue that a pattern would have matched last time has been made since, so all in it is new.
func (k *kinds) list(vhost string, patterns []string, watched map[string][]string, now time.Time) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	was := k.vhosts[vhost]
	if was == nil {
		was = &vhostKinds{}
	}
	is := &vhostKinds{Patterns: patterns, Queues: make(map[string]*queueKinds, len(watched))}
	for name, matching := range watched {
		is.Queues[name] = was.Queues[name]
		if is.Queues[name] != nil {
			continue
		}
		is.Queues[name], k.unsaved = &queueKinds{Left: map[string]int64{}}, true
		if !slices.ContainsFunc(matching, func(pattern string) bool { return slices.Contains(was.Patterns, pattern) }) {
			is.Queues[name].Since = now
		}
	}
	k.unsaved = k.unsaved || len(is.Queues) != len(was.Queues) || !slices.Equal(is.Patterns, was.Patterns)
	k.vhosts[vhost] = is
}

// keepOnly forgets every other vhost.
func (k *kinds) keepOnly(vhosts []string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	maps.DeleteFunc(k.vhosts, func(vhost string, _ *vhostKinds) bool { return !slices.Contains(vhosts, vhost) })
}

// of never returns nil, since a queue may be forgotten while it is read.
func (k *kinds) of(queue Queue) *queueKinds {
	if vhost := k.vhosts[queue.Vhost]; vhost != nil && vhost.Queues[queue.Name] != nil {
		return vhost.Queues[queue.Name]
	}
	return &queueKinds{Since: time.Now(), Left: map[string]int64{}}
}

// news takes in a reading's groups, and gives those to announce. Each stays news until it is passed to announced.
// whole says that the groups cover the queue.
func (k *kinds) news(queue Queue, groups []protocol.Group, whole bool, now time.Time) (news []protocol.Group) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	known, present := k.of(queue), map[string]bool{}
	for _, group := range groups {
		present[kindID(group)] = true
	}
	for kind, left := range known.Left {
		switch {
		case left != 0 && now.Sub(time.Unix(left, 0)) > kindMemory:
			delete(known.Left, kind)
		case present[kind]:
			known.Left[kind] = 0
		case left == 0 && whole:
			known.Left[kind] = now.Unix()
		}
	}
	room := min(protocol.MaxGroups-len(known.Left), maxKinds-k.count())
	for _, group := range groups {
		if _, had := known.Left[kindID(group)]; had || room <= 0 && !known.forgetOne() {
			continue
		}
		room--
		if known.Since.IsZero() || group.Oldest != nil && group.Oldest.After(known.Since) {
			news = append(news, group)
		} else {
			known.Left[kindID(group)], k.unsaved = 0, true
		}
	}
	if whole && !known.Since.IsZero() {
		known.Since, k.unsaved = time.Time{}, true
	}
	return news
}

func (k *kinds) count() (total int) {
	for _, vhost := range k.vhosts {
		for _, queue := range vhost.Queues {
			total += len(queue.Left)
		}
	}
	return total
}

// forgetOne makes room by forgetting the kind that left first, if any has.
func (q *queueKinds) forgetOne() bool {
	var first string
	for kind, left := range q.Left {
		if left != 0 && (first == "" || left < q.Left[first]) {
			first = kind
		}
	}
	delete(q.Left, first)
	return first != ""
}

func (k *kinds) announced(queue Queue, group protocol.Group, now time.Time) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	known := k.of(queue)
	known.Left[kindID(group)], known.NewKind, k.unsaved = 0, now, true
}

func (k *kinds) lastNews(queue Queue) time.Time {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.of(queue).NewKind
}

// keyText is one of a group's keys, which follow groupByKind.
func keyText(group protocol.Group, column int) string {
	if key := group.Key[column]; key != nil {
		return *key
	}
	return ""
}

func kindID(group protocol.Group) string {
	digest := keyText(group, 0)
	return digest[:min(len(digest), kindDigits)]
}

func (t *tally) announcement(queue Queue, group protocol.Group) protocol.NewKind {
	labels := t.labels(keyText(group, 1), keyText(group, 2))
	return protocol.NewKind{
		Vhost: queue.Vhost, Queue: queue.Name, Origin: labels.Origin, Reason: labels.Reason,
		Count: group.Count, Oldest: group.Oldest, Where: kindOf + " == " + strconv.Quote(keyText(group, 0)),
	}
}
