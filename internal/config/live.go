package config

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// pollInterval is how often Watch reads the file. Reading it sees every kind of change, also the
// swap of a symbolic link above it and a write on a network share, of which the system tells nobody.
const pollInterval = 500 * time.Millisecond

// Live is the configuration of a running service. It is safe for concurrent use.
type Live struct {
	path    string
	poll    time.Duration
	opened  reading
	current atomic.Pointer[Config]
}

// reading is what one attempt to read the file gave.
type reading struct {
	content, failure string
}

// Open loads the file at path, as Load does.
func Open(path string) (*Live, error) {
	content, err := read(path)
	if err != nil {
		return nil, err
	}
	config, err := parse(path, content)
	if err != nil {
		return nil, err
	}
	live := &Live{path: path, poll: pollInterval, opened: reading{content: content}}
	live.current.Store(config)
	return live, nil
}

// Current is the newest configuration that was right. A nil Live has the zero Config.
// A command should call it once and keep the result, so that a reload does not change its rules halfway.
func (l *Live) Current() *Config {
	if l == nil {
		return &Config{}
	}
	return l.current.Load()
}

// Watch reloads the file on SIGHUP and when it changes, until ctx ends. A wrong file is logged and changes nothing.
func (l *Live) Watch(ctx context.Context, log *slog.Logger) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	var polls <-chan time.Time
	if l.path != "" {
		polls = time.Tick(l.poll)
	}
	tried, previous := l.opened, l.opened
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			tried = l.read()
			l.reload(tried, log)
		case <-polls:
			// Half of a file can be valid too, so a change counts only once two readings agree.
			now := l.read()
			if now == previous && now != tried {
				tried = now
				l.reload(now, log)
			}
			previous = now
		}
	}
}

func (l *Live) read() reading {
	content, err := read(l.path)
	if err != nil {
		return reading{failure: err.Error()}
	}
	return reading{content: content}
}

func (l *Live) reload(from reading, log *slog.Logger) {
	config, err := parse(l.path, from.content)
	if err != nil {
		from.failure = err.Error()
	}
	if from.failure != "" {
		log.Error("the configuration file is wrong; the previous configuration stays in force", "error", from.failure)
		return
	}
	l.current.Store(config)
	log.Info("configuration reloaded", "file", l.path)
}
