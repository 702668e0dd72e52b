package jobs

import (
	"context"
	"log/slog"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	maxWaitingEvents = 4096
	// eventPatience is how long an event may wait for the broker.
	eventPatience = time.Minute
)

// Events announces jobs in order, and apart from them, so that a slow subscriber holds up none.
type Events struct {
	link     *link.Link
	exchange string
	waiting  chan event
	log      *slog.Logger
}

type event struct {
	key, messageID string
	body           any
}

// NewEvents returns Events that are published while Run runs.
func NewEvents(dialer *broker.Dialer, names protocol.Names, log *slog.Logger) *Events {
	// Publishing to a deleted exchange closes the channel, and the next one declares it again.
	declare := func(channel *amqp.Channel) error { return link.DeclareExchange(channel, names.Events()) }
	return &Events{link: link.New(dialer, "events", declare), exchange: names.Events(), waiting: make(chan event, maxWaitingEvents), log: log}
}

// Announce never blocks.
func (e *Events) Announce(job protocol.Job) {
	job = job.WithoutQuotes() // a subscriber needs no right to the queue
	if job.Result != nil {    // a dry run's plan is for its caller
		job.Result = new(*job.Result)
		job.Result.Plan = ""
	}
	e.Publish("job."+string(job.State), job.Job+"."+string(job.State), job)
}

// Publish announces something that is not a job. It never blocks, and body must not change afterwards.
func (e *Events) Publish(key, messageID string, body any) {
	select {
	case e.waiting <- event{key, messageID, body}:
	default:
		e.log.Warn("dropped an event because too many are waiting", "event", key, "id", messageID)
	}
}

// Close makes Run return once the waiting events have been sent.
func (e *Events) Close() { close(e.waiting) }

// Run publishes until Close is called. Once ctx has ended it drops the events that remain.
func (e *Events) Run(ctx context.Context) {
	defer e.link.Close()
	defer context.AfterFunc(ctx, e.link.Close)()
	for next := range e.waiting {
		if err := e.Send(ctx, next.key, next.messageID, next.body); err != nil {
			e.log.Warn("could not publish an event", "event", next.key, "id", next.messageID, "error", err)
		}
	}
}

// Send is Publish for a caller who must know that the broker has the event.
func (e *Events) Send(ctx context.Context, key, messageID string, content any) error {
	body, err := protocol.JSON.Marshal(content)
	if err != nil {
		return err
	}
	event := broker.Message{Exchange: e.exchange, Key: key, Publishing: amqp.Publishing{
		Type: key, MessageId: messageID, ContentType: string(protocol.JSON), DeliveryMode: amqp.Persistent, Body: body,
	}}
	ctx, cancel := context.WithTimeout(ctx, eventPatience)
	defer cancel()
	// A refusal by one full queue is not repeated: the other subscribers have the event.
	_ = link.Poll(ctx, func() (bool, error) {
		_, err = e.link.Publish(ctx, event)
		return err == nil, nil
	})
	return err
}
