package integration

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/kelseyhightower/envconfig"

	"github.com/warrener/warrener/agent"
)

func TestAlertsFireWhenTheyShouldAndOnlyThen(t *testing.T) {
	t.Parallel()
	run(t, nil, "promtool", "check", "config", "../deploy/prometheus/prometheus.yml")
	run(t, nil, "promtool", "test", "rules", "../deploy/prometheus/alerts_test.yml")
}

func TestEveryAlertHasATestCaseAndARunbookEntry(t *testing.T) {
	t.Parallel()
	alerts := find(`alert: (\w+)`, read(t, "../deploy/prometheus/alerts.yml"))
	for file, pattern := range map[string]string{
		"../deploy/prometheus/alerts_test.yml": `alertname: (\w+)`,
		"../docs/runbook.md":                   `(?m)^## (Warrener\w+)$`,
	} {
		if diff := cmp.Diff(alerts, find(pattern, read(t, file))); diff != "" {
			t.Errorf("alerts (-defined +in %s):\n%s", file, diff)
		}
	}
}

func TestComposeNeedsPasswordsAndPublishesOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	config := []string{"--file=../deploy/compose/compose.yaml", "--env-file=" + os.DevNull, "config"}
	passwords := []string{"RABBITMQ_PASSWORD=a", "REDIS_PASSWORD=b", "GRAFANA_PASSWORD=c"}

	resolved := run(t, passwords, "docker-compose", config...)

	if ports := strings.Count(resolved, "published:"); ports == 0 || ports != strings.Count(resolved, "host_ip: 127.0.0.1") {
		t.Errorf("not every port is on loopback:\n%s", resolved)
	}
	for _, mounted := range find(`source: (/.*)`, resolved) {
		if _, err := os.Stat(mounted); err != nil {
			t.Error(err)
		}
	}
	for _, password := range passwords {
		name, _, _ := strings.Cut(password, "=")
		output, err := command(t, append(slices.Clone(passwords), name+"="), "docker-compose", config...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), name) {
			t.Errorf("without %s: %v\n%s", name, err, output)
		}
	}
}

func TestKustomizeBaseBuildsAndUsesItsGeneratedSettings(t *testing.T) {
	t.Parallel()
	built := run(t, nil, "kustomize", "build", "../deploy/kubernetes")

	if !regexp.MustCompile(`configMapRef:\s+name: warrener-\w+`).MatchString(built) {
		t.Errorf("the pods do not read the generated ConfigMap:\n%s", built)
	}
}

func TestSystemdUnitIsValidAndHardened(t *testing.T) {
	t.Parallel()
	// systemd-analyze insists that the program is installed.
	unit := write(t, "warrener.service", strings.Replace(read(t, "../deploy/systemd/warrener.service"), "/usr/local/bin/warrener", "/bin/true", 1))

	// A misspelt setting is only a warning.
	if warnings := run(t, nil, "systemd-analyze", "verify", unit); strings.Contains(warnings, "warrener.service") {
		t.Error(warnings)
	}
	run(t, nil, "systemd-analyze", "security", "--offline=true", "--threshold=15", unit)
}

func TestDeploymentsNameOnlyRealSettings(t *testing.T) {
	t.Parallel()
	var usage strings.Builder
	check(t, envconfig.Usagef("warrener", &agent.Config{}, &usage, "{{range .}}{{usage_key .}} {{end}}"))
	settings := strings.Fields(usage.String())
	files := []string{"../Dockerfile", "../docs/deployment.md", "../docs/runbook.md"}
	check(t, filepath.WalkDir("../deploy", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))

	for _, file := range files {
		for _, name := range find(`(WARRENER_[A-Z_]+)`, read(t, file)) {
			if !slices.Contains(settings, name) && !strings.HasPrefix(name, "WARRENER_TEST_") {
				t.Errorf("%s names %s, which the agent does not read", file, name)
			}
		}
	}
}
