package amqpserver_test

import (
	"strings"
	"testing"

	goamqp "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestACommandThatRabbitMQCannotConvertIsRefusedAndItsNeighboursAreAnswered(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	if env.Major() < 4 {
		return // AMQP 1.0 is a plugin there, which the tests' broker lacks
	}
	names, first := protocol.DefaultNames, agenttest.Start(t, env)
	user, refusals, answers := first.Client.User(), env.Queue(), env.Queue()
	first.Stop()
	ping := amqp.Publishing{Type: protocol.Ping.Name, UserId: user, ReplyTo: answers}
	env.Publish(names.Control(), "", ping)
	env.PublishAMQP10(names.Commands(), &goamqp.Message{
		Header:                &goamqp.MessageHeader{Durable: true},
		Properties:            &goamqp.MessageProperties{UserID: []byte(user), ReplyTo: &refusals, CorrelationID: "mine"},
		ApplicationProperties: map[string]any{"trace": goamqp.UUID{1}}, Data: [][]byte{[]byte("{}")},
	})
	env.Publish(names.Control(), "", ping)

	second := agenttest.Start(t, env)

	env.WaitDepth(refusals, 1)
	if reply := env.Drain(refusals)[0]; reply.Type != "400" || reply.CorrelationId != "mine" || !strings.Contains(string(reply.Body), "UUID") {
		t.Errorf("the reply to %q is %s %s", reply.CorrelationId, reply.Type, reply.Body)
	}
	testenv.Eventually(t, "both pings are answered", func() bool { return env.Depth(answers) >= 2 })
	testenv.Eventually(t, "the agent to consume again", func() bool {
		_, err := client.Call(t.Context(), second.Client, protocol.Ping, "", protocol.Scope{})
		return err == nil
	})
}
