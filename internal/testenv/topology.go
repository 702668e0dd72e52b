package testenv

import (
	"maps"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Queue declares a new durable queue, fills it with persistent messages and returns its name.
func (e *Env) Queue(bodies ...string) string {
	e.t.Helper()
	return e.QueueWith(nil, bodies...)
}

// QueueWith is Queue with queue arguments.
func (e *Env) QueueWith(args amqp.Table, bodies ...string) string {
	e.t.Helper()
	name := e.Name("queue")
	e.Declare(name, args)
	if len(bodies) > 0 {
		e.Publish("", name, Messages(bodies...)...)
	}
	return name
}

// Declare declares a durable queue of e.QueueType, unless args has an x-queue-type.
func (e *Env) Declare(name string, args amqp.Table) {
	e.t.Helper()
	all := amqp.Table{amqp.QueueTypeArg: e.QueueType}
	maps.Copy(all, args)
	var err error
	poll(func() bool {
		channel := e.Channel()
		defer channel.Close()
		_, err = channel.QueueDeclare(name, true, false, false, false, all)
		// An overloaded broker can give up on starting a quorum queue.
		return err == nil || !strings.Contains(err.Error(), "cluster_not_formed")
	})
	must(e.t, err, "declare "+name)
}

// Exchange declares a new durable exchange and returns its name.
func (e *Env) Exchange(kind string, args amqp.Table) string {
	e.t.Helper()
	name := e.Name("exchange")
	channel := e.Channel()
	defer channel.Close()
	must(e.t, channel.ExchangeDeclare(name, kind, true, false, false, false, args), "declare "+name)
	return name
}

// Bind binds a queue to an exchange.
func (e *Env) Bind(queue, exchange, key string, args amqp.Table) {
	e.t.Helper()
	channel := e.Channel()
	defer channel.Close()
	must(e.t, channel.QueueBind(queue, key, exchange, false, args), "bind "+queue)
}

// DeadLetterRoute names the way a message takes: Exchange, with Key, to Work; rejected there, DLX to DLQ.
type DeadLetterRoute struct {
	Exchange, Key, Work, DLX, DLQ string
}

// DeadLetters builds a DeadLetterRoute of direct exchanges and rejects the messages down it.
// It returns once they are all in the DLQ.
func (e *Env) DeadLetters(messages ...amqp.Publishing) DeadLetterRoute {
	e.t.Helper()
	route := DeadLetterRoute{
		Exchange: e.Exchange(amqp.ExchangeDirect, nil), DLX: e.Exchange(amqp.ExchangeDirect, nil),
		Key: "order.created", Work: e.Name("work"), DLQ: e.Name("dlq"),
	}
	e.Declare(route.Work, amqp.Table{"x-dead-letter-exchange": route.DLX})
	e.Declare(route.DLQ, nil)
	e.Bind(route.Work, route.Exchange, route.Key, nil)
	e.Bind(route.DLQ, route.DLX, route.Key, nil)
	e.Publish(route.Exchange, route.Key, messages...)
	e.Reject(route.Work, len(messages))
	e.WaitDepth(route.DLQ, len(messages))
	return route
}
