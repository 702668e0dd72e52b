package main

import (
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The rule in config.yaml looks after these queues.
const (
	payments       = "payments"
	paymentsDLQ    = "payments.dlq"
	paymentsParked = "payments.parked"
	ruleRetries    = 2
)

func declarePayments(channel *amqp.Channel) (err error) {
	for name, args := range map[string]amqp.Table{
		payments: {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": paymentsDLQ}, paymentsDLQ: nil, paymentsParked: nil,
	} {
		_, refusal := channel.QueueDeclare(name, true, false, false, false, args)
		err = errors.Join(err, refusal)
	}
	return err
}

// takePayments is a consumer that fails once on one payment and every time on another. It never retries by itself.
func takePayments(channel *amqp.Channel) error {
	const passing, lasting = "payment-1", "payment-2"
	for _, id := range []string{passing, lasting} {
		if err := channel.Publish("", payments, false, false, amqp.Publishing{MessageId: id, Body: []byte(id)}); err != nil {
			return err
		}
	}
	deliveries, err := channel.Consume(payments, "", false, false, false, false, nil)
	attempts, giveUp := map[string]int{}, time.After(time.Minute)
	for err == nil && (attempts[passing] < 2 || attempts[lasting] <= ruleRetries) {
		select {
		case <-giveUp:
			return errors.New("the rule did not retry the payments")
		case payment := <-deliveries:
			id := payment.MessageId
			attempts[id]++
			fmt.Printf("%s  %s, attempt %d: ", time.Now().Format(time.TimeOnly), id, attempts[id])
			switch {
			case id == lasting:
				fmt.Println("no such account")
				err = payment.Reject(false)
			case attempts[id] == 1:
				fmt.Println("the bank timed out")
				err = payment.Reject(false)
			default:
				fmt.Println("paid")
				err = payment.Ack(false)
			}
		}
	}
	if err != nil {
		return err
	}
	return awaitDeadLetters(channel, paymentsParked, 1)
}
