// Package watch reads the queues that the configuration file's watch and rules name.
//
// One replica does it, the holder of a lock. It lists the queues, which costs no delivery, and reads one only
// if it has changed or its Follower has something due. That one reading serves the metrics, the announcement
// of new kinds and the Follower. It is a summary like anyone's, so it is refused where a look is not free.
package watch

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// tick is how soon a reload, or something that is due, is noticed.
const tick = 200 * time.Millisecond

// Config is what a Watcher works with.
type Config struct {
	File  func() *config.Config
	Names protocol.Names
	// Vhost is the agent's own.
	Vhost      string
	Dialer     *broker.Dialer
	Pool       *broker.Pool
	Management *mgmt.Client
	Locks      *lock.Locks
	Service    *service.Service
	Jobs       *jobs.Jobs
	Events     *jobs.Events
	// HoldMessages is the hold budget of one operation.
	HoldMessages int
	Follower     Follower
	Log          *slog.Logger
}

// Watcher is one replica's part in watching.
type Watcher struct {
	Config

	mutex   sync.Mutex
	status  Status
	reports map[Queue]Report
}

// Status is what this replica knows.
type Status struct {
	Configured, Leading bool
	// Listings counts the times that the queues of every vhost were listed, and FailedListings the other attempts.
	Listings, FailedListings, Readings int
	// Reports is empty unless it is Leading.
	Reports []Report
}

// New returns a Watcher that works while Run does.
func New(config Config) *Watcher {
	return &Watcher{Config: config, reports: map[Queue]Report{}}
}

// Status reads no queue.
func (w *Watcher) Status() Status {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	status := w.status
	status.Reports = slices.Collect(maps.Values(w.reports))
	return status
}

func (w *Watcher) update(change func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	change()
}

// Run takes part until ctx ends. While the file names no queues it asks the broker nothing.
func (w *Watcher) Run(ctx context.Context) {
	for {
		if entries := w.entries(w.File()); len(entries.all) > 0 {
			w.update(func() { w.status.Configured = true })
			w.standFor(ctx)
			w.update(func() { w.status.Configured = false })
		}
		if pause.For(ctx, tick) != nil {
			return
		}
	}
}

// standFor leads whenever no other replica does, for as long as the file names queues.
func (w *Watcher) standFor(ctx context.Context) {
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	go func() {
		for pause.For(ctx, tick) == nil {
			if len(w.entries(w.File()).all) == 0 {
				withdraw()
			}
		}
	}()
	link.Keep(ctx, w.Log, "watch", func(ctx context.Context, up func()) error {
		held, unlock, err := w.Locks.Lead(ctx, "watch")
		if err != nil {
			return err
		}
		defer unlock()
		up()
		w.Log.Info("this replica now watches the queues and runs the rules")
		w.update(func() { w.status.Leading = true })
		newTerm(w).run(held)
		w.update(func() {
			w.status.Leading = false
			clear(w.reports)
		})
		return context.Cause(held)
	})
}

// entries are one configuration's reasons to read queues.
type entries struct {
	file *config.Config
	// all begins with those of watch, of which there are watches.
	all     []Entry
	watches int
	// origins stands for the conventions by which origins are read.
	origins string
}

func (w *Watcher) entries(file *config.Config) entries {
	origins, _ := json.Marshal(file.Origins) // It holds nothing but text.
	e := entries{file: file, watches: len(file.Watch), origins: string(origins)}
	for _, scope := range file.Watch {
		e.all = append(e.all, Entry{QueueScope: scope, Version: "watch"})
	}
	e.all = append(e.all, w.Follower.Entries(file)...)
	return e
}

// interest is what the entries want of one queue.
type interest struct {
	// patterns are those of the watch entries that match it.
	patterns []string
	followed bool
	every    time.Duration
	// version changes when the same messages would be judged differently.
	version string
}

func (e *entries) interestIn(home string, queue Queue) (wanted interest, covered bool) {
	for i, entry := range e.all {
		if !entry.Covers(home, queue.Vhost, queue.Name) {
			continue
		}
		if !covered || entry.Interval() < wanted.every {
			wanted.every = entry.Interval()
		}
		covered, wanted.followed = true, i >= e.watches
		wanted.version += entry.Version
		if i < e.watches {
			wanted.patterns = append(wanted.patterns, entry.Queues)
		}
	}
	wanted.version += e.origins
	return wanted, covered
}
