package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestConfigCheckTellsAWrongFileFromOneForAnotherMachine(t *testing.T) {
	t.Parallel()
	check := func(code int, content string) outcome {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return offline(t).run(code, "config", "check", path)
	}

	check(exitOK, "brokers: {staging: {amqp_url_file: absent}}").says("is valid", "brokers.staging cannot be used", "amqp_url_file: open")
	check(exitUsage, "brokers: {a: {url: x}}\n\nbroker: {}").says(`line 1: brokers.a: unknown key "url"`, `line 3: unknown key "broker"`)
}
