//go:build bench

package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// site is what all trials share.
type site struct {
	env              *testenv.Env
	broker           *testenv.Broker
	brokerPID        int
	redisURL, binary string
	cache            string // for the plans of direct work

	declared stock // what the queues were last made for
	intact   bool  // the source still holds that
	crowded  int
}

func newSite(t *testing.T) *site {
	binary := agenttest.Binary(t)
	t.Setenv("RABBITMQ_ENABLED_PLUGINS", "rabbitmq_management,rabbitmq_shovel")
	broker := testenv.StartBroker(t)
	s := &site{env: broker.Env(t), broker: broker, brokerPID: broker.PID(), binary: binary, cache: t.TempDir(), redisURL: testenv.StartRedis(t, "appendonly no").URL}
	t.Cleanup(broker.Kill) // quicker than deleting the vhost
	return s
}

func (s *site) version(t *testing.T) string {
	var overview struct {
		Version string `json:"rabbitmq_version"`
	}
	if err := json.Unmarshal(s.env.API(http.MethodGet, "overview", nil), &overview); err != nil {
		t.Fatal(err)
	}
	return overview.Version
}

// rig is one run of a trial.
type rig struct {
	*site
	load
	t *testing.T
	// amqpURL and managementURL are the load's distance away.
	amqpURL, managementURL string
	agentPID               int
	client                 *client.Client
	sample                 sample
}

func (s *site) run(t *testing.T, trial trial) sample {
	r := &rig{site: s, load: trial.load, amqpURL: s.env.AMQPURL, managementURL: s.env.ManagementURL}
	if !t.Run(trial.name, func(t *testing.T) {
		r.t = t
		r.amqpURL, r.managementURL = r.distant(r.amqpURL), r.distant(r.managementURL)
		r.gather()
		trial.run(r)
	}) {
		s.intact = false
		t.FailNow()
	}
	return r.sample
}

func (r *rig) distant(url string) string {
	if r.roundTrip == 0 {
		return url
	}
	proxy := testenv.NewProxy(r.t, url)
	proxy.SetDelay(r.roundTrip)
	return proxy.URL
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// channel opens a connection for a baseline.
func (r *rig) channel() *amqp.Channel {
	conn, err := amqp.Dial(r.amqpURL)
	r.must(err)
	r.t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	r.must(err)
	return channel
}

func (r *rig) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(r.t.Context(), r.binary, args...)
	command.Env = append(os.Environ(), "WARRENER_AMQP_URL="+r.env.AMQPURL, "WARRENER_MANAGEMENT_URL="+r.env.ManagementURL, "XDG_CACHE_HOME="+r.cache)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	return command
}

// start runs a server until the trial ends.
func (r *rig) start(command *exec.Cmd) {
	r.must(command.Start())
	r.t.Cleanup(func() { _ = command.Wait() })
}

// startAgent starts a new one, so that its peak memory is this trial's.
func (r *rig) startAgent(settings ...string) {
	command := r.command("serve")
	command.Env = append(append(command.Env, settings...),
		"WARRENER_AMQP_URL="+r.amqpURL, "WARRENER_MANAGEMENT_URL="+r.managementURL, "WARRENER_HTTP_ADDR=127.0.0.1:0")
	r.start(command)
	r.agentPID = command.Process.Pid
	r.connect(r.env.AMQPURL)
	// An agent that can list jobs has also caught up with the journal.
	testenv.Eventually(r.t, "the agent", func() bool {
		_, err := client.Call(r.t.Context(), r.client, protocol.JobsList, "", protocol.JobsRequest{})
		return err == nil
	})
}

// connect makes url's user the caller.
func (r *rig) connect(url string) {
	config := client.Config{URL: url}
	if r.msgpack {
		config.Codec = protocol.Msgpack
	}
	var err error
	r.client, err = client.Dial(r.t.Context(), config)
	r.must(err)
	r.t.Cleanup(r.client.Close)
}

// startConsole returns the address of its first page, token included.
func (r *rig) startConsole() string {
	command := r.command("console", "--listen", "127.0.0.1:0")
	output, err := command.StdoutPipe()
	r.must(err)
	r.start(command)
	address, err := bufio.NewReader(output).ReadString('\n')
	r.must(err)
	return strings.TrimSpace(address)
}

// fetch makes an HTTP request, whose answer must be a success.
func (r *rig) fetch(browser *http.Client, method, url, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(r.t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := browser.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s", method, request.URL.Path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// measure takes the sample. work returns how many messages or calls it got through.
func (r *rig) measure(work func() int) {
	r.resetPeak(r.brokerPID)
	agent, broker, started := r.cpu(r.agentPID), r.cpu(r.brokerPID), time.Now()
	done := time.Duration(work())
	r.sample = sample{
		time: time.Since(started) / done, brokerPeak: r.peak(r.brokerPID),
		agentCPU: (r.cpu(r.agentPID) - agent) / done, brokerCPU: (r.cpu(r.brokerPID) - broker) / done,
	}
	if r.agentPID != 0 {
		r.sample.agentPeak = r.peak(r.agentPID)
	}
}

// timeAll measures work that handles every message of the load.
func (r *rig) timeAll(work func()) { r.measure(func() int { work(); return r.messages }) }

// timeCalls measures a short call, which each caller makes over and over.
func (r *rig) timeCalls(call func() error) {
	const span = time.Second
	repeat := func(span time.Duration) int {
		var calls atomic.Int64
		var callers errgroup.Group
		for range max(r.callers, 1) {
			callers.Go(func() error {
				for started := time.Now(); ; {
					err := call()
					calls.Add(1)
					if err != nil || time.Since(started) > span {
						return err
					}
				}
			})
		}
		r.must(callers.Wait())
		return int(calls.Load())
	}
	repeat(0) // opens the connections
	r.measure(func() int { return repeat(span) })
}

func (r *rig) cpu(pid int) time.Duration {
	if pid == 0 {
		return 0
	}
	var used unix.Timespec
	r.must(unix.ClockGettime(int32(^pid<<3|2), &used)) // the id that clock_getcpuclockid gives
	return time.Duration(used.Nano())
}

func (r *rig) resetPeak(pid int) {
	r.must(os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0))
}

// peak is the most resident memory that the process has had.
func (r *rig) peak(pid int) (bytes int64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	r.must(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &bytes)
	r.must(err)
	return bytes << 10
}

// await waits for work that gives no sign of its end. It asks seldom while that is far off, since asking costs the broker.
func (r *rig) await(queue string, messages int) {
	channel := r.env.Channel()
	defer channel.Close()
	for started := time.Now(); time.Since(started) < 5*testenv.Patience; {
		state, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
		r.must(err)
		if state.Messages >= messages {
			return
		}
		left := time.Since(started) * time.Duration(messages-state.Messages) / time.Duration(state.Messages+1)
		time.Sleep(min(max(left/2, time.Millisecond), time.Since(started), 100*time.Millisecond))
	}
	r.t.Fatalf("%s never held %d messages", queue, messages)
}

// awaitQuiet lets the broker finish what a fill has left it to do, which takes seconds after a deep quorum queue.
func (r *rig) awaitQuiet() {
	const span, patience = 100 * time.Millisecond, 10 * time.Second
	for started := time.Now(); time.Since(started) < patience; {
		used := r.cpu(r.brokerPID)
		time.Sleep(span)
		if r.cpu(r.brokerPID)-used < span/10 {
			return
		}
	}
}

// want checks how many messages are in the source, and how many have arrived in the queues that they were meant for.
func (r *rig) want(left, arrived int) {
	r.intact = r.intact && left == r.messages && arrived == 0
	r.env.WaitDepth(source, left)
	testenv.Eventually(r.t, fmt.Sprint(arrived, " messages to have arrived"), func() bool {
		total := 0
		for _, name := range r.originQueues() {
			total += r.env.Depth(name)
		}
		return total == arrived
	})
}
