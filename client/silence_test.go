package client_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

const names = protocol.DefaultNames

// puppet is an agent that does only what the test makes it do.
type puppet struct {
	t       *testing.T
	channel *amqp.Channel
}

func declareTopology(t *testing.T, env *testenv.Env) puppet {
	p := puppet{t, env.Channel()}
	if err := p.channel.ExchangeDeclare(names.Control(), "topic", true, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	env.Declare(names.Commands(), amqp.Table{"x-queue-type": testenv.Quorum})
	env.Bind(names.Commands(), names.Control(), "#", nil)
	return p
}

// serve answers pings, and hands every other command to handle.
func (p puppet) serve(handle func(amqp.Delivery)) {
	commands, err := p.channel.Consume(names.Commands(), "puppet", true, false, false, false, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	go func() {
		for command := range commands {
			if command.Type == protocol.Ping.Name {
				p.reply(command, protocol.StatusOK, `{}`)
			} else {
				handle(command)
			}
		}
	}()
}

func (p puppet) reply(command amqp.Delivery, status int, body string) {
	// A reply that is lost shows in the call's result.
	_ = p.channel.Publish("", command.ReplyTo, false, false, amqp.Publishing{
		Type: strconv.Itoa(status), CorrelationId: command.CorrelationId, Body: []byte(body),
	})
}

func purge(t *testing.T, c *client.Client) (protocol.Counts, error) {
	return client.Call(t.Context(), c, protocol.MessagesDelete, "orders", protocol.DeleteRequest{Selection: everything})
}

func TestWithoutAnAgentNoCommandIsLeftToRunLater(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	user := env.NewUser("", "^$", `^warrener\.control$`, "^$")
	// With this timeout, only an answer that does not wait for it ends the test.
	c := dial(t, client.Config{URL: user.AMQPURL, Timeout: time.Hour})

	_, err := purge(t, c)
	wantCode(t, err, client.CodeNoAgent)

	declareTopology(t, env)
	_, err = purge(t, c)
	wantCode(t, err, client.CodeNoAgent)
	for _, left := range env.Drain(names.Commands()) {
		if left.Type != protocol.Ping.Name {
			t.Errorf("%s was left in the queue", left.Type)
		}
	}
}

func TestAFrozenAgentIsNotSentAChange(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	commands, err := declareTopology(t, env).channel.Consume(names.Commands(), "", true, false, false, false, nil)
	if err != nil {
		t.Fatal(err)
	}

	_, err = purge(t, dial(t, client.Config{URL: env.AMQPURL, Timeout: 2 * time.Second}))

	wantCode(t, err, client.CodeNoAgent)
	env.Publish(names.Control(), "", amqp.Publishing{Type: "end"})
	for command := <-commands; command.Type != "end"; command = <-commands {
		if command.Type != protocol.Ping.Name {
			t.Errorf("the frozen agent got %s", command.Type)
		}
	}
}

func TestAnAgentThatDiesIsNoticedAndItsJobNamed(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agent := declareTopology(t, env)
	const timeout = 8 * time.Second
	agent.serve(func(command amqp.Delivery) {
		if expiry, _ := strconv.Atoi(command.Expiration); expiry == 0 || time.Duration(expiry)*time.Millisecond >= timeout {
			t.Errorf("the command expires after %q ms, so it could run after the call gave up", command.Expiration)
		}
		if !strings.Contains(string(command.Body), `"progress":true`) {
			t.Errorf("the command asks for no progress: %s", command.Body)
		}
		agent.reply(command, protocol.StatusProgress, `{"job":"j1"}`)
		_ = agent.channel.Close()
	})

	_, err := purge(t, dial(t, client.Config{URL: env.AMQPURL, Timeout: timeout}))

	wantCode(t, err, client.CodeNoReply)
	if known := protocol.AsError(err); !strings.Contains(known.Message, "stopped") || !strings.Contains(known.Hint, "jobs get j1") {
		t.Errorf("got %+v", known)
	}
}

func TestPagesWaitInAShortQueueWhileTheReaderIsBusy(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agent := declareTopology(t, env)
	if err := agent.channel.Confirm(false); err != nil {
		t.Fatal(err)
	}
	refused := make(chan int)
	agent.serve(func(command amqp.Delivery) {
		page := amqp.Publishing{Type: "206", CorrelationId: command.CorrelationId, Body: []byte(`{"messages":[]}`)}
		sent := 0
		for ; sent < 100; sent++ {
			if confirm, err := agent.channel.PublishWithDeferredConfirm("", command.ReplyTo, false, false, page); err != nil || !confirm.Wait() {
				break
			}
		}
		refused <- sent
	})

	_, err := client.Call(t.Context(), dial(t, client.Config{URL: env.AMQPURL}), protocol.MessagesExport, "orders", protocol.ScanRequest{},
		client.OnPage(func(protocol.Page) error {
			if sent := <-refused; sent > 10 {
				t.Errorf("the broker took %d pages while the first was being read", sent)
			}
			return protocol.Errorf("disk_full", "no room")
		}))

	wantCode(t, err, "disk_full")
}
