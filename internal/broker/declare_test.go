package broker

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestANewQuorumQueueKeepsItsMessagesIfTheNodeIsKilledAtOnce(t *testing.T) {
	t.Parallel()
	node := testenv.StartBroker(t)
	env := node.Env(t)
	if err := DeclareSafe(env.Channel(), protocol.DefaultNames, "new", amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}); err != nil {
		t.Fatal(err)
	}
	env.Publish("", "new", testenv.Messages("a", "b")...)
	node.Kill()
	node.Restart()
	env.WaitDepth("new", 2)
}
