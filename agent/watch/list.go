package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/mgmt"
)

const (
	listingPatience = time.Minute
	// relistInterval is how soon a listing that failed is tried again.
	relistInterval = 15 * time.Second
	// trafficInterval is how often the broker collects statistics. They cost more than a listing, and matter less.
	trafficInterval, trafficRestFactor = 5 * time.Second, 4 * restFactor
	// maxCounts is how many quorum queues of a vhost are asked for their depth at each listing, on the chance that it has changed.
	maxCounts = 50
)

// vhost is what the listings of one vhost have shown.
type vhost struct {
	names                  map[string]bool // replaced, never changed
	traffic                map[string]mgmt.Traffic
	trafficAt, nextTraffic time.Time
}

// list finds the queues that the entries cover, and marks those that have changed.
func (t *term) list(ctx context.Context) {
	began, every := time.Now(), time.Duration(0)
	for _, entry := range t.entries.all {
		every = min(cmp.Or(every, entry.Interval()), entry.Interval())
	}
	ctx, cancel := context.WithTimeout(ctx, listingPatience)
	defer cancel()
	var spent time.Duration
	names, err := vhostsOf(ctx, t.Management, t.Vhost, t.entries.all)
	if err == nil {
		t.keepOnly(names)
	}
	for _, name := range names {
		took, listErr := t.listVhost(ctx, name)
		spent += took
		if listErr != nil {
			err = errors.Join(err, fmt.Errorf("vhost %q: %w", name, listErr))
		}
	}
	if t.listingTrouble.isNews(err) && !errors.Is(ctx.Err(), context.Canceled) {
		t.Log.Warn("cannot list the queues that are watched or have rules", "error", err)
	}
	listings := &t.status.Listings
	if err != nil {
		listings, every = &t.status.FailedListings, min(every, relistInterval)
	}
	t.update(func() { *listings++ })
	t.nextListing = began.Add(max(every-tick/2, min(restFactor*spent, listingPatience)))
}

// keepOnly forgets all other vhosts.
func (t *term) keepOnly(names []string) {
	kept := make(map[string]*vhost, len(names))
	for _, name := range names {
		kept[name] = cmp.Or(t.vhosts[name], &vhost{})
	}
	t.vhosts = kept
	for _, queue := range t.queues {
		if kept[queue.Vhost] == nil {
			t.forget(queue)
		}
	}
	if t.kinds != nil {
		t.kinds.keepOnly(names)
	}
}

// listVhost also gives the time that the listing itself took.
func (t *term) listVhost(ctx context.Context, name string) (time.Duration, error) {
	v, began := t.vhosts[name], time.Now()
	listed, err := t.Management.Depths(ctx, name)
	took := time.Since(began)
	if err != nil {
		return took, err
	}
	idle, watched := t.track(name, listed, began)
	t.count(ctx, name, idle)
	// This comes after the depths, since it can take a while, and what arrives from then on is new.
	t.listKinds(ctx, name, watched, began)
	if asked := time.Now(); len(idle) > 0 && asked.After(v.nextTraffic) {
		v.traffic, _ = t.Management.Traffic(ctx, name) // A broker may keep no statistics.
		v.trafficAt, v.nextTraffic = asked, asked.Add(max(trafficInterval, trafficRestFactor*time.Since(asked)))
	}
	for _, queue := range idle {
		queue.signs.addTraffic(v, queue.Name)
		// A new quorum queue is listed as empty for a while, whatever it holds.
		doubtful := !queue.signs.current && queue.signs.empty() && began.Sub(queue.found) < lag
		queue.stale = queue.stale || !doubtful && queue.changes.found(queue.signs)
	}
	return took, nil
}

// track brings the vhost's queues into line with a listing. It gives those that are not being
// visited, and so have new signs, and the patterns of each queue that is watched.
func (t *term) track(name string, listed []mgmt.Depth, at time.Time) (idle []*tracked, watched map[string][]string) {
	names, watched, covered := make(map[string]bool, len(listed)), map[string][]string{}, map[*tracked]bool{}
	for _, depth := range listed {
		names[depth.Name] = true
		id := Queue{name, depth.Name}
		wanted, isCovered := t.entries.interestIn(t.Vhost, id)
		if !isCovered || !mayRead(t.Names, &depth.Queue) {
			continue
		}
		queue := cmp.Or(t.queues[id], &tracked{Queue: id, interest: wanted, found: at})
		t.queues[id], covered[queue] = queue, true
		t.reconsider(queue, wanted)
		if len(wanted.patterns) > 0 {
			watched[depth.Name] = wanted.patterns
		}
		if !queue.visiting {
			queue.signs = signsOf(depth, at)
			idle = append(idle, queue)
		}
	}
	t.vhosts[name].names = names
	for _, queue := range t.queues {
		if queue.Vhost == name && !covered[queue] {
			t.forget(queue)
		}
	}
	return idle, watched
}

// listKinds tells the known kinds which queues are watched. It loads them on first need.
func (t *term) listKinds(ctx context.Context, vhost string, watched map[string][]string, at time.Time) {
	var patterns []string
	for _, scope := range t.entries.file.Watch {
		if scope.CoversVhost(t.Vhost, vhost) {
			patterns = append(patterns, scope.Queues)
		}
	}
	if t.kinds == nil && len(patterns) > 0 {
		t.kinds = t.loadKinds(ctx)
	}
	if t.kinds != nil {
		t.kinds.list(vhost, patterns, watched, at)
	}
}

// reconsider follows a reload, which leads to a reading only if it bears on the queue.
func (t *term) reconsider(queue *tracked, wanted interest) {
	if wanted.version != queue.version || wanted.every < queue.every {
		queue.stale, queue.rested = queue.stale || wanted.version != queue.version, time.Time{}
	}
	if queue.followed && !wanted.followed {
		t.Follower.Forget(queue.Queue)
	}
	if len(wanted.patterns) == 0 {
		t.update(func() { delete(t.reports, queue.Queue) })
	}
	queue.interest, queue.stale, queue.gone = wanted, queue.stale || queue.gone, false
}

// signsOf gives a queue that did not answer an impossible depth, so that a reading says what is wrong.
func signsOf(depth mgmt.Depth, at time.Time) signs {
	messages := *cmp.Or(depth.Messages, new(-1))
	return signs{settings: depth.Queue, ready: messages - depth.Unacknowledged, messages: messages, current: depth.Type == mgmt.Classic, at: at}
}

func (s *signs) addTraffic(v *vhost, queue string) {
	traffic, found := v.traffic[queue]
	if !found {
		return
	}
	s.traffic, s.trafficAt = &traffic, v.trafficAt
	if s.settings.Type == mgmt.Stream && !s.current {
		s.ready, s.messages, s.at = traffic.Messages, traffic.Messages, v.trafficAt
	}
}

// count asks the queues whose listed depth is late for the present one: those that seem to have
// changed, and some of the others in turn. It leaves out a queue whose lease that would renew.
func (t *term) count(ctx context.Context, vhost string, queues []*tracked) {
	slices.SortFunc(queues, func(a, b *tracked) int { return a.counted.Compare(b.counted) })
	var chosen []*tracked
	spare := maxCounts
	for _, queue := range queues {
		switch s := &queue.signs; {
		case s.current || s.settings.Expires != nil || !s.settings.PoliciesKnown && !queue.counted.IsZero():
		case s.ready != queue.changes.depth || queue.counted.IsZero():
			chosen = append(chosen, queue)
		case spare > 0:
			chosen, spare = append(chosen, queue), spare-1
		}
	}
	if len(chosen) == 0 {
		return
	}
	conn, err := t.Pool.Get(ctx, vhost)
	if err != nil {
		return // The listed depths will do.
	}
	defer t.Pool.Put(conn)
	defer conn.AbortAfter(ctx, 0)()
	for _, queue := range chosen {
		queue.counted = time.Now()
		_ = conn.Request(func(channel *amqp.Channel) error {
			state, err := conn.CountOn(channel, queue.Name)
			if err == nil {
				queue.signs.ready, queue.signs.current, queue.signs.at = state.Messages, true, queue.counted
			}
			return err
		})
	}
}
