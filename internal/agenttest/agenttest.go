// Package agenttest runs real agents for tests.
package agenttest

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/kelseyhightower/envconfig"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
)

// Agent is an agent in the test's process. It stops when the test ends.
type Agent struct {
	// Client has the administrator's login, and goes straight to the broker.
	Client  *client.Client
	HTTPURL string
	// Stop does what SIGTERM does, and waits until the agent has stopped.
	Stop  func()
	Ready func() bool

	name string
	log  logBuffer
}

// Config returns the default settings, pointed at env and a free port.
func Config(t testing.TB, env *testenv.Env) agent.Config {
	t.Helper()
	var config agent.Config
	if err := envconfig.Process("AGENTTEST_UNSET", &config); err != nil {
		t.Fatal(err)
	}
	config.AmqpURL, config.ManagementURL, config.HTTPAddr = env.AMQPURL, env.ManagementURL, "127.0.0.1:0"
	return config
}

// Start returns an agent that is ready, and connects its Client.
func Start(t testing.TB, env *testenv.Env, changes ...func(*agent.Config)) *Agent {
	t.Helper()
	a := Launch(t, env, changes...)
	testenv.Eventually(t, "the agent to be ready", a.Ready)
	var err error
	a.Client, err = client.Dial(t.Context(), client.Config{URL: env.AMQPURL, Name: a.name})
	if err != nil {
		t.Fatalf("connect a client: %v", err)
	}
	t.Cleanup(a.Client.Close)
	return a
}

// Launch returns an agent that is starting. Its log is shown if the test fails.
func Launch(t testing.TB, env *testenv.Env, changes ...func(*agent.Config)) *Agent {
	t.Helper()
	config := Config(t, env)
	for _, change := range changes {
		change(&config)
	}
	a := &Agent{name: config.Name}
	daemon, err := agent.New(config, slog.New(slog.NewJSONHandler(&a.log, nil)))
	if err != nil {
		t.Fatalf("start the agent: %v", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := daemon.Run(ctx); err != nil {
			t.Errorf("the agent gave up: %v", err)
		}
	})
	a.Ready = daemon.Ready
	a.HTTPURL = "http://" + daemon.HTTPAddr().String()
	a.Stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(func() {
		a.Stop()
		if t.Failed() {
			log := a.Log()
			t.Logf("the end of the agent's log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return a
}

// Log is what the agent has logged so far, as lines of JSON.
func (a *Agent) Log() string {
	a.log.mutex.Lock()
	defer a.log.mutex.Unlock()
	return a.log.text.String()
}

type logBuffer struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(line)
}
