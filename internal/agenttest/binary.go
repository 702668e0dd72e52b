package agenttest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/warrener/warrener/internal/testenv"
)

var (
	building sync.Once
	errBuild error
)

// Binary returns the path of cmd/warrener, which it builds once for each test binary. It installs into the checkout,
// where go replaces the file only when it is out of date. So packages share one link step, and no test has to clean up.
func Binary(t testing.TB) string {
	t.Helper()
	root := testenv.Root(t)
	dir := filepath.Join(root, "bin", "test")
	building.Do(func() {
		install := exec.CommandContext(context.Background(), "go", "install", "-buildvcs=false", "./cmd/warrener")
		install.Dir, install.Env = root, append(os.Environ(), "GOBIN="+dir)
		if output, err := install.CombinedOutput(); err != nil {
			errBuild = fmt.Errorf("build warrener: %w\n%s", err, output)
		}
	})
	if errBuild != nil {
		t.Fatal(errBuild)
	}
	return filepath.Join(dir, "warrener")
}
