package mgmt_test

import (
	"testing"
	"time"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
)

func TestBacklogDescribesAGrowingQueueOnlyWithTheBytesOfItsCount(t *testing.T) {
	t.Parallel()
	const size = 100
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		client, queue := connect(t, mgmt.Settings{ManagementURL: env.ManagementURL}), env.Queue()
		testenv.Eventually(t, "the statistics to describe some messages", func() bool {
			env.Fill(queue, 1, size)
			time.Sleep(100 * time.Millisecond)
			backlog, err := client.Backlog(t.Context(), env.Vhost, queue)
			described := backlog.Describes(backlog.Ready)
			if err != nil || described && backlog.ReadyBytes < int64(size*backlog.Ready) {
				t.Fatalf("got %+v, %v", backlog, err)
			}
			return described && backlog.Ready > 0
		})
	})
}
