package console_test

import (
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

func TestAGroupOffersOnlyStepsThatWork(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	env.Declare("log", amqp.Table{"x-queue-type": "stream"})
	env.Publish("", "log", failedIn(env.Queue(), "timeout", "a"))
	env.WaitStream("log", 1)
	orphans := env.Queue()
	env.Publish("", orphans, amqp.Publishing{Headers: amqp.Table{"rbs2-source-queue": "gone"}})

	for queue, want := range map[string][]string{
		env.Queue("no origin"): {"Move", "Delete"}, orphans: {"Requeue to…", "Move", "Delete"}, "log": {"Replay"},
	} {
		if got := texts(v.get(v.queuePath(queue)).Find(".group .links a")); !slices.Equal(got, want) {
			t.Errorf("%s offers %q, want %q", queue, got, want)
		}
	}
}
