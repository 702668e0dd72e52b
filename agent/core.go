package agent

import (
	"log/slog"
	"os"
	"time"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/agent/shutdown"
	"github.com/warrener/warrener/internal/broker"
	configfile "github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/ops/ship"
)

// core is what an agent and direct work have in common: all of the service's parts but its jobs and its meter.
type core struct {
	parts  service.Config
	file   *configfile.Live
	dialer *broker.Dialer
	locks  *lock.Locks
}

// newCore checks the settings and connects to nothing.
func newCore(config Config, log *slog.Logger) (*core, error) {
	if err := config.checkBudget(); err != nil {
		return nil, err
	}
	file, err := configfile.Open(config.ConfigFile)
	if err != nil {
		return nil, err
	}
	names, err := config.Names()
	if err != nil {
		return nil, err
	}
	dialer, err := config.Dialer()
	if err != nil {
		return nil, err
	}
	management, err := mgmt.New(config.ManagementSettings, dialer)
	if err != nil {
		return nil, err
	}
	vhost := dialer.URI().Vhost
	guard, err := access.New(config.AccessSettings, file, dialer.User, vhost, names, management)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	instance := host + "-" + service.NewID()[:8]
	log = log.With("instance", instance)
	pool, locks := broker.NewPool(dialer), lock.New(dialer, management, names, lock.Patience)
	transports, err := ship.New(config.ShipSettings, dialer, management, locks, names, instance, log)
	if err != nil {
		return nil, err
	}
	messages := ops.NewMessages(ops.Config{
		Names: names, Vhost: vhost, Pool: pool, Management: management, Locks: locks,
		HoldMessages: config.HoldMessages, HoldBytes: config.HoldBytes, TrashTTL: time.Duration(config.TrashTTL),
		Schemas:   func() *body.Schemas { return file.Current().Protobuf.Schemas() },
		Brokers:   func(name string) (ops.Broker, error) { return openBroker(file.Current(), name, config, names) },
		Protocols: func() []ops.QueueProtocol { return file.Current().Protocols },
		Teams:     func() []origin.Team { return file.Current().Origins },
	})
	return &core{file: file, dialer: dialer, locks: locks, parts: service.Config{
		Instance: instance, Names: names, Vhost: vhost, Pool: pool, Management: management, Guard: guard,
		Messages: messages, Ship: transports, Stages: shutdown.New(), Log: log,
	}}, nil
}

// close drops every connection. No command may be running.
func (c *core) close() {
	c.locks.Close()
	c.parts.Pool.Close()
	c.parts.Management.Close()
}
