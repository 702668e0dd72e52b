package rules

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/plan"
)

// likenessWindow is how soon after a requeue a message with the same body, and nothing better, is taken for the one sent.
const likenessWindow = time.Hour

// known is a message of a reading with its note, which is nil if the notebook has no room.
type known struct {
	*sighting
	note *note
}

// recollection matches the messages of one reading with the notebook.
type recollection struct {
	book  *notebook
	queue place
	now   time.Time
	// absentAt is a time at which none of the new messages was in the queue, or zero.
	absentAt time.Time

	messages []known
	// taken are the notes that a message of this reading has been matched with.
	taken   map[noteID]bool
	keepers map[place]bool
	batches map[batchKey]int // how many of each have come back
	change  change
}

type batchKey struct {
	rule string
	at   int64
}

// recall gives each message its note, and returns the change that brings the notebook in line. whole says that
// the reading saw every message, so that any other has left the queue.
func (b *notebook) recall(queue place, seen []sighting, whole bool, absentAt, now time.Time) ([]known, change) {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	r := &recollection{
		book: b, queue: queue, now: now, absentAt: absentAt, messages: make([]known, len(seen)),
		taken: map[noteID]bool{}, keepers: map[place]bool{}, batches: map[batchKey]int{},
	}
	for i := range seen {
		r.messages[i].sighting = &seen[i]
	}
	newcomers := r.findStayers()
	r.noteNewcomers(newcomers, r.findReturns(newcomers))
	if whole || len(b.byPlace[queue]) >= 2*maxQueueNotes {
		r.noteLeavers()
	}
	r.change.Keepers = slices.Collect(maps.Keys(r.keepers))
	r.countReturns()
	return r.messages, r.change
}

// findStayers gives their notes to the messages that were in the queue before, and returns the others.
func (r *recollection) findStayers() (newcomers []*known) {
	byChecksum := map[plan.ID][]*note{}
	for _, n := range r.book.byPlace[r.queue] {
		if n.Queue == r.queue && n.Stage != sent {
			byChecksum[n.Checksum] = append(byChecksum[n.Checksum], n)
		}
	}
	// If some of several identical messages have left, they are those that a job named, and else the oldest.
	for _, twins := range byChecksum {
		slices.SortFunc(twins, func(a, b *note) int { return cmp.Or(cmp.Compare(a.Stage, b.Stage), b.Arrived.Compare(a.Arrived)) })
	}
	for i := range r.messages {
		m := &r.messages[i]
		twins := byChecksum[m.checksum]
		if !m.readBefore || len(twins) == 0 {
			newcomers = append(newcomers, m)
			continue
		}
		byChecksum[m.checksum], m.note, r.taken[twins[0].ID] = twins[1:], new(*twins[0]), true
		if m.note.Stage == sending { // The job did not come to it.
			m.note.Stage = waiting
			r.change.Notes = append(r.change.Notes, *m.note)
		}
	}
	return newcomers
}

// clue is a way to look for the note of a message that was sent to a queue.
type clue struct {
	to    place
	trait uint64
	// requeues is what the message's header would count by now, or anyCount.
	requeues int
}

const anyCount = -1

// likeness is a note that a new message may be the return of.
type likeness struct {
	*note
	// sameID is false if the two share only what different messages can.
	sameID bool
}

// searches are the ways to match a message with a note, the surest first. With counted, the count of requeues must agree too.
var searches = []struct {
	kind    int
	counted bool
}{
	{message.TraitTaskID, false}, {message.TraitMessageID, false},
	{message.TraitCorrelationID, true}, {message.TraitIDHeader, true}, {message.TraitBody, true},
	{message.TraitCorrelationID, false}, {message.TraitIDHeader, false}, {message.TraitBody, false},
}

// findReturns matches new messages with sent ones, each with one at most, and the surest matches first.
func (r *recollection) findReturns(newcomers []*known) map[*known]likeness {
	found := map[*known]likeness{}
	byClue := r.sentTo(newcomers)
	if len(byClue) == 0 {
		return found
	}
	for _, search := range searches {
		for _, m := range newcomers {
			for _, to := range r.placesOf(m) {
				key := clue{to, m.traits[search.kind], anyCount}
				if search.counted {
					key.requeues = m.requeues
				}
				for ; len(byClue[key]) > 0 && found[m].note == nil; byClue[key] = byClue[key][1:] {
					if n := byClue[key][0]; !r.taken[n.ID] {
						found[m], r.taken[n.ID] = likeness{n, search.kind <= message.TraitMessageID}, true
					}
				}
			}
		}
	}
	return found
}

// placesOf are the queues to which a rule may have sent a message that is now here.
func (r *recollection) placesOf(m *known) []place {
	return append([]place{m.home, r.queue}, m.passed...)
}

// sentTo has the notes that share a trait with a newcomer and went where one has been, the latest first.
func (r *recollection) sentTo(newcomers []*known) map[clue][]*note {
	places, wanted := map[place]bool{}, map[uint64]bool{}
	for _, m := range newcomers {
		for _, to := range r.placesOf(m) {
			places[to] = true
		}
		for _, trait := range m.traits {
			wanted[trait] = trait != 0
		}
	}
	byClue := map[clue][]*note{}
	for to := range places {
		for _, n := range r.book.byPlace[to] {
			for _, trait := range n.Traits {
				if n.Stage != waiting && n.To == to && wanted[trait] {
					for _, key := range []clue{{to, trait, anyCount}, {to, trait, n.requeuesOnReturn()}} {
						byClue[key] = append(byClue[key], n)
					}
				}
			}
		}
	}
	for _, notes := range byClue {
		slices.SortFunc(notes, func(a, b *note) int { return b.SentAt.Compare(a.SentAt) })
	}
	return byClue
}

func (n *note) requeuesOnReturn() int {
	if n.Moved {
		return n.Requeues
	}
	return n.Requeues + 1
}

func (r *recollection) noteNewcomers(newcomers []*known, returns map[*known]likeness) {
	for m, before := range returns {
		if !before.Moved && m.requeues == before.requeuesOnReturn() && !r.book.keepers[before.To] {
			r.keepers[before.To] = true
		}
	}
	room := maxNotes - len(r.book.notes)
	for _, m := range newcomers {
		before, returned := returns[m]
		if !returned && room <= 0 {
			continue
		}
		m.note = &note{
			ID: noteID(rand.Uint64()), Queue: r.queue, Checksum: m.checksum, Traits: m.traits, Requeues: m.requeues,
			Arrived: r.credible(m.arrived, r.absentAt), Failed: r.credible(m.failed, time.Time{}),
		}
		if returned {
			r.inherit(m, before)
		} else {
			room--
		}
		r.change.Notes = append(r.change.Notes, *m.note)
	}
}

// credible is a recorded time, unless that is missing, before a known bound or in the future. Then it is now, which is never too early.
func (r *recollection) credible(recorded, bound time.Time) time.Time {
	if recorded.IsZero() || recorded.Before(bound) || recorded.After(r.now) {
		return r.now
	}
	return recorded
}

// inherit has a new message take the place of the sent one that it is, or may be.
func (r *recollection) inherit(m *known, before likeness) {
	m.note.ID = before.ID
	// Consumers that keep our count would have kept it this time too, so a message without it is only a look-alike.
	keeper := r.book.keepers[before.To] || r.keepers[before.To]
	if !keeper || m.traits[message.TraitMessageID] == before.Traits[message.TraitMessageID] {
		m.note.Sends = before.Sends + 1
	}
	if before.Moved && before.To != r.queue {
		m.note.BackFrom = before.To
	}
	sure := before.sameID || m.requeues == before.requeuesOnReturn() || before.To == r.queue
	likely := m.requeues == 0 && !keeper && r.now.Sub(before.SentAt) < likenessWindow
	if !sure && !likely {
		return
	}
	m.note.Requeues = max(m.requeues, before.requeuesOnReturn())
	m.note.Guessed = m.note.Requeues > m.requeues && (!sure || before.Guessed)
	if !before.Moved {
		m.note.Failed = r.credible(m.failed, before.SentAt) // An earlier time is that of an earlier failure.
		r.batches[batchKey{before.Rule, before.SentAt.UnixNano()}]++
	}
}

func (r *recollection) noteLeavers() {
	for id, n := range r.book.byPlace[r.queue] {
		switch {
		case r.taken[id] || n.Queue != r.queue:
		case n.Stage == waiting:
			r.change.Forget = append(r.change.Forget, id)
		case n.Stage == sending:
			gone := *n
			gone.Stage = sent
			r.change.Notes = append(r.change.Notes, gone)
		}
	}
}

func (r *recollection) countReturns() {
	for key, back := range r.batches {
		batches := r.book.batches[key.rule]
		if i := slices.IndexFunc(batches, func(b batch) bool { return b.At.UnixNano() == key.at }); i >= 0 {
			counted := batches[i]
			counted.Back += back
			r.change.Batches = append(r.change.Batches, counted)
		}
	}
}
