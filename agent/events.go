package agent

import (
	"context"
	"log/slog"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const maxWaitingEvents = 4096

// events announces jobs in order, and apart from them, so that a slow subscriber holds up none.
type events struct {
	link     *link.Link
	exchange string
	waiting  chan protocol.Job
	log      *slog.Logger
}

func newEvents(dialer *broker.Dialer, names protocol.Names, log *slog.Logger) *events {
	// Publishing to a deleted exchange closes the channel, and the next one declares it again.
	declare := func(channel *amqp.Channel) error { return declareExchange(channel, names.Events()) }
	return &events{link: link.New(dialer, "events", declare), exchange: names.Events(), waiting: make(chan protocol.Job, maxWaitingEvents), log: log}
}

func (e *events) announce(job protocol.Job) {
	if job.Selection.Where != "" {
		// A filter can quote a header's value, and a subscriber needs no right to the queue.
		job.Selection.Where = "(see jobs.get)"
	}
	select {
	case e.waiting <- job:
	default:
		e.log.Warn("dropped an event because too many are waiting", "job", job.Job, "state", job.State)
	}
}

// close makes run return once the waiting events have been sent.
func (e *events) close() { close(e.waiting) }

func (e *events) run(ctx context.Context) {
	defer e.link.Close()
	defer context.AfterFunc(ctx, e.link.Close)()
	for job := range e.waiting {
		if err := e.publish(ctx, job); err != nil {
			e.log.Warn("could not publish an event", "job", job.Job, "state", job.State, "error", err)
		}
	}
}

func (e *events) publish(ctx context.Context, job protocol.Job) error {
	body, err := protocol.JSON.Marshal(job)
	if err != nil {
		return err
	}
	key := "job." + string(job.State)
	event := broker.Message{Exchange: e.exchange, Key: key, Publishing: amqp.Publishing{
		Type: key, MessageId: job.Job + "." + string(job.State), ContentType: string(protocol.JSON), DeliveryMode: amqp.Persistent, Body: body,
	}}
	ctx, cancel := context.WithTimeout(ctx, replyPatience)
	defer cancel()
	// A refusal by one full queue is not repeated: the other subscribers have the event.
	_ = link.Poll(ctx, func() (bool, error) {
		_, err = e.link.Publish(ctx, event)
		return err == nil, nil
	})
	return err
}
