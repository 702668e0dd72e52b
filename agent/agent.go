// Package agent wires the service to what it needs, as a daemon or in a user's own process.
// It has the settings, the HTTP port and the metrics; the work is done in the packages below it.
package agent

import (
	"context"
	"io"
	"log/slog"
	"net"
	"sync"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/agent/amqpserver"
	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/journal"
	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/agent/rules"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/agent/watch"
	"github.com/warrener/warrener/protocol"
)

// Agent is one replica of the daemon.
type Agent struct {
	*core
	journal  *journal.Journal
	events   *jobs.Events
	service  *service.Service
	server   *amqpserver.Server
	rules    *rules.Rules
	watcher  *watch.Watcher
	metrics  *metrics
	listener net.Listener
	support  sync.WaitGroup

	journalSetting                  string
	storeTrouble, managementTrouble link.Trouble
}

// Serve runs an agent with the environment's settings until ctx ends.
func Serve(ctx context.Context, logs io.Writer) error {
	config, err := LoadConfig()
	if err != nil {
		return err
	}
	log, err := config.Logger(logs)
	if err != nil {
		return err
	}
	limitHeap(config.HoldBytes)
	return Run(ctx, config, log)
}

// Run runs an agent until ctx ends. It fails only on a wrong set-up: a broker that is away is waited for.
func Run(ctx context.Context, config Config, log *slog.Logger) error {
	agent, err := New(config, log)
	if err != nil {
		return err
	}
	return agent.Run(ctx)
}

// New checks the settings and opens the HTTP port, which Run closes.
func New(config Config, log *slog.Logger) (*Agent, error) {
	journalSetting, err := config.journalSetting()
	if err != nil {
		return nil, err
	}
	core, err := newCore(config, log)
	if err != nil {
		return nil, err
	}
	listener, err := listen(config)
	if err != nil {
		return nil, err
	}
	a := &Agent{core: core, listener: listener, journalSetting: journalSetting}
	parts, index := &a.parts, jobs.NewIndex()
	a.journal = journal.New(a.dialer, parts.Names, parts.Instance, index, parts.Log)
	a.events = jobs.NewEvents(a.dialer, parts.Names, parts.Log)
	a.metrics = newMetrics(a)
	parts.Meter = a.metrics.messageCounter
	parts.Jobs = jobs.New(jobs.Config{
		History: jobs.History{Index: index, Store: a.journal, Instance: parts.Instance},
		Stages:  parts.Stages, Announce: a.announce, Log: parts.Log,
	})
	a.service = service.New(*parts)
	a.server = amqpserver.New(amqpserver.Config{
		Service: a.service, Names: parts.Names, Dialer: a.dialer, Pool: parts.Pool, Management: parts.Management, Guard: parts.Guard,
		Stages: parts.Stages, Observer: a.metrics, Log: parts.Log,
	})
	a.rules = rules.New(rules.Config{
		Instance: parts.Instance, Names: parts.Names, Vhost: parts.Vhost, File: a.file, Dialer: a.dialer, Management: parts.Management,
		Locks: a.locks, Service: a.service, Publish: a.events.Publish, Log: parts.Log,
	})
	a.service.UseRules(a.rules)
	a.watcher = watch.New(watch.Config{
		File: a.file.Current, Names: parts.Names, Vhost: parts.Vhost, Dialer: a.dialer, Pool: parts.Pool, Management: parts.Management,
		Locks: a.locks, Service: a.service, Jobs: parts.Jobs, Events: a.events, HoldMessages: config.HoldMessages, Follower: a.rules, Log: parts.Log,
	})
	a.metrics.registry.MustRegister(watchCollector{a.watcher}, a.rules)
	return a, nil
}

func (a *Agent) announce(job protocol.Job) {
	if job.State != protocol.JobRunning {
		a.metrics.jobs.WithLabelValues(string(job.State)).Inc()
	}
	a.events.Announce(job)
}

// HTTPAddr is where the agent serves its metrics and probes.
func (a *Agent) HTTPAddr() net.Addr { return a.listener.Addr() }

// Run serves until ctx ends, and returns once its commands have been answered. Call it once. It ends
// early, with an error, if the management API is another broker's or agents of another user are serving.
func (a *Agent) Run(ctx context.Context) error {
	log, stages := a.parts.Log, a.parts.Stages
	work, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, stages.Begin)()
	log.Info("starting", "version", protocol.Version, "vhost", a.parts.Vhost, "http", a.HTTPAddr().String())

	// Work ends first, then the events about it are sent, and what supports both ends last.
	var events sync.WaitGroup
	a.support.Go(func() { a.serveHTTP(stages.Outbound) })
	a.support.Go(func() { a.file.Watch(stages.Outbound, log) })
	a.support.Go(func() { a.notifySystemd(ctx) })
	events.Go(func() { a.events.Run(stages.Outbound) })
	work.Go(func() error { return a.serve(ctx, work) })

	err := work.Wait()
	a.events.Close()
	events.Wait()
	stages.End()
	a.support.Wait()
	a.close()
	log.Info("stopped")
	return err
}

// serve starts the parts of the work, each once what it relies on has been checked.
func (a *Agent) serve(ctx context.Context, work *errgroup.Group) error {
	if err := a.verifyManagement(ctx); err != nil {
		return err
	}
	outbound := a.parts.Stages.Outbound
	work.Go(func() error { return a.keepVerifying(ctx) })
	work.Go(func() error { a.parts.Ship.Run(ctx); return nil })
	a.support.Go(func() { a.locks.HoldPresence(outbound, a.parts.Instance, a.parts.Log) })
	a.support.Go(func() { a.rules.Follow(outbound) })
	inMemory := a.chooseStore(ctx)
	if !inMemory {
		a.openJournal(outbound)
	}
	work.Go(func() error { a.parts.Jobs.Reap(ctx, a.locks.IsPresent); return nil })
	work.Go(func() error { a.watcher.Run(ctx); return nil })
	return a.server.Run(ctx, inMemory)
}

func (a *Agent) notifySystemd(ctx context.Context) {
	notify := func(state string) {
		if _, err := daemon.SdNotify(false, state); err != nil {
			a.parts.Log.Warn("cannot notify systemd", "error", err)
		}
	}
	if link.Poll(ctx, func() (bool, error) { return a.Ready(), nil }) == nil {
		a.parts.Log.Info("ready")
		notify(daemon.SdNotifyReady)
	}
	<-ctx.Done()
	a.parts.Log.Info("stopping")
	notify(daemon.SdNotifyStopping)
}
