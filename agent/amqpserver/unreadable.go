package amqpserver

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

// RabbitMQ cannot convert every command that was sent over AMQP 1.0, such as one with a UUID among its properties.
// That ends the connection, and a consumer would get the command back again and again, along with its neighbours.
const (
	// siftFor is how long commands are fetched one by one after an unreadable one.
	siftFor   = 500 * time.Millisecond
	siftPause = 10 * time.Millisecond
	// returnTime is how long the broker may take to put back what a connection held when it ended.
	returnTime = 2 * time.Second
)

var errUnreadable = protocol.Errorf(protocol.CodeBadRequest, "RabbitMQ cannot convert one of the command's AMQP 1.0 properties or annotations").
	WithHint("nothing ran; give a UUID as a string, or send the command over AMQP 0-9-1")

// refuseUnreadable finds that command over AMQP 1.0, to tell its caller. If anything fails, it is left to sift.
// The commands ahead of it go back unanswered: over 1.0, a sender can make its own claim to an exchange, so none may run.
func (in *intake) refuseUnreadable(ctx context.Context, conn *broker.Conn) {
	companion, err := conn.AMQP10(ctx)
	if err != nil {
		return
	}
	receivers, err := companion.Receivers()
	if err != nil {
		return
	}
	defer receivers.Close()
	receiver, err := receivers.Attach(in.Names.Commands(), "")
	if err != nil {
		return
	}
	defer receiver.Detach()
	ctx, cancel := context.WithTimeout(ctx, returnTime)
	defer cancel()
	for range prefetch {
		receiver.Ask(1)
		encoded, tag := receiver.Receive(ctx)
		if tag == 0 {
			return
		}
		command := amqp10.Decode(encoded, conn)
		if command.BreaksAMQP091 {
			receiver.Accept(tag, false)
			request := in.read(&command.View)
			request.Refusal = errUnreadable
			in.awaitTurn(conn)
			in.start(&command.View, request)
		}
		// Commands that were put back come first, so after a new one there is nothing to find.
		if command.BreaksAMQP091 || !command.View.Redelivered {
			return
		}
	}
}

// sift gets rid of any further unreadable commands. Fetched alone, and acknowledged as it is sent, such a command is gone.
func (in *intake) sift(ctx context.Context, conn *broker.Conn, channel *amqp.Channel) error {
	for time.Now().Before(in.siftUntil) && ctx.Err() == nil {
		d, found, err := channel.Get(in.Names.Commands(), true)
		switch {
		case err != nil:
			if conn.Unreadable() {
				in.Observer.Dropped(DroppedUnreadable)
				in.Log.Warn("dropped a command whose headers cannot be read")
			}
			return err
		case found:
			in.awaitTurn(conn)
			in.start(&d, in.read(&d))
		default:
			_ = pause.For(ctx, siftPause)
		}
	}
	return nil
}
