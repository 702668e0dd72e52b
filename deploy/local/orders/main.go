// Command orders gives the demo something to work on: it sends orders to three
// services, which fail on some of them, so that RabbitMQ dead-letters those to orders.dlq.
// With the argument "payments" it is instead a failing consumer, whose dead letters a rule looks after.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	orders   = 60
	exchange = "orders"
	key      = "order.created"
	dlq      = "orders.dlq"
)

// A service gets every order and rejects each nth.
type service struct {
	queue string
	nth   int
}

var services = []service{{"orders.billing", 2}, {"orders.shipping", 5}, {"orders.email", 12}}

func main() {
	if err := run(os.Getenv("WARRENER_TEST_AMQP_URL")); err != nil {
		log.Fatal(err)
	}
}

func run(url string) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	if len(os.Args) > 1 && os.Args[1] == payments {
		return takePayments(channel)
	}
	if err := errors.Join(declare(channel), declarePayments(channel)); err != nil {
		return err
	}
	for n := 1; n <= orders; n++ {
		err := channel.Publish(exchange, key, false, false, amqp.Publishing{
			ContentType: "application/json", DeliveryMode: amqp.Persistent, MessageId: fmt.Sprint("order-", 1000+n),
			Body: fmt.Appendf(nil, `{"order":%d,"customer":"c-%d","total":%d.90}`, 1000+n, 100+n%7, 10+n*37%200),
		})
		if err != nil {
			return err
		}
	}
	failures := 0
	for _, s := range services {
		if err := s.work(channel); err != nil {
			return err
		}
		failures += orders / s.nth
	}
	return awaitDeadLetters(channel, dlq, failures)
}

func declare(channel *amqp.Channel) error {
	const dlx = "orders.dlx"
	queue := func(name, source string, args amqp.Table) error {
		_, err := channel.QueueDeclare(name, true, false, false, false, args)
		return errors.Join(err, channel.QueueBind(name, "order.*", source, false, nil))
	}
	err := errors.Join(
		channel.ExchangeDeclare(exchange, amqp.ExchangeTopic, true, false, false, false, nil),
		channel.ExchangeDeclare(dlx, amqp.ExchangeTopic, true, false, false, false, nil),
		queue(dlq, dlx, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}))
	for _, s := range services {
		err = errors.Join(err, queue(s.queue, exchange, amqp.Table{"x-dead-letter-exchange": dlx}))
	}
	return err
}

func (s service) work(channel *amqp.Channel) error {
	deliveries, err := channel.Consume(s.queue, s.queue, false, false, false, false, nil)
	if err != nil {
		return err
	}
	for n := 1; n <= orders && err == nil; n++ {
		if delivery := <-deliveries; n%s.nth == 0 {
			err = delivery.Reject(false)
		} else {
			err = delivery.Ack(false)
		}
	}
	return errors.Join(err, channel.Cancel(s.queue, false))
}

func awaitDeadLetters(channel *amqp.Channel, name string, want int) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if queue, err := channel.QueueDeclarePassive(name, true, false, false, false, nil); err != nil || queue.Messages == want {
			return err
		}
	}
	return fmt.Errorf("%s did not get its %d dead letters", name, want)
}
