package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// caller is the name of the readings in the audit log.
const caller = "agent:watch"

// visit is one reading of a queue and all that follows from it. It runs on a goroutine of its own.
type visit struct {
	*Watcher
	queue Queue
	interest
	file              *config.Config
	signs             signs
	kinds             *kinds
	tally             tally
	readings, holding *semaphore.Weighted

	outcome
	// gaveWay says that the reading was cut short for no fault of the queue, and again that another is needed.
	gaveWay, again bool
}

func (t *term) newVisit(queue *tracked) *visit {
	v := &visit{
		Watcher: t.Watcher, queue: queue.Queue, interest: queue.interest, file: t.entries.file, signs: queue.signs, kinds: t.kinds,
		tally: tally{queues: t.vhosts[queue.Vhost].names, groups: map[Group]int{}}, readings: t.readings, holding: t.holding,
	}
	// That the queue seemed empty before its last reading says nothing of now.
	if !v.signs.at.After(queue.changes.last.ended) {
		v.signs.messages = max(v.signs.messages, queue.changes.depth)
	}
	return v
}

func (v *visit) run(ctx context.Context) {
	// A deep queue leaves some room, so that its rules' jobs do not hold up the others. Waiting
	// in line for room would hold them up too.
	weight := int64(max(0, min(v.signs.messages, v.HoldMessages*3/4)))
	for !v.holding.TryAcquire(weight) {
		if pause.For(ctx, tick) != nil {
			return
		}
	}
	defer v.holding.Release(weight)
	if v.readings.Acquire(ctx, 1) != nil {
		return
	}
	var reading Reading
	if v.followed {
		reading = v.Follower.Begin(v.file, v.queue)
	}
	summary := v.read(ctx, reading)
	v.readings.Release(1)
	v.gaveWay = lock.GaveWay(v.err) || ctx.Err() != nil
	v.again = v.gaveWay
	if len(v.patterns) > 0 && !v.gaveWay && !errors.Is(v.err, protocol.CodeQueueNotFound) {
		v.report(ctx, summary)
	}
	if reading != nil && reading.End(ctx, v.counts, v.err) {
		v.again = true
	}
}

// read leaves an empty queue alone.
func (v *visit) read(ctx context.Context, reading Reading) protocol.Summary {
	v.began = time.Now()
	defer func() { v.ended = time.Now() }()
	if v.signs.empty() {
		v.counts = protocol.NewCounts()
		v.counts.Complete = true
		return protocol.Summary{}
	}
	v.update(func() { v.status.Readings++ })
	result, err := v.Service.Read(ctx, service.Reading{
		Caller: caller, Vhost: v.queue.Vhost, Queue: v.queue.Name, Background: true, GroupBy: groupByKind,
		Each: func(ctx context.Context, m *message.Message) {
			v.tally.add(m)
			v.bodyBytes += int64(len(m.Body))
			v.contents += m.Fingerprint()
			if reading != nil {
				reading.See(ctx, m)
			}
		},
	})
	v.counts, v.err = result.Counts, err
	return result.Summary
}

// report gives the reading to the metrics, and announces its new kinds.
func (v *visit) report(ctx context.Context, summary protocol.Summary) {
	depth, trouble := v.counts.Total, v.counts.Stopped
	if v.err != nil {
		trouble = string(protocol.AsError(v.err).Code)
	}
	if !v.counts.Begun() {
		depth = v.signs.ready
	}
	report := Report{Queue: v.queue, Groups: v.tally.shown(depth), Oldest: v.tally.oldest, Trouble: trouble}
	publish := func() {
		report.NewKind = v.kinds.lastNews(v.queue)
		v.update(func() { v.reports[v.queue] = report })
	}
	publish()
	for _, group := range v.kinds.news(v.queue, summary.Groups, v.counts.Complete && summary.Other == 0, time.Now()) {
		id := fmt.Sprintf("%x", jobs.Sum(v.queue.Vhost, v.queue.Name, kindID(group)))
		if err := v.Events.Send(ctx, protocol.EventNewKind, id, v.tally.announcement(v.queue, group)); err != nil {
			v.Log.Warn("could not announce a new kind of dead letter, and will try again", "vhost", v.queue.Vhost, "queue", v.queue.Name, "error", err)
			v.again = true
			return
		}
		v.kinds.announced(v.queue, group, time.Now())
		publish()
	}
}
