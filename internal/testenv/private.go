package testenv

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// server is a process that one of the scripts in deploy/local runs for one test.
type server struct {
	t      testing.TB
	script string
	dir    string
}

// Broker is a RabbitMQ node of one test's own, of the same version as the shared one.
type Broker struct {
	server
	AMQPURL       string // of the default vhost
	ManagementURL string
	Node          string // the Erlang node name
	SparePort     string // what @PORT@ became in the configuration
}

// RedisServer is a Redis of one test's own.
type RedisServer struct {
	server
	URL       string
	SparePort string // what @PORT@ became in the configuration
}

// StartBroker starts a node with extra rabbitmq.conf lines, in which @PORT@ stands for a free port.
// The line "plugin NAME" enables a plugin.
// It takes several seconds of both cores, so use it only to break or reconfigure a broker.
func StartBroker(t testing.TB, config ...string) *Broker {
	t.Helper()
	node := newServer(t, "rabbitmq")
	node.run("start", config...)
	return newBroker(node)
}

// StartCluster starts three joined nodes, each with the extra rabbitmq.conf lines.
func StartCluster(t testing.TB, config ...string) []*Broker {
	t.Helper()
	cluster := newServer(t, "rabbitmq")
	cluster.run("cluster", config...)
	nodes := make([]*Broker, 3)
	for i := range nodes {
		node := cluster
		node.dir = filepath.Join(cluster.dir, strconv.Itoa(i+1))
		nodes[i] = newBroker(node)
	}
	return nodes
}

// StartRedis starts a Redis with extra redis.conf lines. It keeps its data across a Kill:
// every write is in the append-only file before it is answered.
func StartRedis(t testing.TB, config ...string) *RedisServer {
	t.Helper()
	s := newServer(t, "redis")
	s.run("start", append([]string{"appendonly yes", "appendfsync always"}, config...)...)
	return &RedisServer{
		server:    s,
		URL:       s.variable("env", "WARRENER_TEST_REDIS_URL"),
		SparePort: s.variable("env", "WARRENER_TEST_SPARE_PORT"),
	}
}

// Env makes a virtual host on this broker.
func (b *Broker) Env(t testing.TB) *Env {
	t.Helper()
	return newEnv(t, b.AMQPURL, b.ManagementURL)
}

// Ctl runs rabbitmqctl against the node and returns what it printed.
func (b *Broker) Ctl(args ...string) string {
	b.t.Helper()
	return b.run("ctl", args...)
}

// Shell runs a script whose rabbitmqctl reaches the node. Every command in it must succeed.
func (b *Broker) Shell(script string) {
	b.t.Helper()
	shell := exec.CommandContext(context.Background(), "bash", "-eo", "pipefail", "-c", ". ./node.env\n"+script)
	shell.Dir = b.dir
	if output, err := shell.CombinedOutput(); err != nil {
		b.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// Kill ends the server with SIGKILL and waits until it is gone.
func (s server) Kill() {
	s.t.Helper()
	s.run("kill")
}

// Halt shuts the server down cleanly.
func (s server) Halt() {
	s.t.Helper()
	s.run("halt")
}

// Restart halts the server if it runs, then starts it on the same data and ports and waits until it is ready.
func (s server) Restart() {
	s.t.Helper()
	s.Halt()
	s.run("start")
}

// PID is the running server's process ID.
func (s server) PID() int {
	s.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(s.read("server.pid")))
	must(s.t, err, "read the server's pid")
	return pid
}

// Root is the directory of the checkout, for the tests of either of its modules.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := findCheckout()
	must(t, err, "find the checkout")
	return strings.TrimSpace(string(dir))
}

var findCheckout = sync.OnceValues(func() ([]byte, error) {
	return exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/warrener/warrener").Output()
})

func newServer(t testing.TB, script string) server {
	t.Helper()
	// with-servers stops whatever is left in its directory, should this process die first.
	dir, err := os.MkdirTemp(os.Getenv("WARRENER_TEST_DIR"), "warrener-"+script)
	must(t, err, "make the server's directory")
	s := server{t: t, script: filepath.Join(Root(t), "deploy", "local", script), dir: dir}
	t.Cleanup(func() {
		s.run("stop")
		must(t, os.RemoveAll(dir), "remove the server's directory")
	})
	return s
}

func newBroker(node server) *Broker {
	node.t.Helper()
	return &Broker{
		server:        node,
		AMQPURL:       node.variable("env", "WARRENER_TEST_AMQP_URL"),
		ManagementURL: node.variable("env", "WARRENER_TEST_MANAGEMENT_URL"),
		SparePort:     node.variable("env", "WARRENER_TEST_SPARE_PORT"),
		Node:          node.variable("node.env", "RABBITMQ_NODENAME"),
	}
}

func (s server) run(verb string, args ...string) string {
	s.t.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(context.Background(), s.script, append([]string{verb, s.dir}, args...)...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", command, err, output, complaints.String())
	}
	return string(output)
}

func (s server) variable(file, name string) string {
	s.t.Helper()
	_, rest, _ := strings.Cut(s.read(file), "export "+name+"=")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (s server) read(file string) string {
	s.t.Helper()
	content, err := os.ReadFile(filepath.Join(s.dir, file))
	must(s.t, err, "read the server's "+file)
	return string(content)
}
