package lock

import (
	"context"
	"sync"
)

// waiters makes the operations of one process take turns at each lock, in order of arrival.
// The broker cannot do that: it lets a connection declare its own exclusive queue twice.
type waiters struct {
	mutex  sync.Mutex
	byLock map[string]*turns
}

type turns struct {
	taken chan struct{}  // full during a turn
	users map[*user]bool // the one whose turn it is, and those who wait
}

type user struct {
	giveWay func() // nil for a person's command
}

func (w *waiters) awaitTurn(ctx context.Context, lock string) (endTurn func(), err error) {
	self := &user{giveWayOf(ctx)}
	joined := w.join(lock, self)
	select {
	case joined.taken <- struct{}{}:
		return func() {
			<-joined.taken
			w.leave(lock, self)
		}, nil
	case <-ctx.Done():
		w.leave(lock, self)
		return nil, context.Cause(ctx)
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
		w.byLock[lock] = &turns{taken: make(chan struct{}, 1), users: map[*user]bool{}}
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
