package journal

import (
	"context"
	"regexp"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
)

// amazonMQ matches that service's hosts. It does not support streams, so the agent must not even try one there.
var amazonMQ = regexp.MustCompile(`(?i)\.mq\.[a-z0-9-]+\.(amazonaws\.com|amazonaws\.com\.cn|on\.aws)\.?$`)

// Unavailable says why this broker can have no journal, or returns "" if it can. An error means that there is no answer yet.
func (j *Journal) Unavailable(ctx context.Context) (reason string, err error) {
	if amazonMQ.MatchString(j.dialer.URI().Host) {
		return "Amazon MQ does not support streams", nil
	}
	conn, err := j.dialer.Dial(ctx, "", "journal")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer conn.AbortAfter(ctx, time.Second)()
	err = conn.Request(func(channel *amqp.Channel) error {
		// A login that may declare nothing at all is a mistake to be mended, and says nothing about streams.
		return link.DeclareExchange(channel, j.control)
	})
	if err != nil {
		return "", broker.Explain(err)
	}
	err = conn.Request(j.declare)
	if refusesStreams(err) {
		return "RabbitMQ refused the stream " + j.stream + ": " + err.Error(), nil
	}
	return "", broker.Explain(err)
}

func (j *Journal) declare(channel *amqp.Channel) error {
	_, err := channel.QueueDeclare(j.stream, true, false, false, false, j.arguments)
	return err
}

// refusesStreams tells a refusal that will last from one that may pass, such as a vhost at its limit of queues.
func refusesStreams(err error) bool {
	return broker.Refused(err, amqp.AccessRefused) || broker.Refused(err, amqp.NotImplemented) ||
		broker.Refused(err, amqp.PreconditionFailed) && strings.Contains(err.Error(), amqp.QueueTypeArg) ||
		broker.Refused(err, amqp.InternalError) && strings.Contains(err.Error(), "feature flag")
}
