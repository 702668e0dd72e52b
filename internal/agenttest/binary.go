package agenttest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Binary returns the path of cmd/warrener, which it builds once for each test binary.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build installs into the checkout, where go replaces the file only when it is
// out of date. So packages share one link step, and no test has to clean up.
var build = sync.OnceValues(func() (string, error) {
	module, err := exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/warrener/warrener").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	root := strings.TrimSpace(string(module))
	dir := filepath.Join(root, "bin", "test")
	install := exec.CommandContext(context.Background(), "go", "install", "-buildvcs=false", "./cmd/warrener")
	install.Dir, install.Env = root, append(os.Environ(), "GOBIN="+dir)
	if output, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build warrener: %w\n%s", err, output)
	}
	return filepath.Join(dir, "warrener"), nil
})
