package console_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

func TestARuleShowsItsJobsAndIsPausedAndResumed(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.Declare("orders.parked", nil)
	env.Fill("orders.parked", 2, 1)
	file := filepath.Join(t.TempDir(), "config.yaml")
	check(t, os.WriteFile(file, []byte("rules: [{name: old, queues: parked, after: 1s, delete: true, every: 1s}]"), 0o600))
	agenttest.Start(t, env, func(config *agent.Config) { config.ConfigFile = file })
	rules := enter(t, env, env.AMQPURL).get("/rules").until("Delete · orders.parked").want(http.StatusOK, "old active", "Delete after 1s")

	tooLong := strings.Repeat("why ", 5000)
	if refused := rules.press("Pause", "reason", tooLong).want(http.StatusBadRequest); refused.value("reason") != tooLong {
		t.Error("a refused pause lost its reason")
	}
	paused := rules.press("Pause", "reason", "<i>audit</i>").until("old paused").want(http.StatusOK, "Paused by guest", "<i>audit</i>")
	paused.press("Resume").until("old active").follow("All of its jobs").want(http.StatusOK, "rule:old")
}
