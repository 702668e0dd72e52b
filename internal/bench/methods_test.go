//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

func call[Req, Res any](r *rig, method protocol.Method[Req, Res], target string, request Req, options ...client.Option) Res {
	result, err := client.Call(r.t.Context(), r.client, method, target, request, options...)
	r.must(err)
	return result
}

func (r *rig) try(spec *protocol.Spec, target string, request any) error {
	_, err := r.client.Send(r.t.Context(), spec, target, request)
	return err
}

// walk times a method that goes through the whole source, and checks the shares that are left and have arrived.
func walk(name string, left, arrived float64, work func(*rig)) contender {
	return named(name, func(r *rig) {
		r.fill()
		r.startAgent()
		r.timeAll(func() { work(r) })
		r.want(int(left*float64(r.messages)), int(arrived*float64(r.messages)))
	})
}

var everything = protocol.Selection{All: true}

var (
	move = walk("Move", 0, 1, func(r *rig) {
		call(r, protocol.MessagesMove, source, protocol.MoveRequest{Selection: everything, ToQueue: target})
	})
	copyAll = walk("Copy", 1, 1, func(r *rig) {
		call(r, protocol.MessagesCopy, source, protocol.MoveRequest{Selection: everything, ToQueue: target})
	})
	requeue = walk("Requeue", 0, 1, func(r *rig) {
		call(r, protocol.MessagesRequeue, source, protocol.RequeueRequest{Selection: everything})
	})
	deleteByFilter = walk("Permanent delete by filter", 0, 0, func(r *rig) {
		call(r, protocol.MessagesDelete, source, protocol.DeleteRequest{Selection: protocol.Selection{Where: "body.n >= 0"}, Permanent: true})
	})
	summary = walk("Summary", 1, 0, func(r *rig) {
		r.must(equal("matches", call(r, protocol.MessagesSummary, source, protocol.SummaryRequest{}).Matched, r.messages))
	})
	export = walk("Export", 1, 0, func(r *rig) {
		got := 0
		call(r, protocol.MessagesExport, source, protocol.ScanRequest{}, client.OnPage(func(page protocol.Page) error {
			got += len(page.Messages)
			return nil
		}))
		r.must(equal("messages", got, r.messages))
	})
)

var moveHalf, moveMost = moveAllBut("half", 2), moveAllBut("nine tenths", 10)

// moveAllBut keeps every nth message, so that acks have to pass held ones, and checks the order of those.
func moveAllBut(share string, nth int) contender {
	return named("Move "+share+" by filter", func(r *rig) {
		r.intact = false // earlier reads may have rotated some
		r.fill()
		r.startAgent()
		selection, kept := protocol.Selection{Where: fmt.Sprintf("body.n %% %d != 0", nth)}, r.messages/nth
		r.timeAll(func() {
			call(r, protocol.MessagesMove, source, protocol.MoveRequest{Selection: selection, ToQueue: target})
		})
		r.want(kept, r.messages-kept)
		deliveries := r.consume(r.channel(), window)
		for i := range kept {
			d := <-deliveries
			if d.MessageId != fmt.Sprint(nth*i) {
				r.t.Fatalf("message %q is at place %d of what was kept", d.MessageId, i)
			}
			if i%(window/10) == 0 {
				r.must(d.Ack(true))
			}
		}
	})
}

var listTen = named("List 10", func(r *rig) {
	r.fill()
	r.startAgent()
	r.timeCalls(func() error { return r.listTen(source) })
	r.want(r.messages, 0)
})

func (r *rig) wireMessage() protocol.Message {
	return protocol.Message{RoutingKey: target, Body: r.body(), Properties: protocol.Properties{DeliveryMode: 2}}
}

var publish = named("Publish, 1,000 or 4 MiB a call", func(r *rig) {
	r.empty()
	r.startAgent()
	messages := slices.Repeat([]protocol.Message{r.wireMessage()}, r.messages)
	r.timeAll(func() {
		for batch := range slices.Chunk(messages, min(1000, 4<<20/r.size)) {
			call(r, protocol.MessagesPublish, "", protocol.PublishRequest{Messages: batch, ToQueue: target})
		}
	})
	r.want(0, r.messages)
})

func repeats[Req, Res any](method protocol.Method[Req, Res], target string, request Req) contender {
	return named(method.Name, func(r *rig) {
		r.startAgent()
		r.timeCalls(func() error { return r.try(method.Spec, target, request) })
	})
}

var ping = repeats(protocol.Ping, "", protocol.Scope{})

// startSlowJob begins a move that would take minutes.
func (r *rig) startSlowJob() (job string, err error) {
	return client.Start(r.t.Context(), r.client, protocol.MessagesMove, source,
		protocol.MoveRequest{Selection: everything, ToQueue: target, Pacing: protocol.Pacing{Rate: 1}})
}

func (r *rig) readyForJobs() {
	r.stock = classic(1000).stock
	r.fill()
	r.intact = false
	r.startAgent()
}

var jobsGet = named("jobs.get", func(r *rig) {
	r.readyForJobs()
	job, err := r.startSlowJob()
	r.must(err)
	r.timeCalls(func() error { return r.try(protocol.JobsGet.Spec, job, protocol.Scope{}) })
})

var startAndCancel = named("Start a job, jobs.cancel", func(r *rig) {
	r.readyForJobs()
	r.timeCalls(func() error {
		job, err := r.startSlowJob()
		return cmp.Or(err, r.try(protocol.JobsCancel.Spec, job, protocol.Scope{}))
	})
})

func passedOn(requests ...request) contender {
	return named("Pass-through "+methodsOf(requests), func(r *rig) {
		r.startAgent()
		r.timeRequests(requests, func(q request) ([]byte, error) {
			status, body, err := r.client.API(r.t.Context(), q.method, q.in(r.env.Vhost), []byte(q.body))
			return body, cmp.Or(err, equal("as the status's first digit", status/100, 2))
		})
	})
}

const linesChunk = 100

func (r *rig) startShipping(format string) {
	r.startAgent("WARRENER_REDIS_URL="+r.redisURL, "WARRENER_SHIP_QUEUES="+target, "WARRENER_SHIP_FORMAT="+format,
		fmt.Sprint("WARRENER_SHIP_CHUNK=", linesChunk))
}

var shipItems, shipLines = ship("item", 1), ship("lines", linesChunk)

// redisBacklog puts the load in the list "backlog", which is not shipped.
func (r *rig) redisBacklog() *redis.Client {
	options, err := redis.ParseURL(r.redisURL)
	r.must(err)
	store := redis.NewClient(options)
	r.t.Cleanup(func() { _ = store.Close() })
	for batch := range slices.Chunk(slices.Repeat([]any{r.body()}, r.messages), 1000) {
		r.must(store.RPush(r.t.Context(), "backlog", batch...).Err())
	}
	return store
}

// ship times a backlog that appears all at once under a transport that is running.
func ship(format string, chunk int) contender {
	return named("Redis, "+format, func(r *rig) {
		store, ctx := r.redisBacklog(), r.t.Context()
		r.empty()
		r.startShipping(format)
		r.must(store.RPush(ctx, "queue:"+target, "first").Err())
		r.await(target, 1)
		r.timeAll(func() {
			r.must(store.Rename(ctx, "backlog", "queue:"+target).Err())
			r.await(target, 1+r.messages/chunk)
		})
		r.want(0, 1+r.messages/chunk)
	})
}

var shipStatus = named("ship.status", func(r *rig) {
	r.startShipping("item")
	r.timeCalls(func() error { return r.try(protocol.ShipStatus.Spec, "", protocol.Scope{}) })
})

var pauseAndResume = named("ship.pause, ship.resume", func(r *rig) {
	r.startShipping("item")
	r.timeCalls(func() error {
		return cmp.Or(r.try(protocol.ShipPause.Spec, target, protocol.Scope{}), r.try(protocol.ShipResume.Spec, target, protocol.Scope{}))
	})
})
