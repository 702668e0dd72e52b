package lock

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestBackgroundWorkGivesWayToAPersonHoweverLongItTakesToSettle(t *testing.T) {
	t.Parallel()
	// The patience is far shorter than a waiter's pauses, so the lock also lies free for longer than that.
	const patience, settling = 10 * time.Millisecond, 600 * time.Millisecond
	for _, where := range []string{"the same process", "another process"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			env := testenv.New(t)
			agent := replica(t, env, env.AMQPURL, patience)
			person := agent
			if where == "another process" {
				person = replica(t, env, env.AMQPURL, patience)
			}
			work, stop := Background(t.Context())
			defer stop(nil)
			_, unlock, err := agent.Lock(work, env.Vhost, "orders")
			if err != nil {
				t.Fatal(err)
			}
			context.AfterFunc(work, func() { time.AfterFunc(settling, unlock) })
			_, done := mustLock(t, person, env.Vhost, "orders")
			if cause := context.Cause(work); !GaveWay(cause) {
				t.Errorf("the work ended with %v", cause)
			}

			// Background work never makes a person give way, nor fails with queue_busy itself.
			work, stop = Background(t.Context())
			defer stop(nil)
			if _, _, err := agent.Lock(work, env.Vhost, "orders"); !GaveWay(err) {
				t.Errorf("while the person has the queue, background work gets %v", err)
			}
			if _, _, err := agent.Lock(t.Context(), env.Vhost, "orders"); !errors.Is(err, protocol.CodeQueueBusy) {
				t.Errorf("while the person has the queue, another gets %v", err)
			}
			done()
			testenv.Eventually(t, "background work to get the queue back", func() bool {
				_, unlock, err = agent.Lock(work, env.Vhost, "orders")
				return err == nil
			})
			unlock()
		})
	}
}

func TestBackgroundWorkLeavesAQueueToALookThatHasNoLock(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue, locks := env.Queue("a"), replica(t, env, env.AMQPURL, Patience)
	if _, err := env.Channel().Consume(queue, broker.ConsumerTag, false, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	work, stop := Background(t.Context())
	defer stop(nil)
	if _, _, err := locks.LockSource(work, env.Vhost, queue); !GaveWay(err) {
		t.Errorf("background work gets %v", err)
	}
}
