package amqpserver

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

// During an alarm the broker stops reading from publishers. A command then waits in its sender's socket,
// where no TTL runs, and arrives looking new when the alarm ends. The broker tells only publishers of
// an alarm, so each replica publishes a probe every second and notes how long its confirms stay away.
const (
	probeEvery = time.Second
	// shortestStall is the longest time between two confirms that is no stall.
	shortestStall = 2 * probeEvery
	// aftermath is how long the commands that a stall held back may take to arrive.
	aftermath = 3 * time.Second
	// clockSlack allows for timestamps in whole seconds, and for clocks that nearly agree.
	clockSlack = 2 * time.Second
)

var (
	errPastDeadline = protocol.Errorf(protocol.CodeStale, "the command arrived after its caller had stopped waiting for it").
			WithHint("nothing ran; send it again if it is still wanted")
	errHeldUp = protocol.Errorf(protocol.CodeStale, "an alarm or a stall in RabbitMQ may have held the command up until after it should have expired").
			WithHint("nothing ran; if it is still wanted, send it again in a few seconds")
)

// checkFresh refuses a command that may be older than its sender allows. heldUp is the longest that a stall may have
// delayed it. A timestamp is by the sender's clock, which may be wrong, so it can clear a command but never condemn one.
func checkFresh(d *amqp.Delivery, heldUp time.Duration, now time.Time) error {
	if deadline, set := d.Headers[protocol.HeaderValidUntil].(time.Time); set && now.Sub(deadline) > clockSlack {
		return errPastDeadline
	}
	lifetime := commandTTL
	if milliseconds, err := strconv.ParseInt(d.Expiration, 10, 64); err == nil && milliseconds < lifetime.Milliseconds() {
		lifetime = time.Duration(milliseconds) * time.Millisecond
	}
	age := now.Sub(d.Timestamp)
	if heldUp <= lifetime || -clockSlack <= age && age <= max(lifetime, clockSlack) {
		return nil
	}
	return errHeldUp
}

// stalls remembers when the broker took no messages.
type stalls struct {
	mutex     sync.Mutex
	confirmed time.Time // when the broker last took a probe; zero while there is no connection to ask on
	length    time.Duration
	ended     time.Time // of the last stall
}

// heldUp is the longest that a stall may have delayed a command which arrives now.
func (s *stalls) heldUp(now time.Time) (longest time.Duration) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if now.Sub(s.ended) < aftermath {
		longest = s.length
	}
	if silence := now.Sub(s.confirmed); !s.confirmed.IsZero() && silence > shortestStall {
		longest = max(longest, silence)
	}
	return longest
}

// restart ends any stall now, and counts the next from since.
func (s *stalls) restart(now, since time.Time) {
	length := s.heldUp(now)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.confirmed.IsZero() && now.Sub(s.confirmed) > shortestStall {
		s.length, s.ended = length, now
	}
	s.confirmed = since
}

// watchForStalls probes the broker until ctx ends.
func (s *Server) watchForStalls(ctx context.Context) {
	link.Keep(ctx, s.Log, "alarm watch", func(ctx context.Context, up func()) error {
		conn, err := s.Dialer.Dial(ctx, "", "alarm watch")
		if err != nil {
			return err
		}
		defer conn.Close()
		defer conn.AbortAfter(ctx, time.Second)()
		defer func() { s.stalls.restart(time.Now(), time.Time{}) }()
		return broker.Explain(s.probe(ctx, conn, up))
	})
}

func (s *Server) probe(ctx context.Context, conn *broker.Conn, up func()) error {
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	// The queue refuses every probe, so that the broker's metrics count none as dropped or unroutable.
	queue := s.Names.Lock("probe\x00" + rand.Text())
	_, err = channel.QueueDeclare(queue, false, false, true, false, amqp.Table{
		amqp.QueueTypeArg: amqp.QueueTypeClassic, amqp.QueueMaxLenArg: int64(0), amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish,
	})
	if err != nil {
		return err
	}
	if err := channel.Confirm(false); err != nil {
		return err
	}
	up()
	for first := true; ; first = false {
		confirm, err := channel.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{})
		if err != nil {
			return err
		}
		if first && meetsAlarm(conn, confirm) {
			// Nothing says when this alarm began, so it counts as longer than any command lives.
			s.stalls.restart(time.Now(), time.Now().Add(-commandTTL))
		}
		select {
		case <-confirm.Done():
		case <-ctx.Done():
		}
		s.stalls.restart(time.Now(), time.Now())
		if err := pause.For(ctx, probeEvery); err != nil {
			return err
		}
	}
}

// meetsAlarm waits until a probe is answered, or the broker says that an alarm holds it back.
func meetsAlarm(conn *broker.Conn, confirm *amqp.DeferredConfirmation) bool {
	for !conn.Blocked() {
		select {
		case <-confirm.Done():
			return conn.Blocked()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return true
}
