package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

// user types commands at a vhost.
type user struct {
	*testenv.Env
	t               *testing.T
	url, management string
	// home and configFile are for the real binary, which must not use those of whoever runs the tests.
	home, configFile string
	stdin            string
}

func withAgent(t *testing.T, env *testenv.Env, change ...func(*agent.Config)) user {
	agenttest.Start(t, env, change...)
	return withoutAgent(t, env)
}

func newUser(t *testing.T, change ...func(*agent.Config)) user {
	t.Parallel()
	return withAgent(t, testenv.New(t), change...)
}

func smallBudget(config *agent.Config) { config.HoldMessages = 100 }

func (u user) piping(stdin string) user {
	u.stdin = stdin
	return u
}

type outcome struct {
	t              *testing.T
	stdout, stderr string
}

// run fails the test unless the command exits with the code.
func (u user) run(code int, args ...string) outcome {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	got := u.main(u.t.Context(), args, Options{Stdin: strings.NewReader(u.stdin), Stdout: &stdout, Stderr: &stderr})
	if got != code {
		u.t.Fatalf("warrener %.200q exited with %d, want %d\n%.2000s%s", args, got, code, &stdout, &stderr)
	}
	return outcome{u.t, stdout.String(), stderr.String()}
}

func (u user) main(ctx context.Context, args []string, options Options) int {
	options.Config = &client.Config{URL: u.url, ManagementURL: u.management}
	options.ServeSettings = &agent.Config{}
	return Main(ctx, args, options)
}

func (o outcome) says(texts ...string) outcome {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.stdout+o.stderr, text) {
			o.t.Errorf("the output lacks %q:\n%s%s", text, o.stdout, o.stderr)
		}
	}
	return o
}

func decoded[T any](o outcome) (value T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &value); err != nil || strings.Count(o.stdout, "\n") != 1 {
		o.t.Fatalf("not one line of JSON (%v):\n%s", err, o.stdout)
	}
	return value
}

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
