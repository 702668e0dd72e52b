package agent_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/bulk"
	"github.com/warrener/warrener/protocol"
)

func TestLargeRepliesTakeTurnsAndSmallOnesPass(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	a, err := agent.New(agenttest.Config(t, env), slog.New(slog.DiscardHandler))
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { a.Run(ctx) })
	testenv.Eventually(t, "readiness", a.Ready)
	c := newCaller(t, env.AMQPURL, "")
	large, exchange := env.Queue(), env.Exchange("fanout", nil)
	env.Fill(large, 1, 2*bulk.Small)
	for _, key := range []string{"a", "b", "c"} {
		env.Bind(large, exchange, key, amqp.Table{"padding": string(make([]byte, bulk.Small/16))}) // JSON has six bytes for each
	}
	commands := [][3]string{
		{"messages.list", large, `{"max_body":1000000}`}, {"bindings.list", exchange, ""},
		{"GET", "/exchanges/" + env.Vhost + "/" + exchange + "/bindings/source", ""},
	}

	release := a.FillLargeReplies(ctx, protocol.MessagesList.Spec)
	var waiting []string
	for _, command := range commands {
		waiting = append(waiting, c.send(command[0], command[1], command[2]))
	}
	c.call("messages.list", env.Queue("small"), "").want("200")
	c.call("jobs.list", "", `{"limit":1000}`).want("200")
	for _, id := range waiting {
		c.final(id).want("overloaded")
	}
	release()

	for range 2 { // more than there are places, so each must have been given back
		for _, command := range commands {
			c.call(command[0], command[1], command[2]).want("200")
		}
	}
	env.WaitDepth(large, 1)
}
