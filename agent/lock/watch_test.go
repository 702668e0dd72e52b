package lock

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestALoginThatMayOnlyReadCannotLockAndWaitsForWhoeverHas(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue()
	readerURL := env.NewUser("management", "", "", "^queue").AMQPURL
	impatient, patient := replica(t, env, readerURL, time.Second), replica(t, env, readerURL, testenv.Patience)
	_, unlock := mustLock(t, replica(t, env, env.AMQPURL, testenv.Patience), env.Vhost, queue)

	if _, _, err := impatient.LockSource(t.Context(), env.Vhost, queue); !errors.Is(err, protocol.CodeForbidden) {
		t.Errorf("locking: %v", err)
	}
	if _, _, err := impatient.Watch(t.Context(), env.Vhost, queue); !errors.Is(err, protocol.CodeQueueBusy) {
		t.Errorf("watching a locked queue: %v", err)
	}
	unlock()
	_, finish, err := patient.Watch(t.Context(), env.Vhost, queue)
	if err != nil || finish() != nil {
		t.Errorf("watching a free queue: %v", err)
	}
}

func TestALookWithoutALockGivesWayAndIsToldSo(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue()
	reader := replica(t, env, env.NewUser("management", "", "", ".*").AMQPURL, testenv.Patience)
	held, finish, err := reader.Watch(t.Context(), env.Vhost, queue)
	if err != nil {
		t.Fatal(err)
	}

	_, unlock := mustLock(t, replica(t, env, env.AMQPURL, testenv.Patience), env.Vhost, queue)
	defer unlock()

	testenv.Eventually(t, "the look to give way", func() bool { return errors.Is(context.Cause(held), protocol.CodeQueueBusy) })
	if err := finish(); !errors.Is(err, protocol.CodeQueueBusy) {
		t.Errorf("the look ended with %v", err)
	}
}

func TestAnOperationStartsOnceALookHasPutItsMessagesBack(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		queue, look := env.Queue("a", "b", "c"), env.Channel()
		if _, err := look.Consume(queue, "", false, false, false, false, nil); err != nil {
			t.Fatal(err)
		}
		env.WaitDepth(queue, 0)
		locks := replica(t, env, env.AMQPURL, testenv.Patience)
		locks.awaitOtherLook(t.Context(), env.Vhost, queue, time.Millisecond) // A consumer that stays holds up nobody for long.
		time.AfterFunc(noticeTime/2, func() { _ = look.Close() })

		locks.awaitOtherLook(t.Context(), env.Vhost, queue, testenv.Patience)

		state, err := env.Channel().QueueDeclarePassive(queue, false, false, false, false, nil)
		if err != nil || state.Messages != 3 {
			t.Errorf("the operation would find %d of 3 messages (%v)", state.Messages, err)
		}
	})
}
