package cli

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

// bash runs a script with the real binary on its PATH.
func (u user) bash(script string) *exec.Cmd {
	command := exec.CommandContext(u.t.Context(), "bash", "-euo", "pipefail", "-c", script)
	command.Dir = u.t.TempDir()
	command.Env = []string{
		"WARRENER_AMQP_URL=" + u.url, "WARRENER_MANAGEMENT_URL=" + u.management, "WARRENER_CONFIG_FILE=" + u.configFile, "HOME=" + u.home,
		"PATH=" + filepath.Dir(agenttest.Binary(u.t)) + string(filepath.ListSeparator) + os.Getenv("PATH"),
	}
	return command
}

// terminal is the real binary on a pseudo-terminal.
type terminal struct {
	t        *testing.T
	command  *exec.Cmd
	keyboard *os.File
	mutex    sync.Mutex
	screen   strings.Builder
}

func (u user) onTerminal(args string) *terminal {
	term := &terminal{t: u.t, command: u.bash("exec warrener " + args)}
	var err error
	term.keyboard, err = pty.StartWithSize(term.command, &pty.Winsize{Rows: 24, Cols: 100})
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() {
		term.keyboard.Close()
		u.t.Log(term.text())
	})
	go func() { _, _ = io.Copy(term, term.keyboard) }() // it ends with an error when the process does
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mutex.Lock()
	defer term.mutex.Unlock()
	return term.screen.Write(p)
}

func (term *terminal) text() string {
	term.mutex.Lock()
	defer term.mutex.Unlock()
	return term.screen.String()
}

// await returns the pattern's last group.
func (term *terminal) await(pattern string) string {
	term.t.Helper()
	var found []string
	testenv.Eventually(term.t, "the screen shows "+pattern, func() bool {
		found = regexp.MustCompile(pattern).FindStringSubmatch(term.text())
		return found != nil
	})
	return found[len(found)-1]
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	if _, err := term.keyboard.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) pressAndExit(keys string, code int) {
	term.t.Helper()
	term.press(keys)
	if err := term.command.Wait(); term.command.ProcessState.ExitCode() != code {
		term.t.Fatalf("after %q: %v, want the exit code %d", keys, err, code)
	}
}

const ctrlC, ctrlD = "\x03", "\x04"

func TestATerminalShowsWhatWouldHappenAndOnlyYesGoesAhead(t *testing.T) {
	u := newUser(t)
	route := u.DeadLetters(testenv.Messages("a", "b", "c")...)
	ask := func() *terminal {
		term := u.onTerminal("requeue " + route.DLQ + " --limit 2 --message-id key")
		term.await(`Would requeue 2 of 3 messages(?s:.*)2  to ` + regexp.QuoteMeta(route.Work) + `(?s:.*)\[y/N\]`)
		return term
	}

	for keys, code := range map[string]int{"\n": exitUnconfirmed, "yeah no\n": exitUnconfirmed, ctrlD: exitUnconfirmed, ctrlC: exitCancelled} {
		ask().pressAndExit(keys, code)
		u.WaitDepth(route.DLQ, 3)
	}
	ask().pressAndExit(" Y \n", exitOK)

	u.WantBodies(route.Work, "a", "b")
}

func TestBashCompletesAFlag(t *testing.T) {
	t.Parallel()
	out, err := offline(t).bash(`eval "$(warrener completion bash)"
		COMP_WORDS=(warrener requeue q --canary-); COMP_CWORD=3; _warrener warrener; echo "${COMPREPLY[*]}"`).CombinedOutput()
	if err != nil || string(out) != "--canary-count --canary-wait\n" {
		t.Errorf("got %q, %v", out, err)
	}
}
