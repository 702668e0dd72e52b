package broker

import (
	"net/url"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

func TestLostLeaderIsNotTakenForAnUnreadableMessage(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	// RabbitMQ 4.2.5 gives these reasons for a UUID property from AMQP 1.0, and for a get just after the leader's node was killed.
	const crash, noLeader = "INTERNAL_ERROR", "INTERNAL_ERROR - Cannot get a message from queue 'queue 'q' in vhost 'v'': nodedown"
	for _, c := range []struct {
		reason                 string
		cancelling, unreadable bool
	}{{crash, false, true}, {noLeader, false, false}, {crash, true, false}} {
		proxy := testenv.NewProxy(t, env.AMQPURL)
		conn := connect(t, proxy.URL)
		channel := openChannel(t, conn)
		succeed(t, channel.Cancel("answered", false))
		succeed(t, channel.Cancel("needs no answer", true))
		var cancelling sync.WaitGroup
		if c.cancelling {
			proxy.StallAll()
			cancelling.Go(func() { _ = channel.Cancel("unanswered", false) })
			testenv.Eventually(t, "the cancel to be written", func() bool { return conn.socket.cancels.Load() > 0 })
		}
		conn.Abort()
		<-conn.Done()
		cancelling.Wait()

		conn.cause = &amqp.Error{Code: amqp.InternalError, Reason: c.reason, Server: true}

		if conn.Unreadable() != c.unreadable {
			t.Errorf("%+v: unreadable is %v", c, !c.unreadable)
		}
	}
}

func TestAPortThatDoesNotSpeakAMQPIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	api, err := url.Parse(testenv.New(t).ManagementURL)
	if err != nil {
		t.Fatal(err)
	}
	dialer, err := Settings{AmqpURL: "amqp://" + api.Host}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := dialer.Dial(t.Context(), "", "test"); err == nil || !strings.Contains(err.Error(), "did not answer in AMQP") {
		t.Errorf("got %v", err)
	}
}
