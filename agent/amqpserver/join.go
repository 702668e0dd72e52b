package amqpserver

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
)

const (
	// departureTime is how long the broker may take to notice that a replica has closed its connection.
	departureTime = 2 * time.Second
	// declarePatience is how long the replicas' queue gets to answer. If its node is down, the broker may wait minutes for it.
	declarePatience = 5 * time.Second
)

var (
	errOtherUser = errors.New("an agent of another RabbitMQ user is already serving")
	errNoAnswer  = errors.New("the queue does not answer")
)

// join makes conn one of the replicas' connections, unless those are another user's. Replicas of two users
// would share the commands, but differ in what they allow and ignore each other's jobs.
//
// Every replica consumes from one empty queue, which goes with its last consumer. One of its
// arguments is made from the user's name, so the broker refuses any other user's declaration.
func (in *intake) join(ctx context.Context, conn *broker.Conn) error {
	user := jobs.Sum(conn.User)
	queue, arguments := in.Names.Replicas(), amqp.Table{
		amqp.QueueTypeArg: amqp.QueueTypeClassic, amqp.QueueMaxLenArg: int64(0),
		amqp.QueueMaxLenBytesArg: int64(binary.BigEndian.Uint64(user[:]) >> 16),
	}
	declare := func(channel *amqp.Channel) error {
		// It is durable only because RabbitMQ 4.3 refuses a shared queue that is not.
		_, err := channel.QueueDeclare(queue, true, true, false, false, arguments)
		return err
	}
	began := time.Now()
	return link.Poll(ctx, func() (bool, error) {
		err := requestPatiently(conn, declare)
		switch {
		case broker.Refused(err, amqp.NotFound), errors.Is(err, errNoAnswer):
			// The queue's node is down, which must not keep the agent down.
			in.Log.Warn("cannot check which user the other replicas are", "error", err)
			return true, nil
		case err == nil:
			err = consumeFrom(conn, queue, declare)
			if broker.Refused(err, amqp.NotFound) || inequivalent(err) { // it went, or was replaced, meanwhile
				return false, nil
			}
			return true, err
		case !inequivalent(err):
			return false, err
		case time.Since(began) > departureTime:
			return false, fmt.Errorf("%w %s in vhost %q, so this one, as user %q, would take and refuse a share of its commands; "+
				"send your commands to that agent, run this one as its user, or set another WARRENER_NAME",
				errOtherUser, in.Names.Commands(), conn.Config.Vhost, conn.User)
		}
		// A crash of the broker leaves the queue behind. The broker refuses to delete one that is in use.
		_ = conn.Request(func(channel *amqp.Channel) error {
			_, err := channel.QueueDelete(queue, true, false, false)
			return err
		})
		return false, nil
	})
}

// requestPatiently gives up after declarePatience. The request then goes on, until it is answered or conn ends.
func requestPatiently(conn *broker.Conn, request func(*amqp.Channel) error) error {
	answered := make(chan error, 1)
	go func() { answered <- conn.WithChannel(request) }()
	select {
	case err := <-answered:
		return err
	case <-time.After(declarePatience):
		return errNoAnswer
	}
}

func inequivalent(err error) bool {
	return broker.Refused(err, amqp.PreconditionFailed) && strings.Contains(err.Error(), "inequivalent")
}

// consumeFrom stays a consumer until conn ends. It declares again, as another user may have replaced the queue while it was unused.
func consumeFrom(conn *broker.Conn, queue string, declare func(*amqp.Channel) error) error {
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	if _, err := channel.Consume(queue, "", true, false, false, false, nil); err != nil {
		return err
	}
	return declare(channel)
}

// awaitSoleTurn waits until no other replica takes commands, and keeps it so while conn lasts.
func (in *intake) awaitSoleTurn(ctx context.Context, conn *broker.Conn) error {
	for {
		err := conn.DeclareMarker(in.Names.Lock("sole replica"), nil)
		if !broker.Refused(err, amqp.ResourceLocked) {
			return err
		}
		if !in.standingBy.Swap(true) {
			in.Log.Info("standing by: another replica takes the commands, and without a journal only one may")
		}
		if err := pause.For(ctx, time.Second); err != nil {
			return err
		}
	}
}
