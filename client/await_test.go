package client

import (
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

func TestProgressKeepsACallAlivePastItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replies := make(chan amqp.Delivery)
		call := &pending{
			Command:   &Command{Method: protocol.MessagesDelete.Spec, Codec: protocol.JSON},
			transport: &amqpTransport{}, channel: &callChannel{replyTo: directReplyTo, replies: replies}, patience: 2 * time.Second,
		}
		go func() {
			for end := time.Now().Add(3 * call.patience); time.Now().Before(end); time.Sleep(watchEvery / 4) {
				replies <- amqp.Delivery{Type: "102", Body: []byte(`{"job":"j1"}`)}
			}
			replies <- amqp.Delivery{Type: "200"}
		}()

		if reply, err := call.await(t.Context()); err != nil || reply.Status != protocol.StatusOK {
			t.Errorf("got %+v, %v", reply, err)
		}
	})
}
