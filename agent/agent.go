// Package agent is the daemon: it takes commands from RabbitMQ, runs them and replies.
//
// A command is acknowledged before it runs, and one that changes something never
// runs after a redelivery. Intake, replies, the journal and locks each have a
// connection of their own, so a fault or an alarm on one leaves the others working.
package agent

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/agent/httpapi"
	"github.com/warrener/warrener/agent/journal"
	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/internal/broker"
	configfile "github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/ship"
	"github.com/warrener/warrener/protocol"
)

// Both count from the signal to stop. Jobs are interrupted at once.
const (
	// shortGrace lets other commands finish.
	shortGrace = 2 * time.Second
	// shutdownLimit is for replies and journal entries that the broker does not take.
	shutdownLimit = 15 * time.Second
)

var errStopping = protocol.Errorf(protocol.CodeInterrupted, "the agent was told to stop").
	WithHint("what was done stays done; send a new command for the rest")

// Agent is one replica.
type Agent struct {
	log      *slog.Logger
	instance string
	names    protocol.Names
	vhost    string // the control vhost

	file       *configfile.Live
	dialer     *broker.Dialer
	pool       *broker.Pool
	management *mgmt.Client
	guard      *access.Guard
	locks      *lock.Locks
	journal    *journal.Journal
	ship       *ship.Service
	messages   *ops.Messages
	proxy      httpapi.Proxy

	handlers  map[*protocol.Spec]handler
	admission *admission
	jobs      *jobs
	replies   *replies
	events    *events
	metrics   *metrics
	listener  net.Listener

	consuming atomic.Bool
	commands  sync.WaitGroup
}

// lifetimes are the stages of stopping, in the order in which they end.
type lifetimes struct {
	jobs, commands, outbound context.Context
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
	defer spareCollector()()
	return Run(ctx, config, log)
}

// Run runs an agent until ctx ends. It fails only on a bad setting: a broker that is away is waited for.
func Run(ctx context.Context, config Config, log *slog.Logger) error {
	agent, err := New(config, log)
	if err == nil {
		agent.Run(ctx)
	}
	return err
}

// New checks the settings and opens the HTTP port, which Run closes.
func New(config Config, log *slog.Logger) (*Agent, error) {
	host, _ := os.Hostname()
	a := &Agent{instance: host + "-" + newID()[:8], admission: newAdmission()}
	a.log = log.With("instance", a.instance)
	err := config.checkBudget()
	if err != nil {
		return nil, err
	}
	if a.file, err = configfile.Open(config.ConfigFile); err != nil {
		return nil, err
	}
	if a.names, err = config.Names(); err != nil {
		return nil, err
	}
	if a.dialer, err = config.Dialer(); err != nil {
		return nil, err
	}
	a.vhost = a.dialer.URI().Vhost
	if a.management, err = mgmt.New(config.ManagementSettings, a.dialer); err != nil {
		return nil, err
	}
	if a.guard, err = access.New(config.AccessSettings, a.dialer.URI().Username, a.vhost, a.names, a.management); err != nil {
		return nil, err
	}
	if a.ship, err = ship.New(config.ShipSettings, a.dialer, a.management, a.names, a.instance, a.log); err != nil {
		return nil, err
	}
	if a.listener, err = listen(config); err != nil {
		return nil, err
	}

	a.pool = broker.NewPool(a.dialer)
	a.locks = lock.New(a.dialer, a.management, a.names, lock.Patience)
	a.journal = journal.New(a.dialer, a.names, a.instance, a.log)
	a.messages = ops.NewMessages(ops.Config{
		Names: a.names, Vhost: a.vhost, Pool: a.pool, Management: a.management, Locks: a.locks,
		HoldMessages: config.HoldMessages, HoldBytes: config.HoldBytes,
	})
	a.proxy = httpapi.Proxy{Management: a.management, Names: a.names, Vhost: a.vhost}
	a.replies = newReplies(a.dialer, a.pool)
	a.events = newEvents(a.dialer, a.names, a.log)
	a.metrics = newMetrics(a)
	a.jobs = &jobs{
		instance: a.instance, journal: a.journal, locks: a.locks, events: a.events, metrics: a.metrics, log: a.log,
		running: map[string]*job{},
	}
	a.handlers = a.bindHandlers()
	return a, nil
}

// HTTPAddr is where the agent serves its metrics and probes.
func (a *Agent) HTTPAddr() net.Addr { return a.listener.Addr() }

// Ready reports whether the agent has declared its topology and is consuming commands.
func (a *Agent) Ready() bool {
	select {
	case <-a.journal.Opened():
		return a.consuming.Load()
	default:
		return false
	}
}

// Run serves until ctx ends, and returns once its commands have been answered. Call it once.
func (a *Agent) Run(ctx context.Context) {
	var life lifetimes
	var endJobs, endCommands, endOutbound func()
	life.jobs, endJobs = outlive(ctx, 0)
	life.commands, endCommands = outlive(ctx, shortGrace)
	life.outbound, endOutbound = outlive(ctx, shutdownLimit)
	a.log.Info("starting", "version", protocol.Version, "vhost", a.vhost, "http", a.HTTPAddr().String())

	var foreground, background sync.WaitGroup
	background.Go(func() { a.serveHTTP(life.outbound) })
	background.Go(func() { a.file.Watch(life.outbound, a.log) })
	background.Go(func() { a.journal.Run(life.outbound) })
	background.Go(func() { a.locks.HoldPresence(life.outbound, a.instance, a.log) })
	background.Go(func() {
		<-life.outbound.Done()
		a.replies.close()
	})
	announced := make(chan struct{})
	go func() {
		defer close(announced)
		a.events.run(life.outbound)
	}()
	foreground.Go(func() { a.ship.Run(ctx) })
	foreground.Go(func() { a.jobs.reap(ctx) })
	foreground.Go(func() { a.notifySystemd(ctx) })

	(&intake{Agent: a, life: life}).run(ctx)

	a.commands.Wait()
	foreground.Wait()
	a.events.close()
	<-announced
	endJobs()
	endCommands()
	endOutbound()
	background.Wait()
	a.locks.Close()
	a.pool.Close()
	a.management.Close()
	a.log.Info("stopped")
}

// outlive returns a context that ends, as interrupted, a while after parent does.
func outlive(parent context.Context, by time.Duration) (ctx context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	context.AfterFunc(parent, func() {
		_ = pause.For(ctx, by)
		cancel(errStopping)
	})
	return ctx, func() { cancel(errStopping) }
}

func (a *Agent) notifySystemd(ctx context.Context) {
	notify := func(state string) {
		if _, err := daemon.SdNotify(false, state); err != nil {
			a.log.Warn("cannot notify systemd", "error", err)
		}
	}
	if link.Poll(ctx, func() (bool, error) { return a.Ready(), nil }) == nil {
		a.log.Info("ready")
		notify(daemon.SdNotifyReady)
	}
	<-ctx.Done()
	a.log.Info("stopping")
	notify(daemon.SdNotifyStopping)
}

// newID returns 80 random bits.
func newID() string { return strings.ToLower(rand.Text()[:16]) }
