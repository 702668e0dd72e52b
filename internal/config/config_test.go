package config

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheFileIsReadHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	want := map[string]Broker{
		"a": {AmqpURLFile: "/etc/warrener/secrets/a", ManagementURL: "https://mq.example"},
		"b": {AmqpURLFile: "/run/b", ManagementURL: "https://mq.example"},
	}
	const clean = "brokers:\n  a: &a {amqp_url_file: secrets/a, management_url: ' https://mq.example'}\n\n  b:\n    <<: *a\n    amqp_url_file: /run/b\n"
	for _, content := range []string{clean, "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), "# brokers\n---\n" + clean + "---\n"} {
		config, err := parse("/etc/warrener/config.yaml", content)
		must(t, err)
		if diff := cmp.Diff(want, config.Brokers); diff != "" {
			t.Errorf("%q:\n%s", content, diff)
		}
	}
	for _, empty := range []string{"", "# nothing yet\n", "---\n", "brokers:\n"} {
		_, err := parse("f", empty)
		must(t, err)
	}
}

func TestAMistakeIsNamedWithItsLineAndNoSecret(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"\nbrokres: {}": `f: line 2: unknown key "brokres"; the keys here are brokers`,
		"brokers:\n  a:\n    amqp_url: amqp://h\n    password: hush":        `line 4: brokers.a: unknown key "password"`,
		"brokers:\n  a: amqp://u:hush@h":                                    "line 2: brokers.a: must be keys with values",
		"brokers:\n  a: {'amqp://u:hush@h': 1}":                             "line 2: brokers.a: unknown key;",
		"brokers:\n  amqp://u:hush@h: {}":                                   "line 2: brokers.…: a name must be",
		"brokers:\n  a: {amqp_url: amqp://u:p,hush,q@h}":                    "line 2: brokers.a: a key has no value",
		"brokers:\n  a: {amqp_url: 'amqp://u:hush/x@h'}":                    "line 2: brokers.a: amqp_url: entry 1 is not like",
		"brokers:\n  a: {amqp_url: 'amqp://h', management_url: 'u:hush@h'}": "line 2: brokers.a: management_url: entry 1",
		"brokers:\n  a: {amqp_url: [hush]}":                                 "line 2: brokers.a.amqp_url: must be a single value",
		"brokers:\n  a: {amqp_url: *hush}":                                  "unknown anchor referenced",
		"brokers:\n  a: {amqp_url: 'amqp://h', amqp_url_file: hush}":        "line 2: brokers.a: give either",
		"brokers:\n  a:\n":                                                  "line 2: brokers.a: give either",
		"brokers: {}\n\nbrokers: {}":                                        "line 3: brokers: is given already on line 1",
		"brokers:\n\ta: hush":                                               "line 2: found character",
		"brokers: {}\n---\nhush: 1":                                         "line 2: a second YAML document",
		"amqp://u:hush@h":                                                   "line 1: must be keys with values",
	} {
		_, err := parse("f", content)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

type sample struct {
	Name  string              `json:"name"`
	Waits []protocol.Duration `json:"waits,omitempty"`
	Files []string            `json:"files,omitempty" path:"true"`
	Rate  int                 `json:"rate,omitempty"`
	On    *bool               `json:"on,omitempty"`
}

func decodeSamples(t *testing.T, content string) ([]sample, string) {
	var document yaml.Node
	must(t, yaml.Unmarshal([]byte(content), &document))
	var samples []sample
	d := &decoder{file: "/etc/f", values: maxValues - 1000} // so that few aliases reach the limit
	d.fill(reflect.ValueOf(&samples).Elem(), document.Content[0], place{})
	return samples, fmt.Sprint(d.problems)
}

func TestEveryKindOfValueIsReadOrRefused(t *testing.T) {
	t.Parallel()
	got, problems := decodeSamples(t, "- {name: 7, waits: [90s, 14d, 1.5D, 1d 12h], files: [a], rate: 5, on: true}")
	const day = protocol.Duration(24 * time.Hour)
	want := []sample{{"7", []protocol.Duration{day / 960, 14 * day, day + day/2, day + day/2}, []string{"/etc/a"}, 5, new(true)}}
	if diff := cmp.Diff(want, got); diff != "" || problems != "[]" {
		t.Error(diff, problems)
	}
	for content, want := range map[string]string{
		"- {}":                            "name is missing",
		"- name:":                         "name: has no value",
		"- {name: a, rate: 1.5}":          "rate: must be a whole number",
		"- {name: a, on: 2}":              "on: must be true or false",
		"- {name: a, files: a}":           "files: must be a list",
		"- {name: a, waits: [14]}":        "waits[0]: not a duration",
		"- {name: a, waits: [-1d]}":       "waits[0]: not a duration",
		"- {name: a, waits: [99999999d]}": "waits[0]: not a duration",
		"- &a {name: a, files: [" + strings.Repeat("a,", 50) + "]}\n" + strings.Repeat("- *a\n", 50): "the aliases make more",
	} {
		if _, problems := decodeSamples(t, content); !strings.Contains(problems, want) {
			t.Errorf("%.40q: got %s, want %s", content, problems, want)
		}
	}
}

func TestTheCommandLineFindsTheUsersFile(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("WARRENER_CONFIG_FILE", "")
	if found := UserFile(); found != "" {
		t.Errorf("found %s in an empty folder", found)
	}
	path := filepath.Join(os.Getenv("XDG_CONFIG_HOME"), "warrener", "config.yaml")
	must(t, os.Mkdir(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, nil, 0o600))
	if found := UserFile(); found != path {
		t.Errorf("found %q", found)
	}
	t.Setenv("WARRENER_CONFIG_FILE", "/no/such/file")
	if _, err := Load(UserFile()); err == nil {
		t.Error("a file that was named and is missing went unnoticed")
	}
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestAReloadFollowsTheFileAndKeepsTheLastGoodOne(t *testing.T) {
	t.Parallel()
	// Kubernetes mounts a ConfigMap so, and changes it by replacing the link ..data.
	dir := t.TempDir()
	publish := func(content string) {
		version := t.TempDir()
		must(t, os.WriteFile(filepath.Join(version, "config.yaml"), []byte(content), 0o600))
		must(t, os.Symlink(version, filepath.Join(dir, "..next")))
		must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
	path := filepath.Join(dir, "config.yaml")
	must(t, os.Symlink("..data/config.yaml", path))
	publish("brokers: {first: {amqp_url: 'amqp://h'}}")
	live, err := Open(path)
	must(t, err)
	live.poll = 10 * time.Millisecond
	lines := make(logLines, 10)
	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() { live.Watch(ctx, slog.New(slog.NewTextHandler(lines, nil))) })
	defer watching.Wait()
	defer stop()
	want := func(logged, name string) {
		t.Helper()
		select {
		case line := <-lines:
			if _, err := live.Current().Broker(name); err != nil || !strings.Contains(line, logged) {
				t.Fatalf("%v, after %s", err, line)
			}
		case <-time.After(testenv.Patience):
			t.Fatalf("%q was not logged", logged)
		}
	}

	publish("brokers: {second: {amqp_url: 'amqp://h'}}")
	want("reloaded", "second")
	publish("brokers: {third: {}}")
	want("line 1", "second")
	must(t, os.Remove(filepath.Join(dir, "..data")))
	want("no such file", "second")
	publish("brokers: {third: {amqp_url: 'amqp://h'}}")
	want("reloaded", "third")
	must(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
	want("reloaded", "third")
}
