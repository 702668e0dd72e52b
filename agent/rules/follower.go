package rules

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/agent/watch"
	"github.com/warrener/warrener/internal/config"
	sleep "github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

const (
	tidyInterval   = time.Second
	expiryInterval = time.Minute
)

// Entries has none until the notebook has been read, since a rule might be paused.
func (r *Rules) Entries(file *config.Config) (entries []watch.Entry) {
	if !r.book.CaughtUp() {
		return nil
	}
	for _, rule := range file.Rules {
		version, _ := json.Marshal(rule) // It came from a file, so it can be written.
		entries = append(entries, watch.Entry{QueueScope: rule.QueueScope, Version: string(version)})
	}
	return entries
}

// Begin implements watch.Follower.
func (r *Rules) Begin(file *config.Config, queue watch.Queue) watch.Reading {
	return r.newReading(file, queue)
}

// End acts on the watcher's reading. While a backlog lasts it reads on by itself, until the watcher's next turn.
func (read *reading) End(ctx context.Context, counts protocol.Counts, err error) (changed bool) {
	if len(read.covered) == 0 {
		return false
	}
	read.counts, read.err = counts, err
	r := read.rules
	for p := r.newPass(read, nil); ; {
		if err := p.run(ctx); err != nil {
			if !lock.GaveWay(err) && !errors.Is(err, errOutOfDate) && ctx.Err() == nil {
				r.config.Log.Warn("the rules could not run on a queue", "vhost", read.queue.Vhost, "queue", read.queue.Name, "error", err)
			}
			return true
		}
		changed = changed || p.ranJobs || p.read.rotated
		switch deep := r.deepDue(p.state); {
		case p.backlog && time.Since(read.began) < read.covered[0].Interval():
			p = p.readAgain(ctx, false)
		case !deep.IsZero() && time.Now().After(deep) && !p.backlog && !p.read.rotated && p.read.err == nil:
			p = p.readAgain(ctx, true)
		default:
			return changed || r.config.File.Current() != read.file
		}
	}
}

// Due implements watch.Follower.
func (r *Rules) Due(queue watch.Queue) time.Time {
	at := placeOf(queue.Vhost, queue.Name)
	state := r.book.queue(at)
	due := r.deepDue(state)
	for rule, s := range state.Rules {
		due = earliest(due, r.book.restraints(rule).next(s, at))
	}
	return due
}

// deepDue is when to rotate a queue in order to read all of it. That is never while all of its rules are paused.
func (r *Rules) deepDue(state queueState) time.Time {
	for rule := range state.Rules {
		if !r.book.restraints(rule).pause.holds() {
			return state.Deep.Wanted
		}
	}
	return time.Time{}
}

// Forget implements watch.Follower.
func (r *Rules) Forget(watch.Queue) { r.untidy.Store(true) }

// Lead keeps the notebook small.
func (r *Rules) Lead(ctx context.Context) {
	r.leading.Store(true)
	defer r.leading.Store(false)
	if r.book.AwaitCaughtUp(ctx) != nil {
		return
	}
	r.untidy.Store(true)
	var expired, failed time.Time
	for sleep.For(ctx, tidyInterval) == nil {
		var err error
		now := time.Now()
		if now.Sub(failed) > expiryInterval && r.untidy.Swap(false) {
			err = r.forgetQueues(ctx)
		}
		if err != nil {
			failed = now
			r.untidy.Store(true)
		}
		if now.Sub(expired) > expiryInterval {
			expired = now
			if ids := r.book.expired(now); ids != nil {
				err = errors.Join(err, r.write(ctx, change{Forget: ids}))
			}
		}
		if all, due := r.book.restatement(); due {
			err = errors.Join(err, r.write(ctx, all))
		}
		if err != nil && ctx.Err() == nil {
			r.config.Log.Warn("could not tidy the state of the rules", "error", err)
		}
	}
}

// forgetQueues drops the queues that have been deleted, or that no rule covers any more.
func (r *Rules) forgetQueues(ctx context.Context) error {
	gone := map[place]bool{}
	for _, state := range r.book.allQueues() {
		gone[placeOf(state.Vhost, state.Name)] = true
	}
	for _, rule := range r.config.File.Current().Rules {
		queues, err := r.queuesOf(ctx, &rule)
		if err != nil {
			return err
		}
		for _, queue := range queues {
			delete(gone, placeOf(queue.Vhost, queue.Name))
		}
	}
	if len(gone) == 0 {
		return nil
	}
	return r.write(ctx, change{ForgetQueues: slices.Collect(maps.Keys(gone))})
}

func (r *Rules) queuesOf(ctx context.Context, rule *config.Rule) ([]watch.Queue, error) {
	return watch.Find(ctx, r.config.Management, r.config.Names, r.config.Vhost, rule.QueueScope)
}
