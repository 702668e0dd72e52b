package rules

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/warrener/warrener/agent/jobs"
)

const (
	// The stream drops its oldest entries at streamBytes. So all that still holds, which at maxNotes
	// is some 115 MB, is written again whenever restateBytes have been added.
	streamBytes, restateBytes = 320 << 20, 64 << 20
	maxNotes                  = 500_000
	// maxSentNotes leaves room for the messages that are waiting, and maxQueueNotes for those of other queues.
	maxSentNotes, maxQueueNotes = 250_000, 100_000
	// A message is recognised for this long after it was sent, and at least for minMemory if there are too many.
	memory, minMemory = 7 * 24 * time.Hour, 10 * time.Minute
	batchesKept       = 300
)

// notebook is what the stream's entries add up to. It does no I/O, and is safe for concurrent use.
type notebook struct {
	*jobs.CatchingUp

	mutex sync.RWMutex
	notes map[noteID]*note
	// byPlace has each note under the queues where its message may be.
	byPlace  map[place]map[noteID]*note
	queues   map[place]queueState
	keepers  map[place]bool
	pauses   map[string]pause
	brakes   map[string]brake
	nextSend map[string]time.Time
	batches  map[string][]batch // oldest first
	// added is the bytes since everything was last restated.
	added int
	// onPause has the means to stop the jobs that a pause must stop, with their rules.
	onPause map[*context.CancelFunc]string
}

func newNotebook() *notebook {
	b := &notebook{CatchingUp: jobs.NewCatchingUp(), onPause: map[*context.CancelFunc]string{}}
	b.Reset()
	return b
}

// Reset forgets everything.
func (b *notebook) Reset() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.notes, b.byPlace, b.queues, b.keepers = map[noteID]*note{}, map[place]map[noteID]*note{}, map[place]queueState{}, map[place]bool{}
	b.pauses, b.brakes, b.nextSend, b.batches = map[string]pause{}, map[string]brake{}, map[string]time.Time{}, map[string][]batch{}
}

// Apply takes in the stream's next entry.
func (b *notebook) Apply(e *jobs.Entry, _ int64) jobs.Verdict {
	var c change
	if e.Kind != entryKind || msgpack.Unmarshal(e.Rules, &c) != nil {
		return jobs.Verdict{}
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	// An entry is JSON with the change in base64, and the stream keeps its properties too.
	b.added += len(e.Rules)*4/3 + 512
	if c.Restated {
		b.added = 0
	}
	b.apply(c)
	return jobs.Verdict{}
}

func (b *notebook) apply(c change) {
	for _, n := range c.Notes {
		if !c.Restated || b.notes[n.ID] == nil {
			b.forget(n.ID)
			b.add(&n)
		}
	}
	for _, id := range c.Forget {
		b.forget(id)
	}
	for _, q := range c.Queues {
		put(b.queues, map[place]queueState{placeOf(q.Vhost, q.Name): q}, c.Restated)
	}
	for _, queue := range c.ForgetQueues {
		delete(b.queues, queue)
		for id, n := range b.byPlace[queue] {
			if n.Stage == waiting {
				b.forget(id)
			}
		}
	}
	for _, queue := range c.Keepers {
		b.keepers[queue] = true
	}
	put(b.pauses, c.Pauses, c.Restated)
	put(b.brakes, c.Brakes, c.Restated)
	put(b.nextSend, c.NextSend, c.Restated)
	for _, news := range c.Batches {
		known := b.batches[news.Rule]
		i, found := slices.BinarySearchFunc(known, news.At, func(old batch, at time.Time) int { return old.At.Compare(at) })
		if !found {
			known = slices.Insert(known, i, news)
		} else if !c.Restated {
			known[i] = news
		}
		b.batches[news.Rule] = known[max(len(known)-batchesKept, 0):]
	}
	for stop, rule := range b.onPause {
		if b.pauses[rule].holds() {
			(*stop)()
		}
	}
}

func put[Key comparable, Value any](known, news map[Key]Value, restated bool) {
	for key, value := range news {
		if _, has := known[key]; !has || !restated {
			known[key] = value
		}
	}
}

func (n *note) places() []place {
	return [...][]place{waiting: {n.Queue}, sending: {n.Queue, n.To}, sent: {n.To}}[min(n.Stage, sent)]
}

func (b *notebook) add(n *note) {
	b.notes[n.ID] = n
	for _, at := range n.places() {
		if b.byPlace[at] == nil {
			b.byPlace[at] = map[noteID]*note{}
		}
		b.byPlace[at][n.ID] = n
	}
}

func (b *notebook) forget(id noteID) {
	n := b.notes[id]
	if n == nil {
		return
	}
	delete(b.notes, id)
	for _, at := range n.places() {
		delete(b.byPlace[at], id)
		if len(b.byPlace[at]) == 0 {
			delete(b.byPlace, at)
		}
	}
}

// queue returns a queue's state, whose Rules the caller must not change.
func (b *notebook) queue(at place) queueState {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	return b.queues[at]
}

func (b *notebook) allQueues() []queueState {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	return slices.Collect(maps.Values(b.queues))
}

// restraints are what can hold a rule back in all of its queues.
type restraints struct {
	pause    pause
	brake    brake
	nextSend time.Time
}

func (b *notebook) restraints(rule string) restraints {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	return restraints{b.pauses[rule], b.brakes[rule], b.nextSend[rule]}
}

func (b *notebook) batchesOf(rule string) []batch {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	return slices.Clone(b.batches[rule])
}

// untilPaused returns a context that ends when a person has paused the rule.
func (b *notebook) untilPaused(ctx context.Context, rule string) (unpaused context.Context, done func()) {
	unpaused, stop := context.WithCancel(ctx)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.onPause[&stop] = rule
	if b.pauses[rule].holds() {
		stop()
	}
	return unpaused, func() {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		delete(b.onPause, &stop)
		stop()
	}
}

// expired names the sent messages that need no longer be recognised.
func (b *notebook) expired(now time.Time) (ids []noteID) {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	var gone []*note
	for _, n := range b.notes {
		if n.Stage != waiting {
			gone = append(gone, n)
		}
	}
	if len(gone) > maxSentNotes {
		slices.SortFunc(gone, func(a, b *note) int { return a.SentAt.Compare(b.SentAt) })
	}
	for i, n := range gone {
		if age := now.Sub(n.SentAt); age > memory || age > minMemory && len(gone)-i > maxSentNotes {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

// restatement is all that the notebook has, if it is time to write that again.
func (b *notebook) restatement() (c change, due bool) {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	if b.added < restateBytes {
		return change{}, false
	}
	c = change{
		Restated: true, Queues: slices.Collect(maps.Values(b.queues)), Keepers: slices.Collect(maps.Keys(b.keepers)),
		Pauses: maps.Clone(b.pauses), Brakes: maps.Clone(b.brakes), NextSend: maps.Clone(b.nextSend),
		Batches: slices.Concat(slices.Collect(maps.Values(b.batches))...),
	}
	for _, n := range b.notes {
		c.Notes = append(c.Notes, *n)
	}
	return c, true
}

// isOf reports whether a note is still that of a message which was found in queue.
func (b *notebook) isOf(id noteID, queue place) bool {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	return b.notes[id] != nil && b.notes[id].Queue == queue
}
