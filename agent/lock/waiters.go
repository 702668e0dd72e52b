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
	taken chan struct{} // full during a turn
	users int           // the one whose turn it is, and those who wait
}

func (w *waiters) awaitTurn(ctx context.Context, lock string) (endTurn func(), err error) {
	joined := w.join(lock)
	select {
	case joined.taken <- struct{}{}:
		return func() {
			<-joined.taken
			w.leave(lock)
		}, nil
	case <-ctx.Done():
		w.leave(lock)
		return nil, context.Cause(ctx)
	}
}

func (w *waiters) join(lock string) *turns {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.byLock == nil {
		w.byLock = map[string]*turns{}
	}
	if w.byLock[lock] == nil {
		w.byLock[lock] = &turns{taken: make(chan struct{}, 1)}
	}
	w.byLock[lock].users++
	return w.byLock[lock]
}

func (w *waiters) leave(lock string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.byLock[lock].users--
	if w.byLock[lock].users == 0 {
		delete(w.byLock, lock)
	}
}
