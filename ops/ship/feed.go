package ship

import (
	"context"
	"slices"
	"time"
)

const (
	// maxInFlight is the most items that are off the list and unconfirmed, and so the most that a fault repeats.
	maxInFlight = 2000
	batchItems  = 500
	// batchBytes ends a batch, and heldBytes the reading ahead. One item may overshoot either.
	batchBytes = 2 << 20
	heldBytes  = 16 << 20
	// idleWait bounds a wait on an empty list, so that a dead connection is noticed.
	idleWait = 5 * time.Second
)

// feed reads ahead from Redis and settles behind, one call at a time and off the publishing goroutine.
type feed struct {
	store store
	term  *term
	chunk int

	waiting []parcel // read and not yet published
	unread  int64    // the number of the next item to read
	settled int64    // the progress that Redis has been sent
	held    int      // bytes read and not finished
	size    int      // of an average item in the last batch

	answers chan answer // nil unless a step is under way
	awake   chan error  // nil unless the list is empty and being waited on
}

type answer struct {
	items []string
	left  int
	err   error
}

func newFeed(t *transport, current *term) *feed {
	return &feed{store: t.store, term: current, chunk: t.chunk, unread: current.progress.done, settled: current.progress.done}
}

// ask starts a step if one is due. room is the messages that the destination
// can take; quiet says that no confirm is outstanding.
func (f *feed) ask(ctx context.Context, room int64, quiet bool) {
	if f.answers != nil {
		return
	}
	count, done := f.wanted(room), f.term.progress.done
	if unsettled := done - f.settled; count == 0 && (unsettled == 0 || unsettled < batchItems && !quiet) {
		return
	}
	// The step before this one was answered, so what it set aside need not be named again.
	f.term.progress.aside = slices.DeleteFunc(f.term.progress.aside, func(number int64) bool { return number < f.settled })
	report, first, answers := progress{done, slices.Clone(f.term.progress.aside)}, f.unread, make(chan answer, 1)
	f.settled, f.answers = done, answers
	go func(size int) {
		var a answer
		if count > 0 && size >= largeItem {
			a.items, a.left, a.err = f.store.stepLarge(ctx, f.term.token, report, first, count, size)
		} else {
			a.items, a.left, a.err = f.store.step(ctx, f.term.token, report, first, count)
		}
		answers <- a
	}(f.size)
}

// wanted is how many items to read now, in whole chunks. What a full queue cannot take stays on the list.
func (f *feed) wanted(room int64) int {
	parcels := min(int64(max(batchItems/f.chunk, 1)), max(room, 1)-int64(len(f.waiting)))
	count := parcels * int64(f.chunk)
	if f.awake != nil || count <= 0 || f.held >= heldBytes || f.unread-f.term.progress.done+count > maxInFlight {
		return 0
	}
	return int(count)
}

func (f *feed) receive(ctx context.Context, a answer) error {
	f.answers = nil
	if a.err != nil {
		return a.err
	}
	before := f.held
	for items := range slices.Chunk(a.items, f.chunk) {
		p := newParcel(f.unread, items)
		f.waiting = append(f.waiting, p)
		f.unread += int64(len(items))
		f.held += len(p.body) + 1
	}
	if len(a.items) > 0 {
		f.size = (f.held - before) / len(a.items)
	}
	if a.left == 0 && f.awake == nil {
		awake := make(chan error, 1)
		f.awake = awake
		go func() { awake <- f.store.await(ctx, idleWait) }()
	}
	return nil
}

// advance takes the oldest parcel off those waiting.
func (f *feed) advance() {
	f.waiting[0] = parcel{} // or the array would keep its body in memory
	f.waiting = f.waiting[1:]
}

// finish lets Redis drop the oldest unfinished parcel.
func (f *feed) finish(p parcel) {
	f.term.progress.done = p.first + int64(len(p.ends))
	f.held -= len(p.body) + 1
}
