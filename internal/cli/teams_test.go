package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/testenv"
)

// The permissions here are those of docs/teams.md.
func TestATeamNeedsNothingButItsGrantAndTheWayToTheAgent(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	member, file := env.NewUser("", `^amq\.gen-`, `^warrener\.control$`, `^amq\.gen-`), filepath.Join(t.TempDir(), "config.yaml")
	require(t, os.WriteFile(file, fmt.Appendf(nil, `grants: [{user: %q, role: operator, queues: '^(work|dlq)-'}]`, member.Name), 0o600))
	u := withAgent(t, env, func(config *agent.Config) { config.ConfigFile = file })
	u.url, u.management = member.AMQPURL, member.ManagementURL
	dead, foreign := env.DeadLetters(testenv.Messages("ours")...), env.Queue()

	u.run(exitOK, "doctor").says("the agent works for this login")
	u.run(exitOK, "export", dead.DLQ).says("ours")
	u.run(exitDenied, "list", foreign).says("no viewer grant")
	u.run(exitOK, "requeue", dead.DLQ, "--all", "--yes", "--reason", "gateway is back")
	u.run(exitOK, "jobs", "list", "--caller", member.Name, "--since", "yesterday").says("gateway is back")
	u.run(exitUsage, "jobs", "list", "--since", "last full moon").says("--since must be a time")
	env.WantBodies(dead.Work, "ours")
}
