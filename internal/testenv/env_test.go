package testenv_test

import (
	"strconv"
	"testing"

	"github.com/warrener/warrener/internal/testenv"
)

func TestDrainTakesEveryMessageInOrderAndForGood(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		const n = 2100 // more than Drain and Fill have in flight
		queue := env.Queue()
		env.Fill(queue, n, 32)

		drained := env.Drain(queue)

		if len(drained) != n {
			t.Fatalf("drained %d messages, want %d", len(drained), n)
		}
		for i, delivery := range drained {
			if delivery.MessageId != strconv.Itoa(i) || len(delivery.Body) != 32 {
				t.Fatalf("message %d is %s: %q", i, delivery.MessageId, delivery.Body)
			}
		}
		env.Publish("", queue, testenv.Messages("only")...)
		env.WantBodies(queue, "only")
	})
}

func TestDeadLettersCarryTheBrokersOwnHistory(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		route := env.DeadLetters(testenv.Messages("a", "b")...)

		dead := env.Drain(route.DLQ)

		if len(dead) != 2 || string(dead[0].Body) != "a" || dead[0].Headers["x-first-death-queue"] != route.Work {
			t.Errorf("dead letters: %+v", dead)
		}
		env.WantBodies(route.Work)
	})
}
