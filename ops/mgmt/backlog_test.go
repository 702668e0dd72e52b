package mgmt_test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
)

func TestBacklogsBytesCoverItsCountWhileTheQueueGrows(t *testing.T) {
	t.Parallel()
	const size = 100
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		client := connect(t, mgmt.Settings{ManagementURL: env.ManagementURL})
		queues := map[uint8]string{amqp.Transient: env.Queue(), amqp.Persistent: env.Queue()}
		testenv.Eventually(t, "the statistics of both queues to count messages", func() bool {
			counted := true
			for mode, queue := range queues {
				env.Publish("", queue, amqp.Publishing{DeliveryMode: mode, Body: make([]byte, size)})
				backlog, err := client.Backlog(t.Context(), env.Vhost, queue)
				if err != nil || backlog.ReadyBytes < int64(size*backlog.Ready) {
					t.Fatalf("delivery mode %d: got %+v, %v", mode, backlog, err)
				}
				counted = counted && backlog.Ready > 1
			}
			time.Sleep(100 * time.Millisecond)
			return counted
		})
	})
}
