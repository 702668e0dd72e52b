package testenv

import (
	"bytes"
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Messages makes a persistent message of each body.
func Messages(bodies ...string) []amqp.Publishing {
	messages := make([]amqp.Publishing, len(bodies))
	for i, body := range bodies {
		messages[i] = amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
	}
	return messages
}

// Publish sends the messages as they are and waits until the broker has confirmed each.
func (e *Env) Publish(exchange, key string, messages ...amqp.Publishing) {
	e.t.Helper()
	e.publish(exchange, key, len(messages), func(i int) amqp.Publishing { return messages[i] })
}

// Fill adds n persistent messages, numbered from 0. The number is the message ID, and the
// body is the JSON {"n":NUMBER}, padded with spaces to size bytes.
func (e *Env) Fill(queue string, n, size int) {
	e.t.Helper()
	padding := bytes.Repeat([]byte(" "), size)
	e.publish("", queue, n, func(i int) amqp.Publishing {
		body := fmt.Appendf(make([]byte, 0, size), `{"n":%d}`, i)
		return amqp.Publishing{
			DeliveryMode: amqp.Persistent, MessageId: fmt.Sprint(i), ContentType: "application/json",
			Body: append(body, padding[min(len(body), size):]...),
		}
	})
}

func (e *Env) publish(exchange, key string, n int, message func(i int) amqp.Publishing) {
	e.t.Helper()
	const window = 2000
	channel := e.Channel()
	defer channel.Close()
	must(e.t, channel.Confirm(false), "turn confirms on")
	confirms := make([]*amqp.DeferredConfirmation, window)
	for i := range n + window {
		if i >= window {
			ctx, cancel := context.WithTimeout(context.Background(), Patience)
			acked, err := confirms[i%window].WaitContext(ctx)
			cancel()
			if !acked {
				e.t.Fatalf("message %d to exchange %q, key %q was not confirmed (%v)", i-window, exchange, key, err)
			}
		}
		if i < n {
			var err error
			confirms[i%window], err = channel.PublishWithDeferredConfirm(exchange, key, false, false, message(i))
			must(e.t, err, "publish")
		}
	}
}
