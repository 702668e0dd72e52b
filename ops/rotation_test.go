package ops

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

func TestLimitThatCannotBeReadIsTakenToBeZero(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	dialer, _ := broker.Settings{AmqpURL: r.AMQPURL}.Dialer()
	// Without the policymaker tag, policies are hidden.
	settings := mgmt.Settings{ManagementURL: r.NewUser("management", ".*", ".*", ".*").ManagementURL, ManagementTimeout: testenv.Patience}
	management, err := mgmt.New(settings, dialer)
	if err != nil {
		t.Fatal(err)
	}
	defer management.Close()
	r.messages.config.Management = management
	queue := r.Queue("a")
	r.Policy("limit", ".*", map[string]any{"delivery-limit": 1})

	for range 4 {
		r.summary(queue, protocol.Run{}).want(0, 1)
	}

	r.WantBodies(queue, "a")
}

func TestRotationReachesNoOtherQueueAndNeedsNoOtherUser(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	agent := newRig(t, r.Env, r.NewUser("", ".*", ".*", ".*").AMQPURL)
	queue, sibling := r.QueueWith(amqp.Table{"x-delivery-limit": 1}), r.Queue()
	r.Publish("", queue, amqp.Publishing{UserId: r.User, Headers: amqp.Table{"CC": []any{sibling}}})

	if before, after := agent.list(queue, 1)[0], agent.list(queue, 1)[0]; before.Checksum != after.Checksum {
		t.Errorf("%+v became %+v", before, after)
	}

	r.WantBodies(sibling, "")
}

func TestRotatedMessageIsNotDroppedAsACycle(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	work, waiting := r.Name("work"), r.Name("waiting")
	r.Declare(work, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": waiting})
	r.Declare(waiting, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": work, "x-delivery-limit": 1})
	r.Publish("", work, amqp.Publishing{Expiration: "1", Body: []byte("a")})
	r.WaitDepth(waiting, 1)

	r.list(waiting, 1)
	r.Policy("short", "^waiting", map[string]any{"max-length": 1})
	testenv.Eventually(t, "it to be pushed out of the queue", func() bool {
		r.Publish("", waiting, amqp.Publishing{})
		return r.Depth(work) > 0
	})

	if first := r.Drain(work)[0]; string(first.Body) != "a" {
		t.Errorf("the first to arrive was %q", first.Body)
	}
}
