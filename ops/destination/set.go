package destination

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/warrener/warrener/ops/capacity"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/protocol"
)

// settingsAge is how long a job goes without looking for a new policy.
const settingsAge = 30 * time.Second

// Rights are the caller's permissions where its messages go.
type Rights interface {
	// MayPublish refuses, as forbidden, a message that the caller may not publish. A grant goes by the
	// queues that the message reaches, so the answer is final only once they are given.
	MayPublish(vhost, exchange, routingKey string, reached ...string) error
	// MayWrite is MayPublish as far as it goes without a routing key.
	MayWrite(vhost, exchange string) error
	// MayRead refuses a queue that the caller may not look at.
	MayRead(vhost, queue string) error
}

// Locker keeps two operations off one queue.
type Locker interface {
	// Lock waits a short while for the queue, then fails with queue_busy.
	// The context that it returns also ends if the lock is lost.
	Lock(ctx context.Context, vhost, queue string) (held context.Context, unlock func(), err error)
}

// Use says who publishes to a Set, and what.
type Use struct {
	Rights Rights
	Locks  Locker
	Gauges *capacity.Memory
	// DryRun keeps the Set from declaring, locking or renewing anything.
	DryRun bool
	// Forwards says that the messages come out of a queue, so that a destination must keep them whole.
	Forwards bool
	// Source names that queue, if it is in the same Place.
	Source string
	// KeepsOriginals says that a copy into Source makes it longer.
	KeepsOriginals bool
}

// Set is the queues that one operation publishes to. It is for one goroutine.
type Set struct {
	*Link
	Router *route.Router
	use    Use
	queues map[string]*queue
}

// queue is a member of a Set.
type queue struct {
	mgmt.Queue
	alone   []string // its name as a list, which every Address to it shares
	refusal error
	loaded  time.Time
	locked  bool
	gauged  mgmt.Queue // the settings that the gauge goes by
	gauge   *capacity.Gauge
	spare   *capacity.Spare // set if it is the source, where each copy takes its original's place
}

// NewSet returns an empty Set. Closing the Link releases what the Set has taken.
func NewSet(link *Link, use Use) *Set {
	return &Set{Link: link, Router: route.New(link.Management, link.Vhost), use: use, queues: map[string]*queue{}}
}

// MayRead refuses a queue of the Set's place that the caller may not look at.
func (s *Set) MayRead(queue string) error { return s.use.Rights.MayRead(s.Vhost, queue) }

// queue looks a queue up, once in a while, and refuses one that must get no message.
func (s *Set) queue(ctx context.Context, name string) (*queue, error) {
	q := s.queues[name]
	if q != nil && time.Since(q.loaded) < settingsAge {
		return q, q.refusal
	}
	if err := s.CheckQueue(name); err != nil {
		return nil, err
	}
	settings, err := s.Management.Queue(ctx, s.Vhost, name)
	if err != nil && !errors.Is(err, protocol.CodeQueueNotFound) {
		if q == nil {
			return nil, err
		}
		settings, err = q.Queue, q.refusal // A job outlives a restart of the management API.
	}
	if q == nil {
		q = &queue{alone: []string{name}}
		q.gauge = capacity.NewGauge(&q.gauged, s.Conn, s.Management)
		s.queues[name] = q
		if !s.use.DryRun {
			s.KeepAlive(settings)
		}
	}
	q.Queue, q.gauged, q.loaded = settings, settings, time.Now()
	if q.RejectsPublish && !s.use.DryRun {
		q.gauged.MaxLengthBytes = nil // The queue says so itself when it is full, which spares the wait for statistics.
	}
	if err == nil {
		err = s.vet(ctx, q)
	}
	q.refusal = err
	return q, err
}

func (s *Set) isSource(q *queue) bool { return q.Name == s.use.Source }

func (s *Set) vet(ctx context.Context, q *queue) error {
	switch {
	case q.Trash != nil:
		return protocol.Errorf(protocol.CodeForbidden, "%q is a trash queue, which only its own job fills", q.Name)
	case q.MessageTTL != nil && *q.MessageTTL == 0 && s.use.Forwards && !s.deadLettersArrive(ctx, q):
		return protocol.Errorf(protocol.CodeUnsupportedQueue, "%q has a message TTL of 0, so it discards what no consumer takes at once", q.Name)
	case !q.DropsHead() || q.locked:
		return nil
	case s.isSource(q) && s.use.KeepsOriginals:
		return protocol.Errorf(protocol.CodeDestinationFull, "copies into %q itself could push its own messages out", q.Name)
	case s.use.DryRun || q.spare != nil:
		return nil
	case s.isSource(q):
		var err error
		q.spare, err = capacity.ForRotation(ctx, &q.Queue, s.Conn, s.Management)
		return err
	}
	// Another operation would use the same room, or hide messages from the count by holding them.
	_, unlock, err := s.use.Locks.Lock(ctx, q.Vhost, q.Name)
	if err != nil {
		return err
	}
	q.locked = true
	s.use.Gauges.Resume(q.gauge)
	s.cleanups = append(s.cleanups, func() { s.use.Gauges.Leave(q.gauge) }, unlock)
	return nil
}

// deadLettersArrive reports whether what expires in q can reach another queue.
func (s *Set) deadLettersArrive(ctx context.Context, q *queue) bool {
	if q.DeadLetterExchange == nil {
		return false
	}
	routed, err := s.Router.Route(ctx, *q.DeadLetterExchange, *cmp.Or(q.DeadLetterRoutingKey, &q.Name), nil)
	// Where the queue sets no dead-letter key, each message's own key decides.
	return err == nil && (len(routed.Queues) > 0 || q.DeadLetterRoutingKey == nil)
}
