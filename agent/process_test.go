//go:build unix

package agent_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// serve runs the real binary as systemd would, and returns once that says it is ready.
func serve(t *testing.T, env *testenv.Env, amqpURL string) (process *exec.Cmd, wantNotice func(string)) {
	t.Helper()
	dir, err := os.MkdirTemp("", "notify") // the test's own would be too long for a socket
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	systemd, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "socket")})
	must(t, err)
	t.Cleanup(func() { _ = systemd.Close() })
	process = exec.CommandContext(t.Context(), agenttest.Binary(t), "serve")
	process.Env = []string{
		"WARRENER_AMQP_URL=" + amqpURL, "WARRENER_MANAGEMENT_URL=" + env.ManagementURL,
		"WARRENER_HTTP_ADDR=127.0.0.1:0", "NOTIFY_SOCKET=" + systemd.LocalAddr().String(),
	}
	must(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	wantNotice = func(want string) {
		t.Helper()
		notice := make([]byte, 64)
		must(t, systemd.SetReadDeadline(time.Now().Add(testenv.Patience)))
		if n, err := systemd.Read(notice); string(notice[:max(n, 0)]) != want {
			t.Fatalf("systemd got %q, %v", notice, err)
		}
	}
	wantNotice("READY=1")
	return process, wantNotice
}

func TestSIGTERMAnswersAndExitsCleanly(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	process, wantNotice := serve(t, env, env.AMQPURL)
	c := newCaller(t, env.AMQPURL, "")
	command, _ := c.slowMove(env.Queue("a", "b"), env.Queue())

	must(t, process.Process.Signal(syscall.SIGTERM))

	wantNotice("STOPPING=1")
	c.final(command).want("interrupted")
	must(t, process.Wait())
}

func TestSecondSignalDoesNotWaitForAStalledBroker(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	process, wantNotice := serve(t, env, proxy.URL)
	proxy.StallAll()

	must(t, process.Process.Signal(syscall.SIGTERM))
	wantNotice("STOPPING=1")
	must(t, process.Process.Signal(syscall.SIGTERM))

	if _ = process.Wait(); process.ProcessState.ExitCode() != 128+int(syscall.SIGTERM) {
		t.Errorf("got %v", process.ProcessState)
	}
}

func TestKilledAgentsJobIsInterruptedOnceAndNeverResumes(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	process, _ := serve(t, env, env.AMQPURL)
	events := subscribe(env)
	c := newCaller(t, env.AMQPURL, "")
	source, destination := env.Queue("a", "b", "c"), env.Queue()
	_, id := c.slowMove(source, destination, messageID("once"))
	survivors := []*agenttest.Agent{agenttest.Start(t, env), agenttest.Start(t, env)}

	must(t, process.Process.Kill())
	_ = process.Wait()

	c.call("messages.move", source, slowMoveTo(destination, `"wait":true`), messageID("once")).want("interrupted")
	testenv.Eventually(t, "the job's end", func() bool { return c.job(id).State == protocol.JobInterrupted })
	c.call("messages.list", source, "").want("200")
	for _, survivor := range survivors {
		survivor.Stop()
	}
	wantEvents(t, env, events, "job.running", "job.interrupted")
	env.WantBodies(destination, "a")
}
