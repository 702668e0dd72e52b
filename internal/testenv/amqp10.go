package testenv

import (
	"context"
	"net/url"
	"strconv"
	"time"

	goamqp "github.com/Azure/go-amqp"
)

// AMQP10Message is a message with that number in its id and body, and with parts that only AMQP 1.0 has.
// Over 0-9-1, nothing in it shows where it came from.
func AMQP10Message(number int) *goamqp.Message {
	id := strconv.Itoa(number)
	return &goamqp.Message{
		Header: &goamqp.MessageHeader{Durable: true, Priority: 4},
		Properties: &goamqp.MessageProperties{
			MessageID: id, CorrelationID: uint64(1<<63 + uint64(number)), Subject: new("subject " + id), To: new("/somewhere"),
			GroupID: new("group"), GroupSequence: new(uint32(number)), ReplyToGroupID: new("replies"),
			CreationTime: new(time.UnixMilli(1_700_000_000_123)), AbsoluteExpiryTime: new(time.UnixMilli(4_000_000_000_456)),
		},
		ApplicationProperties: map[string]any{"x-tenant": "acme", "attempt": int32(2), "big": uint64(1 << 63)},
		Data:                  [][]byte{[]byte(`{"n":`), []byte(id + "}")},
		Footer:                goamqp.Annotations{"x-digest": "sum " + id},
	}
}

// AMQP10 opens a session of an application's own, which lasts until end is called. It needs RabbitMQ 4.
func (e *Env) AMQP10() (session *goamqp.Session, end func()) {
	e.t.Helper()
	address := parseURL(e.t, e.AMQPURL)
	password, _ := address.User.Password()
	conn, err := goamqp.Dial(e.t.Context(), "amqp://"+address.Host, &goamqp.ConnOptions{
		HostName: "vhost:" + e.Vhost, SASLType: goamqp.SASLTypePlain(address.User.Username(), password),
	})
	must(e.t, err, "connect over AMQP 1.0")
	session, err = conn.NewSession(e.t.Context(), nil)
	must(e.t, err, "begin a session")
	return session, func() { _ = conn.Close() }
}

// PublishAMQP10 returns once the queue has the messages, and their publisher has gone.
func (e *Env) PublishAMQP10(queue string, messages ...*goamqp.Message) {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.t.Context(), Patience)
	defer cancel()
	session, end := e.AMQP10()
	defer end()
	sender, err := session.NewSender(ctx, "/queues/"+url.PathEscape(queue), nil)
	must(e.t, err, "attach a sender")
	receipts := make([]goamqp.SendReceipt, len(messages))
	for i, m := range messages {
		receipts[i], err = sender.SendWithReceipt(ctx, m, nil)
		must(e.t, err, "send")
	}
	for _, receipt := range receipts {
		state, err := receipt.Wait(ctx)
		must(e.t, err, "await an outcome")
		if _, accepted := state.(*goamqp.StateAccepted); !accepted {
			e.t.Fatalf("a message for %s was %T", queue, state)
		}
	}
}

// TakeAMQP10 removes the first n messages from a queue and returns them. With reject they are dead-lettered.
func (e *Env) TakeAMQP10(queue string, n int, reject bool) []*goamqp.Message {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.t.Context(), Patience)
	defer cancel()
	session, end := e.AMQP10()
	defer end()
	receiver, err := session.NewReceiver(ctx, "/queues/"+url.PathEscape(queue), &goamqp.ReceiverOptions{Credit: -1})
	must(e.t, err, "attach a receiver")
	must(e.t, receiver.IssueCredit(uint32(n)), "give credit")
	messages := make([]*goamqp.Message, n)
	for i := range messages {
		messages[i], err = receiver.Receive(ctx, nil)
		must(e.t, err, "receive")
		if reject {
			err = receiver.RejectMessage(ctx, messages[i], nil)
		} else {
			err = receiver.AcceptMessage(ctx, messages[i])
		}
		must(e.t, err, "settle")
	}
	must(e.t, receiver.Close(ctx), "detach")
	return messages
}
