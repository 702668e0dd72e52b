package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/protocol"
)

// Direct is the service in a user's own process, with no agent.
//
// It works under the user's login, so RabbitMQ itself decides what is allowed and nobody's permissions
// are looked up. It takes the same locks as an agent, opens no port and declares no command queue or journal.
type Direct struct {
	core    *core
	service *service.Service
	inUse   sync.RWMutex // each command shares it, so that Close can wait for them all

	verifying sync.Mutex
	verified  bool
}

// NewDirect checks the settings and connects to nothing. The log, which may be nil, gets the audit lines.
func NewDirect(config Config, log *slog.Logger) (*Direct, error) {
	config.AccessSettings, config.ShipSettings = AccessSettings{}, ShipSettings{}
	core, err := newCore(config, cmp.Or(log, slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	parts, index := core.parts, jobs.NewIndex()
	parts.Jobs = jobs.New(jobs.Config{
		History: jobs.History{Index: index, Store: core.userStore(index), Instance: parts.Instance},
		Stages:  parts.Stages, Announce: func(protocol.Job) {}, Log: parts.Log,
	})
	return &Direct{core: core, service: service.New(parts)}, nil
}

// userStore keeps plans in the user's cache folder. Without a folder that
// can be written, a plan works only in this process, and is unknown in any other.
func (c *core) userStore(index *jobs.Index) jobs.Store {
	memory, uri := jobs.NewMemory(index), c.dialer.URI()
	cache, err := os.UserCacheDir()
	if err != nil {
		return memory
	}
	realm := fmt.Sprintf("%q %d %q", uri.Host, uri.Port, c.parts.Names)
	files, err := jobs.NewFiles(c.parts.Stages.Outbound, memory, filepath.Join(cache, "warrener", "plans"), realm)
	if err != nil {
		return memory
	}
	return files
}

// User is the login under which every command runs.
func (d *Direct) User() string { return d.core.dialer.User() }

// Vhost is the one that a command acts on unless it names another.
func (d *Direct) Vhost() string { return d.core.parts.Vhost }

// Do is the service's Do, with the user as the caller.
func (d *Direct) Do(ctx context.Context, request service.Request, sink service.Sink) {
	d.inUse.RLock()
	defer d.inUse.RUnlock()
	if request.Refusal == nil {
		request.Refusal = d.check()
	}
	request.Caller = d.User()
	d.service.Do(ctx, request, sink)
}

// check refuses work after Close, and until the management API has proved to be the broker's own.
// The proof also connects, which is how a login by token or certificate learns its user's name.
func (d *Direct) check() error {
	running := d.core.parts.Stages.Jobs
	d.verifying.Lock()
	defer d.verifying.Unlock()
	if running.Err() != nil || d.verified {
		return context.Cause(running)
	}
	err := d.core.parts.Management.Verify(running, d.core.parts.Names)
	d.verified = err == nil
	return err
}

// Close interrupts the running jobs, waits until they have settled what they hold, and disconnects.
func (d *Direct) Close() {
	d.core.parts.Stages.Begin()
	d.inUse.Lock()
	defer d.inUse.Unlock()
	d.core.parts.Stages.End()
	d.core.close()
}
