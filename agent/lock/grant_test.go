package lock

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestAnEndlessRunOfCommandsLetsAnotherProcessIn(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	script, person := replica(t, env, env.AMQPURL, testenv.Patience), replica(t, env, env.AMQPURL, testenv.Patience)
	var inside sync.Mutex
	use := func(locks *Locks) {
		_, unlock, err := locks.Lock(t.Context(), env.Vhost, "orders")
		if err != nil {
			t.Error(err)
			return
		}
		defer unlock()
		if !inside.TryLock() {
			t.Error("two operations hold one queue")
			return
		}
		time.Sleep(time.Millisecond)
		inside.Unlock()
	}
	use(script)
	served := make(chan struct{})
	var commands sync.WaitGroup
	for range 3 { // One of them always waits for the next turn.
		commands.Go(func() {
			for !t.Failed() {
				select {
				case <-served:
					return
				default:
					use(script)
				}
			}
		})
	}
	use(person)
	close(served)
	commands.Wait()
}

func TestALockThatIsPassedOnKeepsOthersOutUntilItsConnectionEnds(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	owner, other := replica(t, env, proxy.URL, testenv.Patience), replica(t, env, env.AMQPURL, time.Millisecond)
	_, unlockFirst := mustLock(t, owner, env.Vhost, "orders")
	time.AfterFunc(10*linger, unlockFirst)
	held, unlock := mustLock(t, owner, env.Vhost, "orders")
	defer unlock()

	if _, _, err := other.Lock(t.Context(), env.Vhost, "orders"); !errors.Is(err, protocol.CodeQueueBusy) || held.Err() != nil {
		t.Errorf("another process gets %v, and the heir %v", err, held.Err())
	}
	proxy.CutAll()
	testenv.Eventually(t, "the heir to learn of the cut", func() bool { return held.Err() != nil })
}
