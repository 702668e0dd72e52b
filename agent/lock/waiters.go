package lock

import (
	"context"
	"sync"
	"time"
)

// waiters makes the operations of one process take turns at each lock, in order of arrival.
// The broker cannot do that: it lets a connection declare its own exclusive queue twice.
type waiters struct {
	mutex  sync.Mutex
	byLock map[string]*turns
}

type turns struct {
	taken   chan struct{}  // full during a turn
	offered chan *grant    // passes the turn on together with the broker's lock
	users   map[*user]bool // the one whose turn it is, and those who wait
}

type user struct {
	giveWay func() // nil for a person's command
}

// turn is one user's time with a lock. It is ended or passed on, once.
type turn struct {
	*turns
	leave func()
	// inherited is the broker's lock, if the turn before has passed it on.
	inherited *grant
}

// awaitTurn waits for the users who came earlier. With inherits, it also accepts the broker's lock from the last of them.
func (w *waiters) awaitTurn(ctx context.Context, lock string, inherits bool) (*turn, error) {
	self := &user{giveWayOf(ctx)}
	t := &turn{turns: w.join(lock, self), leave: func() { w.leave(lock, self) }}
	var offered <-chan *grant
	if inherits {
		offered = t.offered
	}
	select {
	case t.taken <- struct{}{}:
	case t.inherited = <-offered:
	case <-ctx.Done():
		t.leave()
		return nil, context.Cause(ctx)
	}
	return t, nil
}

func (t *turn) end() {
	<-t.taken
	t.leave()
}

// passOn reports whether another user has taken the turn and the lock within that time.
func (t *turn) passOn(lock *grant, within time.Duration) bool {
	select {
	case t.offered <- lock:
		t.leave()
		return true
	case <-time.After(within):
		return false
	}
}

// join adds a user to those of a lock. A person ends all background work that has it or waits for it.
func (w *waiters) join(lock string, self *user) *turns {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.byLock == nil {
		w.byLock = map[string]*turns{}
	}
	if w.byLock[lock] == nil {
		w.byLock[lock] = &turns{taken: make(chan struct{}, 1), offered: make(chan *grant), users: map[*user]bool{}}
	}
	joined := w.byLock[lock]
	for other := range joined.users {
		if self.giveWay == nil && other.giveWay != nil {
			other.giveWay()
		}
	}
	joined.users[self] = true
	return joined
}

func (w *waiters) leave(lock string, self *user) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	delete(w.byLock[lock].users, self)
	if len(w.byLock[lock].users) == 0 {
		delete(w.byLock, lock)
	}
}
