package cli

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestASummarySuggestsNoRequeueThatCannotWork(t *testing.T) {
	u := newUser(t)
	queue := u.Queue("no origin")
	u.Publish("", queue, amqp.Publishing{Headers: amqp.Table{"x-exception-message": "no stock"}})

	shown := u.run(exitOK, "summary", queue).says("no stock", "no queue is recorded", "warrener list "+queue)

	if strings.Contains(shown.stdout, "requeue") {
		t.Errorf("it suggests a requeue:\n%s", shown.stdout)
	}
}

func TestASummaryOfAStreamLeadsToAReplay(t *testing.T) {
	u := newUser(t)
	u.Declare("log", amqp.Table{"x-queue-type": "stream"})
	u.FailIntoStream("log", "work", "a")
	u.WaitStream("log", 1)

	u.run(exitOK, "summary", "log").says("warrener requeue log", "removes none")
	u.run(exitOK, "requeue", "log", "--all", "--yes").says("Replayed 1 of 1")

	u.WantBodies("work", "a")
}
