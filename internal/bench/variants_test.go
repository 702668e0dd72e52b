//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"net/http"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

// unusualMove times a move that prepare makes different from the plain one.
func unusualMove(name string, prepare func(*rig, *protocol.MoveRequest)) contender {
	return named(name, func(r *rig) {
		r.fill()
		r.startAgent()
		request := protocol.MoveRequest{Selection: everything, ToQueue: target}
		prepare(r, &request)
		r.timeAll(func() { call(r, protocol.MessagesMove, source, request) })
		r.want(0, r.messages)
	})
}

func (r *rig) redeclare(queue string, arguments amqp.Table) {
	r.env.API(http.MethodDelete, "queues/"+r.env.Vhost+"/"+queue, nil)
	r.env.Declare(queue, arguments)
}

var (
	moveByTopic = unusualMove("Move through a topic exchange, 100 bindings", func(r *rig, request *protocol.MoveRequest) {
		request.ToQueue, request.ToExchange, request.ToRoutingKey = "", new("amq.topic"), new("order.7.created")
		for i := range 100 {
			r.env.Bind(target, "amq.topic", fmt.Sprintf("order.%d.*", i), nil)
		}
	})
	moveToLimited = unusualMove("Move to a queue with length limits", func(r *rig, _ *protocol.MoveRequest) {
		r.redeclare(target, amqp.Table{amqp.QueueMaxLenArg: int64(r.messages), amqp.QueueMaxLenBytesArg: int64(2 * r.messages * r.size)})
	})
	moveToDeadLettering = unusualMove("Move to a queue that dead-letters", func(r *rig, _ *protocol.MoveRequest) {
		r.redeclare(target, amqp.Table{"x-dead-letter-exchange": "amq.direct"})
		r.env.Bind(source, "amq.direct", source, nil)
	})
	moveWatchingDepth = unusualMove("Move with max_destination_depth", func(r *rig, request *protocol.MoveRequest) {
		request.MaxDestinationDepth = r.messages
	})
	moveWithGet = unusualMove("Move from a single-active-consumer queue", func(r *rig, _ *protocol.MoveRequest) {
		r.redeclare(source, amqp.Table{amqp.SingleActiveConsumerArg: true})
		r.env.Fill(source, r.messages, r.size)
	})
	moveAsOtherUser = unusualMove("Move for a user without a role", func(r *rig, _ *protocol.MoveRequest) {
		r.connect(r.env.NewUser("", "", `^(?!amq\.gen)`, "^"+source+"$").AMQPURL)
	})
	moveByChecksums = unusualMove("Move by checksums", func(r *rig, request *protocol.MoveRequest) {
		request.All = false
		call(r, protocol.MessagesExport, source, protocol.ScanRequest{}, client.OnPage(func(page protocol.Page) error {
			for _, m := range page.Messages {
				request.Checksums = append(request.Checksums, m.Checksum)
			}
			return nil
		}))
	})
)

var rotatingSummary = walk("Summary with rotate", 1, 0, func(r *rig) {
	summary := call(r, protocol.MessagesSummary, source, protocol.SummaryRequest{Run: protocol.Run{Rotate: true}})
	r.must(equal("matches", summary.Matched, r.messages))
	r.intact = false
})

var purge = walk("Permanent delete of all", 0, 0, func(r *rig) {
	call(r, protocol.MessagesDelete, source, protocol.DeleteRequest{Selection: everything, Permanent: true})
})

var barePurge = named("Bare purge", func(r *rig) {
	r.fill()
	channel := r.channel()
	r.timeAll(func() {
		_, err := channel.QueuePurge(source, false)
		r.must(err)
	})
	r.want(0, 0)
})

// timeOwnQueues gives each caller a queue of ten messages, since operations on one queue take turns.
func (r *rig) timeOwnQueues(call func(queue string) error) {
	free := make(chan string, r.callers)
	r.env.QueueType = r.queueType
	for range r.callers {
		queue := r.env.Queue()
		r.env.Fill(queue, r.messages, r.size)
		defer r.env.API(http.MethodDelete, "queues/"+r.env.Vhost+"/"+queue, nil)
		free <- queue
	}
	r.timeCalls(func() error {
		queue := <-free
		defer func() { free <- queue }()
		return call(queue)
	})
}

var listOwnQueues = named("List 10, a queue each", func(r *rig) {
	r.startAgent()
	r.timeOwnQueues(r.listTen)
})

var httpGetOwnQueues = named("HTTP get 10, a queue each", func(r *rig) {
	r.timeOwnQueues(func(queue string) error { return r.httpGet(queue, 10) })
})

func (r *rig) listTen(queue string) error {
	listed, err := client.Call(r.t.Context(), r.client, protocol.MessagesList, queue, protocol.ListRequest{})
	return cmp.Or(err, equal("messages", len(listed.Messages), 10))
}
