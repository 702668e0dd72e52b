package rules

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/agent/watch"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

// maxPassed bounds the queues of a death history in which a message is looked for.
const maxPassed = 4

// sighting is what one message says of itself.
type sighting struct {
	rule     *config.Rule
	checksum plan.ID
	traits   message.Traits
	// readBefore is false if no reading can have met the message. Each leaves a mark.
	readBefore bool
	// requeues and moves are what its headers count.
	requeues, moves int
	// failed and arrived are zero unless the message records them beyond doubt.
	failed, arrived time.Time
	// home is where a requeue would send it, unless there is an obstacle.
	home     place
	obstacle string
	// passed are the other queues that it has died in.
	passed []place
}

// reading collects the messages of one queue that any rule covers. It asks nothing of the notebook.
type reading struct {
	rules   *Rules
	file    *config.Config
	queue   watch.Queue
	began   time.Time
	covered []*config.Rule
	filters []*filter.Filter
	seen    []sighting
	// overflow counts by rule the messages past those that can be kept track of.
	overflow map[*config.Rule]int
	// rotated says that it went past the hold budget.
	rotated bool
	took    time.Duration

	counts protocol.Counts
	err    error
}

func (r *Rules) newReading(file *config.Config, queue watch.Queue) *reading {
	read := &reading{rules: r, file: file, queue: queue, began: time.Now(), overflow: map[*config.Rule]int{}}
	bodies := body.NewDecoder(file.Protobuf.Schemas())
	for i := range file.Rules {
		if rule := &file.Rules[i]; rule.Covers(r.config.Vhost, queue.Vhost, queue.Name) {
			where, _ := filter.Compile(rule.Selection(), bodies) // The file's check has compiled it once.
			read.covered, read.filters = append(read.covered, rule), append(read.filters, where)
		}
	}
	return read
}

// read makes a reading beside those of the watcher.
func (r *Rules) read(ctx context.Context, file *config.Config, queue watch.Queue, how service.Reading) *reading {
	read := r.newReading(file, queue)
	how.Vhost, how.Queue, how.Each, how.GroupBy = queue.Vhost, queue.Name, read.See, []string{"true"}
	result, err := r.config.Service.Read(ctx, how)
	read.counts, read.err, read.rotated, read.took = result.Counts, err, how.Rotate, time.Since(read.began)
	return read
}

// version stands for the queue's rules.
func (read *reading) version() uint64 {
	encoded, _ := json.Marshal(read.covered) // They came from a file, so they can be written.
	return hash("rules", encoded)
}

// See gives a message to the first rule that matches it.
func (read *reading) See(ctx context.Context, m *message.Message) {
	first := slices.IndexFunc(read.filters, func(where *filter.Filter) bool {
		matches, _ := where.Match(ctx, m) // With an error it does not.
		return matches
	})
	switch {
	case first < 0:
	case len(read.seen) < maxQueueNotes:
		read.seen = append(read.seen, sight(m, read.queue.Vhost, read.covered[first]))
	default:
		read.overflow[read.covered[first]]++
	}
}

func sight(m *message.Message, vhost string, rule *config.Rule) sighting {
	s := sighting{
		rule: rule, checksum: plan.IDOf(m.Identity()), readBefore: m.Redelivered || m.Job() != "",
		failed: origin.LatestFailure(m.Origin(), m.Headers), arrived: m.Finder.Arrival(&m.Delivery, m.Queue),
	}
	// A message is known by what a requeue would send, since each failure may put a new envelope around that.
	out, retry := m.Retry()
	s.traits, s.requeues, s.moves = out.Traits(), counter(out, protocol.HeaderRequeueCount), counter(out, protocol.HeaderMoveCount)
	if home, skip := m.Finder.Home(retry, out.Headers); skip == "" {
		s.home = placeOf(vhost, home)
	}
	if len(rule.Retry) > 0 {
		s.obstacle = m.Obstacle()
	}
	deaths := origin.Deaths(m.Headers)
	for _, death := range deaths[:min(len(deaths), maxPassed)] {
		table, _ := death.(amqp.Table)
		if queue, named := table["queue"].(string); named && placeOf(vhost, queue) != s.home {
			s.passed = append(s.passed, placeOf(vhost, queue))
		}
	}
	return s
}

func counter(m message.Copy, header string) int {
	count, _ := origin.WholeNumber(m.Headers[header])
	return int(min(max(count, 0), 1<<30))
}
