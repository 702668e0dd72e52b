package amqpserver

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	commandTTL = time.Minute
	// deliveryLimit is the last resort against a command that ends every connection that it reaches.
	deliveryLimit = 20
	prefetch      = 64
	consumerTag   = "commands"
	// redeclareEvery is how long a deleted exchange or binding stays away. The broker announces neither.
	redeclareEvery = 3 * time.Second
	// drainLimit is how long a stopping agent waits for the commands already on their way to it.
	drainLimit = 3 * time.Second
	// maxTurns bounds the commands in the process, refused ones included. Past it they wait in the queue.
	maxTurns = 4096
	// throttleStep is under the time that would make the connection miss a heartbeat.
	throttleStep = 500 * time.Millisecond
)

// intake takes commands off the shared queue. Its connection never publishes.
type intake struct {
	*Server
	sole      bool // without a journal, only one replica may take commands
	siftUntil time.Time
	oweReply  bool // an unreadable command has gone back into the queue
	wasUp     bool // an earlier connection has taken commands
}

// run gives up only if it finds another user's agents at the start. One that was serving first waits for them to go.
func (in *intake) run(ctx context.Context) (refusal error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	link.Keep(ctx, in.Log, "commands", func(ctx context.Context, up func()) error {
		err := in.session(ctx, up)
		in.trouble.Set(cmp.Or(err, errNotConsuming))
		in.standingBy.Store(false)
		if errors.Is(err, errOtherUser) && !in.wasUp {
			refusal = err
			giveUp()
		}
		return err
	})
	return refusal
}

func (in *intake) session(ctx context.Context, up func()) error {
	conn, err := in.Dialer.Dial(ctx, "", "commands")
	if err != nil {
		return err
	}
	// The library reserves one frame for a body, and copies a longer body each time it outgrows that.
	// Otherwise the figure only divides what is published, which here is nothing.
	conn.Config.FrameSize = protocol.MaxCommandBytes
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	defer conn.Close()
	defer conn.AbortAfter(ctx, drainLimit)()
	err = in.join(ctx, conn)
	if errors.Is(err, errOtherUser) {
		return err
	}
	if err == nil && in.sole {
		err = in.awaitSoleTurn(ctx, conn)
	}
	if err != nil {
		return broker.Explain(err)
	}
	channel, err := conn.Channel()
	if err == nil {
		err = in.declare(channel)
	}
	if err != nil {
		return broker.Explain(err)
	}
	upkeep.Go(func() { in.keepDeclared(conn) })
	if in.wasUp {
		in.Observer.Reconnected()
		in.Log.Info("reconnected")
	}
	in.wasUp = true
	up()

	if in.oweReply {
		in.oweReply = false
		in.refuseUnreadable(ctx, conn)
		in.siftUntil = time.Now().Add(siftFor)
	}
	err = in.sift(ctx, conn, channel)
	if err == nil {
		err = in.consume(ctx, conn, channel)
		in.oweReply = conn.Unreadable()
	}
	if ctx.Err() == nil && conn.Unreadable() {
		in.siftUntil = time.Now().Add(siftFor)
		return nil
	}
	return broker.Explain(err)
}

func (in *intake) declare(channel *amqp.Channel) error {
	if err := link.DeclareExchange(channel, in.Names.Control()); err != nil {
		return err
	}
	if err := link.DeclareExchange(channel, in.Names.Events()); err != nil {
		return err
	}
	_, err := channel.QueueDeclare(in.Names.Commands(), true, false, false, false, amqp.Table{
		amqp.QueueTypeArg: amqp.QueueTypeQuorum, amqp.QueueMessageTTLArg: commandTTL.Milliseconds(),
		"x-delivery-limit": int64(deliveryLimit),
	})
	if err != nil {
		return err
	}
	return channel.QueueBind(in.Names.Commands(), "#", in.Names.Control(), false, nil)
}

func (in *intake) keepDeclared(conn *broker.Conn) {
	for due := time.Tick(redeclareEvery); ; {
		select {
		case <-conn.Done():
			return
		case <-due:
			if err := conn.WithChannel(in.declare); err != nil && !conn.IsClosed() {
				in.Log.Warn("cannot declare the command queue and its exchanges", "error", err)
			}
		}
	}
}

func (in *intake) consume(ctx context.Context, conn *broker.Conn, channel *amqp.Channel) error {
	closes := channel.NotifyClose(make(chan *amqp.Error, 1))
	if err := channel.Qos(prefetch, 0, false); err != nil || ctx.Err() != nil {
		return err
	}
	deliveries, err := channel.Consume(in.Names.Commands(), consumerTag, false, false, false, false, nil)
	if err != nil {
		return err
	}
	in.trouble.Set(nil)
	in.standingBy.Store(false)
	for {
		select {
		case d, open := <-deliveries:
			if !open {
				return link.WhyEnded(channel, closes)
			}
			in.awaitTurn(conn)
			if err := d.Ack(false); err != nil {
				in.endTurn()
				return err
			}
			in.start(&d, in.read(&d))
		case <-ctx.Done():
			in.trouble.Set(errNotConsuming)
			return in.drain(conn, channel, deliveries)
		}
	}
}

// drain answers what was already on its way. A quorum queue forgets single
// acknowledgements at a close, unless a cancel follows them or they come as one.
func (in *intake) drain(conn *broker.Conn, channel *amqp.Channel, deliveries <-chan amqp.Delivery) error {
	if err := channel.Cancel(consumerTag, false); err != nil {
		return err
	}
	var last []amqp.Delivery
	for d := range deliveries {
		last = append(last, d)
	}
	if len(last) > 0 {
		if err := last[len(last)-1].Ack(true); err != nil {
			return err
		}
	}
	for i := range last {
		in.awaitTurn(conn)
		in.start(&last[i], in.read(&last[i]))
	}
	return channel.Close()
}

// awaitTurn slows the connection while it waits, since the library would buffer a whole prefetch of any size.
func (s *Server) awaitTurn(conn *broker.Conn) {
	select {
	case s.turns <- struct{}{}:
		return
	default:
	}
	resumed := make(chan struct{})
	conn.Throttle(func() {
		select {
		case <-resumed:
		case <-time.After(throttleStep):
		}
	})
	s.turns <- struct{}{}
	conn.Throttle(nil)
	close(resumed)
}

func (s *Server) endTurn() { <-s.turns }
