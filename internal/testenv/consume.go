package testenv

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"
)

// Depth is the number of ready messages. Messages that a consumer has just released come back
// a moment later, so assert with WaitDepth.
func (e *Env) Depth(queue string) int {
	e.t.Helper()
	channel := e.Channel()
	defer channel.Close()
	return e.depthOn(channel, queue)
}

func (e *Env) depthOn(channel *amqp.Channel, queue string) int {
	e.t.Helper()
	state, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	must(e.t, err, "count "+queue)
	return state.Messages
}

// WaitDepth waits until exactly n messages are ready.
func (e *Env) WaitDepth(queue string, n int) {
	e.t.Helper()
	if !poll(func() bool { return e.Depth(queue) == n }) {
		e.t.Fatalf("%s holds %d messages, want %d", queue, e.Depth(queue), n)
	}
}

// WaitStream waits until a stream has n messages. WaitDepth cannot, since RabbitMQ 3.10 counts too few in a stream.
func (e *Env) WaitStream(stream string, n int) {
	e.t.Helper()
	channel := e.Channel()
	defer channel.Close()
	must(e.t, channel.Qos(n, 0, false), "set the prefetch")
	deliveries, err := channel.Consume(stream, "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
	must(e.t, err, "consume "+stream)
	for got := range n {
		select {
		case <-deliveries:
		case <-time.After(Patience):
			e.t.Fatalf("%s holds %d messages, want %d", stream, got, n)
		}
	}
}

// FailIntoStream has a message fail in a new queue of that name, and puts its dead letter in the stream.
// The letter goes by way of a queue, since RabbitMQ 3.10 drops what a classic queue dead-letters to a stream.
func (e *Env) FailIntoStream(stream, queue, body string) {
	e.t.Helper()
	dead := e.Queue()
	e.Declare(queue, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	e.Publish("", queue, Messages(body)...)
	e.Reject(queue, 1)
	e.WaitDepth(dead, 1)
	letter := e.Drain(dead)[0]
	e.Publish("", stream, amqp.Publishing{Headers: letter.Headers, Body: letter.Body})
}

// Reject waits for n messages and rejects them, in order, as a failing consumer would.
func (e *Env) Reject(queue string, n int) {
	e.t.Helper()
	channel := e.Channel()
	defer channel.Close()
	for range n {
		// A get and its reject at a time: a prefetching consumer would disturb the messages behind.
		var delivery amqp.Delivery
		Eventually(e.t, "a message to reject in "+queue, func() (found bool) {
			var err error
			delivery, found, err = channel.Get(queue, false)
			must(e.t, err, "get from "+queue)
			return found
		})
		must(e.t, delivery.Reject(false), "reject")
	}
}

// Drain removes and returns the ready messages, in order, until the queue is empty.
func (e *Env) Drain(queue string) []amqp.Delivery {
	e.t.Helper()
	channel := e.Channel()
	defer channel.Close()
	// A replica that is catching up delivers late, when the count already says zero.
	const prefetch, lateness = 2000, 30 * time.Second
	counted := e.depthOn(channel, queue)
	must(e.t, channel.Qos(prefetch, 0, false), "set the prefetch")
	tag := rand.Text()
	deliveries, err := channel.Consume(queue, tag, false, false, false, false, nil)
	must(e.t, err, "consume "+queue)

	var drained []amqp.Delivery
	keep := func(delivery amqp.Delivery) {
		drained = append(drained, delivery)
		must(e.t, delivery.Ack(false), "acknowledge")
	}
	quiet := 10 * time.Millisecond
	for lastSeen := time.Now(); ; {
		select {
		case delivery, open := <-deliveries:
			if !open {
				e.t.Fatalf("lost the consumer of %s", queue)
			}
			keep(delivery)
			lastSeen = time.Now()
			continue
		case <-time.After(quiet):
		}
		// Asked on the consumer's channel, the count follows the deliveries that the queue has sent.
		ready := e.depthOn(channel, queue)
		if ready == 0 && (len(drained) >= counted || time.Since(lastSeen) > lateness) {
			break
		}
		if time.Since(lastSeen) > Patience {
			e.t.Fatalf("%s does not deliver its %d messages", queue, ready)
		}
	}
	// Cancelling flushes the acknowledgements, which a quorum queue may drop on a bare close.
	must(e.t, channel.Cancel(tag, false), "cancel the consumer")
	early := len(drained)
	for delivery := range deliveries {
		drained = append(drained, delivery)
	}
	if len(drained) > early {
		must(e.t, drained[len(drained)-1].Ack(true), "acknowledge")
	}
	if e.depthOn(channel, queue) > 0 {
		channel.Close()
		return append(drained, e.Drain(queue)...)
	}
	return drained
}

// Bodies lists the bodies of deliveries.
func Bodies(deliveries []amqp.Delivery) []string {
	var bodies []string
	for _, delivery := range deliveries {
		bodies = append(bodies, string(delivery.Body))
	}
	return bodies
}

// WantBodies drains the queue and checks that it held exactly these bodies, in this order.
func (e *Env) WantBodies(queue string, want ...string) {
	e.t.Helper()
	e.compare(queue, want, e.drainAtLeast(queue, len(want)))
}

// WantBodiesInAnyOrder drains the queue and checks that it held exactly these bodies.
func (e *Env) WantBodiesInAnyOrder(queue string, want ...string) {
	e.t.Helper()
	got := e.drainAtLeast(queue, len(want))
	slices.Sort(got)
	e.compare(queue, slices.Sorted(slices.Values(want)), got)
}

// drainAtLeast lets released messages come back first, so that they are seen in their places.
func (e *Env) drainAtLeast(queue string, n int) []string {
	e.t.Helper()
	poll(func() bool { return e.Depth(queue) >= n })
	return Bodies(e.Drain(queue))
}

func (e *Env) compare(queue string, want, got []string) {
	e.t.Helper()
	if !slices.Equal(want, got) {
		e.t.Errorf("bodies in %s (-want +got):\n%s", queue, cmp.Diff(want, got))
	}
}
