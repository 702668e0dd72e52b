// Package rules carries out the rules of the configuration file.
//
// A rule is a caller of the service like any other. The watcher reads a queue when it has changed or something
// in it is due, and shows each message to the rules. A pass then works out what is due, and runs jobs on those
// messages by checksum. What a message does not say of itself, such as how often it has been retried by a
// framework that drops headers, is kept in a notebook: a stream that every replica follows.
package rules

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrener/warrener/agent/journal"
	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// storePatience is how long the notebook's stream may take to answer.
const storePatience = 20 * time.Second

var errNoStore = protocol.Errorf(protocol.CodeBrokerUnavailable, "the stream in which rules keep their state did not answer in time").
	WithHint("check the broker's alarms and the agent's log")

// Config is what rules work with.
type Config struct {
	Instance string
	Names    protocol.Names
	// Vhost is the agent's own.
	Vhost      string
	File       *config.Live
	Dialer     *broker.Dialer
	Management *mgmt.Client
	Locks      *lock.Locks
	Service    *service.Service
	// Publish sends an event. It must not block.
	Publish func(key, messageID string, body any)
	Log     *slog.Logger
}

// Rules is a watch.Follower, a service.Rules and a prometheus.Collector.
type Rules struct {
	config Config
	book   *notebook
	stream *journal.Journal
	// refusal is why the broker will not have the stream, without which no rule runs.
	refusal atomic.Pointer[protocol.Error]
	leading atomic.Bool
	// untidy says that the notebook may have queues that are gone.
	untidy atomic.Bool

	// braking lets one pass at a time decide whether a rule pauses itself.
	braking sync.Mutex

	mutex sync.Mutex
	acted map[ruleAction]int
}

type ruleAction struct{ rule, action string }

// New connects to nothing.
func New(config Config) *Rules {
	book := newNotebook()
	return &Rules{
		config: config, book: book, acted: map[ruleAction]int{},
		stream: journal.NewLasting(config.Dialer, config.Names, config.Names.Rules(), streamBytes, config.Instance, book, config.Log),
	}
}

// Follow keeps the notebook up to date until ctx ends. It declares nothing until there is a rule.
func (r *Rules) Follow(ctx context.Context) {
	_ = link.Poll(ctx, func() (bool, error) { return len(r.config.File.Current().Rules) > 0, nil })
	link.Keep(ctx, r.config.Log, "rules", func(ctx context.Context, _ func()) error {
		reason, err := r.stream.Unavailable(ctx)
		if err != nil {
			return err
		}
		if reason != "" {
			r.refusal.Store(protocol.Errorf(protocol.CodeBrokerUnavailable, "rules keep their state in a stream, and %s", reason))
			return errors.New(reason)
		}
		r.refusal.Store(nil)
		r.stream.Run(ctx)
		return nil
	})
}

// sync waits until the notebook has what any replica wrote before the call.
func (r *Rules) sync(ctx context.Context) error {
	if refusal := r.refusal.Load(); refusal != nil {
		return refusal
	}
	ctx, cancel := context.WithTimeoutCause(ctx, storePatience, errNoStore)
	defer cancel()
	return r.stream.Sync(ctx)
}

// write returns once the change is in the notebook, and so is all that any replica wrote before it.
func (r *Rules) write(ctx context.Context, c change) error {
	for part := range c.parts() {
		entry, err := part.entry()
		if err != nil {
			return err
		}
		patient, cancel := context.WithTimeoutCause(ctx, storePatience, errNoStore)
		_, err = r.stream.Append(patient, entry.Stamp(r.config.Instance))
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// earliest ignores zero times, which stand for never.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// notBefore puts a time off until the latest of the bounds. Never stays never.
func notBefore(t time.Time, bounds ...time.Time) time.Time {
	for _, bound := range bounds {
		if !t.IsZero() && t.Before(bound) {
			t = bound
		}
	}
	return t
}
