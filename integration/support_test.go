package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

func command(t *testing.T, environment []string, program string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append(os.Environ(), environment...)
	if cmd.Err != nil {
		t.Fatalf("%v: `make test-integration` finds or installs it", cmd.Err)
	}
	return cmd
}

// run returns all that a program printed. The program must succeed.
func run(t *testing.T, environment []string, program string, args ...string) string {
	t.Helper()
	output, err := command(t, environment, program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// find returns the distinct texts that the pattern's group matches, sorted.
func find(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// write makes a temporary file and returns its path.
func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// failedIn is a message as NServiceBus leaves it in an error queue.
func failedIn(queue, failure, body string) amqp.Publishing {
	headers := amqp.Table{"NServiceBus.FailedQ": queue, "NServiceBus.ExceptionInfo.Message": failure}
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: headers, Body: []byte(body)}
}

// shell runs a script in a new directory, with the real binary on its PATH and env as its broker.
func shell(t *testing.T, env *testenv.Env, script string) *exec.Cmd {
	t.Helper()
	cmd := command(t, []string{
		"WARRENER_AMQP_URL=" + env.AMQPURL,
		"WARRENER_MANAGEMENT_URL=" + env.ManagementURL,
		"XDG_CACHE_HOME=" + t.TempDir(),
		"PATH=" + filepath.Dir(agenttest.Binary(t)) + string(filepath.ListSeparator) + os.Getenv("PATH"),
	}, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = t.TempDir()
	return cmd
}

func administratorOf(env *testenv.Env) client.Config {
	return client.Config{URL: env.AMQPURL, ManagementURL: env.ManagementURL}
}

// wantExit runs the real binary with these settings. It must exit with the code, and print text among its output.
func wantExit(t *testing.T, settings client.Config, code int, text string, args ...string) (stdout []byte) {
	t.Helper()
	var stderr strings.Builder
	cmd := command(t, []string{
		"WARRENER_AMQP_URL=" + settings.URL, "WARRENER_AMQP_URL_FILE=" + settings.URLFile, "WARRENER_MANAGEMENT_URL=" + settings.ManagementURL,
		"WARRENER_TLS_CA_FILE=" + settings.CAFile, "WARRENER_TLS_CERT_FILE=" + settings.CertFile, "WARRENER_TLS_KEY_FILE=" + settings.KeyFile,
	}, agenttest.Binary(t), args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if printed := string(stdout) + stderr.String(); cmd.ProcessState.ExitCode() != code || !strings.Contains(printed, text) {
		t.Fatalf("warrener %q: %v, want the exit code %d and %q\n%s", args, err, code, text, printed)
	}
	return stdout
}

// replyTo decodes what a command that succeeds prints with --json.
func replyTo[T any](t *testing.T, settings client.Config, args ...string) (reply T) {
	t.Helper()
	check(t, json.Unmarshal(wantExit(t, settings, 0, "", append(args, "--json")...), &reply))
	return reply
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
