//go:build unix

package agent_test

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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

	_ = process.Wait()
	if process.ProcessState.ExitCode() != 128+int(syscall.SIGTERM) {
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

func TestFourOfTheHeaviestCommandsAtOnceStayUnder256MiB(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	process, _ := serve(t, env, env.AMQPURL)
	c, outsider := newCaller(t, env.AMQPURL, ""), newCaller(t, env.NewUser("", "^amq\\.gen", "^warrener\\.control$", "^amq\\.gen").AMQPURL, "")
	queue := env.Queue()
	msgpack := typed(string(protocol.Msgpack))
	type object = map[string]any
	// The message is encoded once, since under the race detector that takes far longer than the agent's work.
	publishing := func(copies int, message any) string {
		const mapOfThree, longArray = "\x83", "\xdd"
		return mapOfThree + packed(t, "to_queue") + packed(t, queue) + packed(t, "dry_run") + packed(t, true) + packed(t, "messages") +
			longArray + string(binary.BigEndian.AppendUint32(nil, uint32(copies))) + strings.Repeat(packed(t, message), copies)
	}
	// Decoding would find that these are no messages.
	outsider.call("messages.publish", "", publishing(100_000, 0), msgpack).want("forbidden")
	c.call("messages.publish", "", publishing(1_000_000, object{}), msgpack).want("too_large")
	// Each is close to the limits on both values and bytes.
	for _, shape := range []struct {
		messages, items, body int
		item                  any
	}{{protocol.MaxCommandMessages, 20, 700, "ab"}, {100, 2450, 60_000, []any{"v"}}, {100, 445, 75_000, object{"k": "v"}}} {
		message := object{"headers": object{"h": slices.Repeat([]any{shape.item}, shape.items)}, "body": make([]byte, shape.body)}
		body := publishing(shape.messages, message)
		var ids []string
		for range 4 {
			ids = append(ids, c.send("messages.publish", "", body, msgpack))
		}
		for _, id := range ids {
			c.final(id).want("200")
		}
	}

	peak := stopAndMeasure(t, process) >> 20
	t.Logf("the peak was %d MiB", peak)
	if peak > 256 {
		t.Fail()
	}
}

// stopAndMeasure gives the most bytes that a process had resident.
func stopAndMeasure(t *testing.T, process *exec.Cmd) int64 {
	status, noProc := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Process.Pid))
	must(t, process.Process.Signal(syscall.SIGTERM))
	must(t, process.Wait())
	if noProc != nil { // on Linux this figure would include the test's own memory
		return process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	kibibytes, err := strconv.ParseInt(strings.Fields(line)[0], 10, 64)
	must(t, err)
	return kibibytes << 10
}
