//go:build bench

package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unsafe"

	amqp "github.com/rabbitmq/amqp091-go"
)

// window is the prefetch of the bare loops, which check nothing. It is also the Shovel's default.
const window = 1000

func copyOf(d *amqp.Delivery) amqp.Publishing {
	return amqp.Publishing{Headers: d.Headers, ContentType: d.ContentType, DeliveryMode: d.DeliveryMode, MessageId: d.MessageId, Body: d.Body}
}

func (r *rig) consume(channel *amqp.Channel, prefetch int) <-chan amqp.Delivery {
	r.must(channel.Qos(prefetch, 0, false))
	deliveries, err := channel.Consume(source, source, false, false, false, false, nil)
	r.must(err)
	return deliveries
}

func (r *rig) confirming() (*amqp.Channel, <-chan amqp.Confirmation) {
	channel := r.channel()
	r.must(channel.Confirm(false))
	return channel, channel.NotifyPublish(make(chan amqp.Confirmation, window))
}

// oneAtATime is what queue-management tools do. It is so slow that a short queue stands for a deep one.
func oneAtATime(l load) trial {
	l.messages = 2000
	return trial{name: "One at a time", load: l, run: func(r *rig) {
		r.fill()
		channel, confirms := r.confirming()
		r.timeAll(func() {
			for range r.messages {
				d, _, err := channel.Get(source, false)
				r.must(err)
				r.must(channel.Publish("", target, true, false, copyOf(&d)))
				<-confirms
				r.must(d.Ack(false))
			}
		})
		r.want(0, r.messages)
	}}
}

// ackInBatches acknowledges every message of the load as next gives its tag.
func (r *rig) ackInBatches(channel *amqp.Channel, next func() uint64) {
	for done := 1; done <= r.messages; done++ {
		if tag := next(); done%(window/10) == 0 || done == r.messages {
			r.must(channel.Ack(tag, true))
		}
	}
	r.must(channel.Cancel(source, false))
}

// barePipeline drops a dead letter's headers, so that no requeue can have less to do.
var barePipeline = named("Bare pipeline", func(r *rig) {
	r.fill()
	in := r.channel()
	out, confirms := r.confirming()
	r.timeAll(func() {
		deliveries := r.consume(in, window)
		go func() {
			for d := range deliveries {
				d.Headers = nil
				_ = out.Publish("", target, true, false, copyOf(&d)) // a failure closes confirms
			}
		}()
		r.ackInBatches(in, func() uint64 { return (<-confirms).DeliveryTag })
	})
	r.want(0, r.messages)
})

var bareDrain = named("Bare consumer", func(r *rig) {
	r.fill()
	channel := r.channel()
	r.timeAll(func() {
		deliveries := r.consume(channel, window)
		r.ackInBatches(channel, func() uint64 { return (<-deliveries).DeliveryTag })
	})
	r.want(0, 0)
})

var bareRead = named("Bare read and release", func(r *rig) {
	r.fill()
	channel := r.channel()
	r.timeAll(func() {
		deliveries := r.consume(channel, r.messages)
		for range r.messages {
			<-deliveries
		}
		r.must(channel.Close())
		r.await(source, r.messages)
	})
	r.want(r.messages, 0)
})

// barePublisher sends what a Redis transport would, with that many items in a message.
func barePublisher(chunk int) contender {
	return publisherOf("Bare publisher", chunk, func(r *rig) func() []byte {
		body := bytes.Join(slices.Repeat([][]byte{r.body()}, chunk), []byte("\n"))
		return func() []byte { return body }
	})
}

// bareRelay pops the items off a Redis list, so a crash would lose them. No transport can have less to do.
func bareRelay(chunk int) contender {
	return publisherOf("Bare relay", chunk, func(r *rig) func() []byte {
		store, batch := r.redisBacklog(), max(min(500, 2<<20/r.size)/chunk, 1)
		bodies := make(chan []byte, batch)
		start := sync.OnceFunc(func() {
			go func() {
				defer close(bodies)
				for {
					items, err := store.LPopCount(r.t.Context(), "backlog", batch*chunk).Result()
					if err != nil { // as at the end of the list
						return
					}
					for part := range slices.Chunk(items, chunk) {
						body := strings.Join(part, "\n")
						bodies <- unsafe.Slice(unsafe.StringData(body), len(body))
					}
				}
			}()
		})
		return func() []byte {
			start()
			body, open := <-bodies
			if !open {
				r.t.Fatal("Redis gave too few items")
			}
			return body
		}
	})
}

// publisherOf times publishing the bodies that come from what prepare returns.
func publisherOf(name string, chunk int, prepare func(*rig) (nextBody func() []byte)) contender {
	if chunk > 1 {
		name += fmt.Sprintf(", %d a message", chunk)
	}
	return named(name, func(r *rig) {
		r.empty()
		const key, tag = "host.target.log", "warrener-target#0"
		r.env.Bind(target, "amq.topic", key, nil)
		message := amqp.Publishing{
			DeliveryMode: amqp.Persistent, AppId: tag, Headers: amqp.Table{"node": "host", "queue": target, "tag": tag},
		}
		channel, confirms := r.confirming()
		count, nextBody := r.messages/chunk, prepare(r)
		r.timeAll(func() {
			for i := range count + window {
				if i >= window {
					<-confirms
				}
				if i < count {
					message.Body = nextBody()
					r.must(channel.Publish("amq.topic", key, true, false, message))
				}
			}
		})
		r.want(0, count)
	})
}

var (
	// A URI without a host connects within the broker, with no socket and no framing.
	shovel        = shovelOver("Shovel", "amqp091", func(r *rig) string { return "amqp:///" + r.env.Vhost })
	networkShovel = shovelOver("Shovel over TCP", "amqp091", func(r *rig) string { return r.amqpURL })
	localShovel   = shovelOver("Shovel, local protocol", "local", func(r *rig) string { return "amqp:///" + r.env.Vhost })
)

func shovelOver(name, protocol string, uri func(*rig) string) contender {
	return named(name, func(r *rig) {
		r.fill()
		path := "parameters/shovel/" + r.env.Vhost + "/bench"
		r.timeAll(func() {
			r.env.API(http.MethodPut, path, map[string]any{"value": map[string]any{
				"src-protocol": protocol, "src-uri": uri(r), "src-queue": source,
				"dest-protocol": protocol, "dest-uri": uri(r), "dest-queue": target, "ack-mode": "on-confirm",
			}})
			r.await(target, r.messages)
		})
		defer r.env.API(http.MethodDelete, path, nil)
		r.want(0, r.messages)
	})
}

var bareEcho = named("Bare echo", func(r *rig) {
	const queue, replyTo = "echo", "amq.rabbitmq.reply-to"
	r.env.Declare(queue, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
	in, out := r.channel(), r.channel()
	r.must(in.Qos(64, 0, false))
	requests, err := in.Consume(queue, "", false, false, false, false, nil)
	r.must(err)
	go func() {
		for d := range requests {
			_ = errors.Join(d.Ack(false), out.Publish("", d.ReplyTo, false, false, amqp.Publishing{Body: d.Body})) // only when the trial ends
		}
	}()
	callers := make(chan func() error, max(r.callers, 1))
	for range cap(callers) {
		channel := r.env.Channel()
		defer channel.Close()
		replies, err := channel.Consume(replyTo, "", true, false, false, false, nil)
		r.must(err)
		callers <- func() error {
			if err := channel.Publish("", queue, false, false, amqp.Publishing{ReplyTo: replyTo, Body: []byte("{}")}); err != nil {
				return err
			}
			<-replies
			return nil
		}
	}
	r.timeCalls(func() error {
		call := <-callers
		defer func() { callers <- call }()
		return call()
	})
})

// request is a call of the management API. VHOST in its path stands for the vhost.
type request struct{ method, path, body string }

func (q request) in(vhost string) string { return strings.ReplaceAll(q.path, "VHOST", vhost) }

func methodsOf(requests []request) string {
	var methods []string
	for _, q := range requests {
		methods = append(methods, q.method)
	}
	path, _, _ := strings.Cut(strings.ReplaceAll(requests[0].path, "/VHOST", ""), "?")
	return strings.Join(methods, ", ") + " " + path
}

var keepAlive = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}}

func (r *rig) ask(q request) ([]byte, error) {
	return r.fetch(keepAlive, q.method, r.managementURL+"/api"+q.in(r.env.Vhost), q.body)
}

// timeRequests counts all of the requests as one call.
func (r *rig) timeRequests(requests []request, send func(request) ([]byte, error)) {
	r.timeCalls(func() error {
		for _, q := range requests {
			if _, err := send(q); err != nil {
				return err
			}
		}
		return nil
	})
}

func direct(requests ...request) contender {
	return named("HTTP "+methodsOf(requests), func(r *rig) { r.timeRequests(requests, r.ask) })
}

func directGet(path string) contender { return direct(request{http.MethodGet, path, ""}) }

func (r *rig) httpGet(queue string, count int) error {
	body, err := r.ask(request{
		http.MethodPost, "/queues/VHOST/" + queue + "/get", fmt.Sprintf(`{"count":%d,"ackmode":"ack_requeue_true","encoding":"auto"}`, count),
	})
	var messages []json.RawMessage
	if err == nil {
		err = json.Unmarshal(body, &messages)
	}
	return errors.Join(err, equal("messages", len(messages), count))
}

var httpGetAll = named("HTTP get", func(r *rig) {
	r.fill()
	r.timeAll(func() { r.must(r.httpGet(source, r.messages)) })
	r.intact = false // the queue is slow for a while, which the next trial should not pay for
})

var httpGetTen = named("HTTP get 10", func(r *rig) {
	r.fill()
	r.timeCalls(func() error { return r.httpGet(source, 10) })
	r.want(r.messages, 0)
})

func equal(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("got %d %s, want %d", got, what, want)
	}
	return nil
}
