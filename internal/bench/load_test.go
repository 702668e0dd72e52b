//go:build bench

package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	goamqp "github.com/Azure/go-amqp"
	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/internal/testenv"
)

// The two queues that trials work on.
const source, target = "source", "target"

// mixedSizes stands for bodies of 100 B to 100 KB, as many of each order of magnitude.
const mixedSizes = -1

// stock is what the source queue holds.
type stock struct {
	queueType      string
	messages, size int
	origins        int  // above zero, the messages are dead letters from that many queues
	storied        bool // each has died twice, and carries a stack trace
	amqp10         bool // they were published over AMQP 1.0
}

// load is the conditions of a trial.
type load struct {
	stock
	msgpack   bool
	callers   int
	roundTrip time.Duration // between the broker and whatever does the work
	crowd     int           // other queues in the vhost
}

func stocked(queueType string, messages int) load {
	if messages > 1000 {
		messages /= *shrink
	}
	return load{stock: stock{queueType: queueType, messages: messages, size: 1 << 10}}
}

func (l load) sized(bytes int) load      { l.size = bytes; return l }
func (l load) deadFrom(origins int) load { l.origins = origins; return l }
func (l load) withHistory() load         { l.storied = true; return l }
func (l load) overAMQP10() load          { l.amqp10 = true; return l }
func (l load) inMsgpack() load           { l.msgpack = true; return l }

func (l load) long() bool { return l.messages > 100_000 / *shrink }

// String leaves out what is usual: 1 KiB, JSON and one caller.
func (l load) String() string {
	var parts []string
	add := func(applies bool, text ...any) {
		if applies {
			parts = append(parts, fmt.Sprint(text...))
		}
	}
	add(l.messages > 0, humanize.Comma(int64(l.messages)), " ", l.queueType)
	add(l.size > 0 && l.size != 1<<10, humanize.IBytes(uint64(l.size)))
	add(l.size == mixedSizes, "mixed sizes")
	add(l.origins > 0 && !l.storied, "dead letters")
	add(l.storied, "traced dead letters")
	add(l.origins > 1, l.origins, " origins")
	add(l.amqp10, "AMQP 1.0")
	add(l.msgpack, "msgpack")
	add(l.callers > 0, l.callers, " callers")
	add(l.roundTrip > 0, l.roundTrip, " away")
	add(l.crowd > 0, humanize.Comma(int64(l.crowd)), " queues")
	return strings.Join(parts, ", ")
}

// originQueues names the queues that the dead letters come from. With only one, that is the target.
func (s stock) originQueues() []string {
	names := []string{target}
	for i := 1; i < s.origins; i++ {
		names = append(names, fmt.Sprint("origin-", i))
	}
	return names
}

// empty replaces the queues of the last trial with new ones.
func (r *rig) empty() {
	channel := r.env.Channel()
	defer channel.Close()
	for _, name := range append(r.declared.originQueues(), source) {
		_, err := channel.QueueDelete(name, false, false, false)
		r.must(err)
	}
	if r.queueType == testenv.Quorum && r.messages > window {
		// Each time that its write-ahead log has grown to 512 MB, the broker spends seconds on writing it out.
		// Two deep trials fill one log, so without this the same one of each pair would pay for both.
		r.broker.Ctl("eval", "ra_log_wal:force_roll_over(ra_log_wal).")
	}
	r.env.QueueType, r.declared, r.intact = r.queueType, r.stock, false
	r.env.Declare(source, nil)
	var arguments amqp.Table
	if r.origins > 0 {
		arguments = amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": source}
	}
	for _, name := range r.originQueues() {
		r.env.Declare(name, arguments)
	}
}

// fill stocks the source, unless the last trial left it so.
func (r *rig) fill() {
	if r.intact && r.declared == r.stock {
		return
	}
	r.empty()
	switch {
	case r.origins > 0:
		r.fillWithDeadLetters()
	case r.amqp10:
		m := testenv.AMQP10Message(0)
		m.Data = [][]byte{r.body()}
		r.env.PublishAMQP10(source, slices.Repeat([]*goamqp.Message{m}, r.messages)...)
	case r.size == mixedSizes:
		r.fillWithMixedSizes()
	default:
		r.env.Fill(source, r.messages, r.size)
	}
	r.intact = true
	r.awaitQuiet()
}

func (r *rig) fillWithMixedSizes() {
	random, filler := rand.New(rand.NewPCG(1, 1)), make([]byte, 100_000)
	messages := make([]amqp.Publishing, r.messages)
	for i := range messages {
		messages[i] = amqp.Publishing{DeliveryMode: amqp.Persistent, Body: filler[:int(math.Pow(10, 2+3*random.Float64()))]}
	}
	r.env.Publish("", source, messages...)
}

var stackTrace = "java.net.SocketTimeoutException: Read timed out\n" +
	strings.Repeat("\tat com.example.orders.PaymentClient.charge(PaymentClient.java:142)\n", 15)

// fillWithDeadLetters has a consumer reject each message. A storied one first expires in a retry queue.
func (r *rig) fillWithDeadLetters() {
	exchange, message := "amq.direct", amqp.Publishing{DeliveryMode: amqp.Persistent, Body: r.body()}
	if r.storied {
		const retry = "retry"
		r.env.Declare(retry, amqp.Table{amqp.QueueTypeArg: testenv.Classic, amqp.QueueMessageTTLArg: 0, "x-dead-letter-exchange": exchange})
		exchange = "amq.fanout"
		r.env.Bind(retry, exchange, "", nil)
		message.Headers = amqp.Table{"x-exception-message": "Read timed out", "x-exception-stacktrace": stackTrace, "tenant": "acme"}
	}
	origins := r.originQueues()
	batch := slices.Repeat([]amqp.Publishing{message}, min(r.messages/len(origins), 500))
	channel := r.env.Channel()
	defer channel.Close()
	for _, name := range origins {
		r.env.Bind(name, "amq.direct", "to."+name, nil)
		deliveries, err := channel.Consume(name, name, false, false, false, false, nil)
		r.must(err)
		go func() {
			for d := range deliveries {
				_ = d.Reject(false) // a failure shows in the count below
			}
		}()
	}
	for i := range r.messages / len(batch) {
		r.env.Publish(exchange, "to."+origins[i%len(origins)], batch...)
	}
	r.env.WaitDepth(source, r.messages)
}

func (s stock) body() []byte {
	const content = `{"order":7}`
	return []byte(content + strings.Repeat(" ", s.size-len(content)))
}

// gather declares the crowd, or what is missing of it.
func (r *rig) gather() {
	const lanes = 8
	if r.crowd < r.crowded {
		r.t.Fatal("a trial without the crowd of queues came after one with it")
	}
	if r.crowd == r.crowded {
		return
	}
	var group errgroup.Group
	for lane := range lanes {
		channel := r.env.Channel()
		group.Go(func() (err error) {
			defer channel.Close()
			for i := r.crowded + lane; i < r.crowd && err == nil; i += lanes {
				_, err = channel.QueueDeclare(fmt.Sprint("crowd-", i), true, false, false, false, nil)
			}
			return err
		})
	}
	r.must(group.Wait())
	r.crowded = r.crowd
}
