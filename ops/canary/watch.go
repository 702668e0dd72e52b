// Package canary finds out whether the few messages that a job sends on trial have failed again.
package canary

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Watch is the queues in which a job's trial copies would land if they failed. It is for one goroutine.
type Watch struct {
	to    *destination.Set
	job   string
	look  Look
	wait  time.Duration
	began time.Time

	source       *watched // it has no name if it is in another vhost, where no failure leads
	others       map[string]*watched
	undeclared   map[string]bool // error queues that did not exist at the start
	destinations map[string]bool
	settings     map[string]*mgmt.Queue
	traits       map[uint64]bool // of the trial copies
}

// watched is a queue in which a failure would show.
type watched struct {
	*mgmt.Queue
	before int // messages that it has unless something arrives
	// settled of those are surely still at its front, unless it drops or reorders messages.
	settled int
	// originals are the trial's own messages, where a copy has left them in the source.
	originals map[protocol.Checksum]int

	highest int  // the most messages that it has been counted to have during the wait
	fell    bool // a later count was lower, or failed
}

// expiryPoll is how often a queue with a message TTL is counted during the wait, so that an arrival is unlikely to hide an expiry.
const expiryPoll = 100 * time.Millisecond

// tally notes a count of the queue.
func (q *watched) tally(state amqp.Queue, err error) {
	q.fell = q.fell || err != nil || state.Messages < max(q.highest, q.before)
	q.highest = max(q.highest, state.Messages)
}

// NewWatch returns a Watch for a job that will wait that long after its trial. source is nil if it is not in to's vhost.
func NewWatch(to *destination.Set, source *mgmt.Queue, job string, wait time.Duration, look Look) *Watch {
	return &Watch{
		to: to, job: job, look: look, wait: wait, began: time.Now(), source: &watched{Queue: cmp.Or(source, &mgmt.Queue{})},
		others: map[string]*watched{}, undeclared: map[string]bool{}, destinations: map[string]bool{},
		settings: map[string]*mgmt.Queue{}, traits: map[uint64]bool{},
	}
}

// Expect must be told of each trial copy, m, before it is sent to queues. It refuses one whose failure could not be seen.
func (w *Watch) Expect(ctx context.Context, original *message.Message, m *broker.Message, queues []string) error {
	for _, trait := range message.Copy(m.Publishing).Traits() {
		w.traits[trait] = trait != 0
	}
	for _, name := range queues {
		w.destinations[name] = true
		delete(w.others, name) // A copy that is there has not failed.
	}
	for _, name := range queues {
		queue, err := w.lookUp(ctx, name)
		if err == nil {
			err = w.follow(ctx, queue, m.Key, m.Headers, map[string]bool{})
		}
		if err == nil {
			err = w.watchErrorQueues(ctx, name, errorQueues(original, name, w.source.Name == ""))
		}
		if err != nil && !errors.Is(err, protocol.CodeQueueNotFound) {
			return err
		}
	}
	return nil
}

// follow watches where from would dead-letter a message. passed has the queues that led to from.
func (w *Watch) follow(ctx context.Context, from *mgmt.Queue, key string, headers amqp.Table, passed map[string]bool) error {
	if from.DeadLetterExchange == nil || passed[from.Name] {
		return nil
	}
	passed[from.Name] = true
	key = *cmp.Or(from.DeadLetterRoutingKey, &key)
	routed, err := w.to.Router.Route(ctx, *from.DeadLetterExchange, key, headers)
	if errors.Is(err, protocol.CodeExchangeNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if routed.Uncertain == "" && slices.Contains(routed.Queues, w.source.Name) {
		return nil // The source is checked in any case.
	}
	var consumed string
	seen := false
	for _, name := range routed.Queues {
		if w.destinations[name] || name == w.source.Name {
			continue
		}
		target, err := w.watch(ctx, name)
		if err != nil {
			return err
		}
		if target == nil {
			consumed = name
			continue
		}
		seen = true
		if w.fleeting(target) {
			if err := w.follow(ctx, target.Queue, key, headers, passed); err != nil {
				return err
			}
		}
	}
	if consumed != "" && (!seen || routed.Uncertain != "") {
		return unseen(from.Name, consumed)
	}
	return nil
}

// unseen is the refusal of a trial whose failures would go from one queue to another that has consumers.
func unseen(from, consumed string) error {
	return protocol.Errorf(protocol.CodeUnsupportedQueue,
		"a canary cannot tell whether messages fail in %q: its dead letters go to %q, whose consumers would take them unseen", from, consumed).
		WithHint(byHand)
}

const byHand = "send a few with `limit` and without `canary`, and check on them yourself"

// watch counts a queue before the first copy can reach it. It gives nil for one whose consumers would take the copy away.
func (w *Watch) watch(ctx context.Context, name string) (*watched, error) {
	if known := w.others[name]; known != nil {
		return known, nil
	}
	queue, err := w.lookUp(ctx, name)
	if err != nil {
		return nil, err
	}
	state, err := w.count(ctx, name)
	if err != nil || state.Consumers > 0 && queue.Type != mgmt.Stream {
		return nil, err
	}
	if err := w.to.MayRead(name); err != nil {
		return nil, protocol.Errorf(protocol.CodeForbidden, "a canary would have to read %q, where a failed message may land: %s", name, protocol.AsError(err).Message).
			WithHint(byHand)
	}
	w.others[name] = &watched{Queue: queue, before: state.Messages, settled: state.Messages}
	return w.others[name], nil
}

// fleeting reports whether a failed copy could expire from the queue before the wait is over.
func (w *Watch) fleeting(queue *watched) bool {
	const trialTime = time.Minute
	return queue.MessageTTL != nil && *queue.MessageTTL < w.wait+trialTime
}

func (w *Watch) lookUp(ctx context.Context, name string) (*mgmt.Queue, error) {
	if w.settings[name] == nil {
		queue, err := w.to.Management.Queue(ctx, w.to.Vhost, name)
		if err != nil {
			return nil, err
		}
		w.settings[name] = &queue
	}
	return w.settings[name], nil
}

func (w *Watch) count(ctx context.Context, name string) (amqp.Queue, error) {
	conn, err := w.to.Conn(ctx)
	if err != nil {
		return amqp.Queue{}, err
	}
	return conn.Count(name)
}

// Await waits, and fails with bounced unless the watched queues are shown to be free of trial copies.
// trial is the counts of the walk that sent them, and kept has the originals that it left in the source.
// alive is called at least once a second.
func (w *Watch) Await(ctx context.Context, trial protocol.Counts, kept []protocol.Checksum, alive func()) error {
	w.source.before = trial.Total - trial.Removed - trial.Saved
	w.source.settled = w.source.before - trial.Rotated
	w.source.originals = map[protocol.Checksum]int{}
	for _, checksum := range kept {
		w.source.originals[checksum]++
	}
	queues := slices.Collect(maps.Values(w.others))
	if w.source.Name != "" {
		queues = slices.Insert(queues, 0, w.source)
	}
	fleeting := slices.DeleteFunc(slices.Clone(queues), func(queue *watched) bool { return !w.fleeting(queue) })
	every := time.Second
	for _, queue := range fleeting {
		every = min(every, max(*queue.MessageTTL/3, 20*time.Millisecond))
	}
	over, checks, polls := time.After(w.wait), time.Tick(every), time.Tick(expiryPoll)
	for alive(); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-over:
			if err := w.checkAll(ctx, queues); err != nil {
				return err
			}
			return w.checkUndeclared(ctx)
		case <-polls:
			for _, queue := range queues {
				if queue.MessageTTL != nil {
					queue.tally(w.count(ctx, queue.Name))
				}
			}
		case <-checks:
			if err := w.checkAll(ctx, fleeting); err != nil {
				return err
			}
			alive()
		}
	}
}
